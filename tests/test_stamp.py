import inspect
import pkgutil
import shutil

import pytest

import feedsim
from feedsim import stamp
from feedsim.registry import KINDS


def test_the_stamp_holds_all_source_that_can_change_a_number(tmp_path, monkeypatch):
    package = shutil.copytree(stamp._PACKAGE, tmp_path / "p", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(stamp, "_PACKAGE", package)

    def matters(name):
        before = stamp.code_stamp.__wrapped__()
        with (package / name).open("a") as file:
            file.write("EDITED = True\n")
        return stamp.code_stamp.__wrapped__() != before

    assert all(map(matters, ["runner/task.py", "studies/tasks.py", "results/result.py"]))
    assert all(map(matters, ["kernels/draws.py", "arrays.py"]))
    assert not any(map(matters, ["report/terminal.py", "cli/app.py"]))


def test_the_built_in_networks_use_jax_and_no_other_kind_does():
    pytest.importorskip("jax")
    world = feedsim.load("two_towers")
    for kind, entry in KINDS["ranker"].items():
        source = stamp._source_text(inspect.getfile(pkgutil.resolve_name(entry.path)))
        assert entry.extra or not stamp._imports_extra(source), kind
    assert "jax" in stamp.stamp_for([world])
    plain = feedsim.load("two_towers", kinds=["ucb"]).comparing(["ucb"])
    assert "jax" not in stamp.stamp_for([plain])
    warmed = plain.changed({"warm_up": {"days": 1, "policy": {"kind": "two_tower"}}})
    assert "jax" in stamp.stamp_for([warmed])
