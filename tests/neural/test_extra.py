"""JAX is optional, and is configured only when a network is needed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import NEURAL_EXTRA, FeedsimProcess
from worlds import FORMAT_1

import feedsim


@pytest.mark.parametrize("arguments", [("run", "two_towers"), ("poso",)])
def test_asking_for_a_network_names_the_install_command(arguments, tmp_path):
    finished = FeedsimProcess(*arguments, without=NEURAL_EXTRA).finish()
    assert finished.status == 2
    assert 'pip install ".[neural]"' in finished.err
    assert "Traceback" not in finished.err
    assert not list(tmp_path.iterdir())


def test_the_kinds_and_scenarios_can_still_be_listed():
    finished = FeedsimProcess("list", without=NEURAL_EXTRA).finish()
    assert finished.status == 0
    assert "two_tower" in finished.out


def test_a_saved_study_is_opened_and_redrawn_without_jax(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "poso", tmp_path / "poso")
    finished = FeedsimProcess("report", folder, without=NEURAL_EXTRA).finish()
    assert finished.status == 0
    assert (folder / "gains.png").exists()


def test_jaxs_variables_are_set_by_the_rankers_package_and_not_by_feedsim():
    names = "JAX_PLATFORMS", "PJRT_NPROC"
    show = f"print(*map(os.getenv, {names}))"
    script = f"import os, feedsim; {show}; import feedsim.neural.rankers; {show}"
    env = {name: value for name, value in os.environ.items() if name not in names}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.splitlines() == ["None None", "cpu 1"]


def test_only_the_rankers_package_imports_jax_so_its_variables_come_first():
    package = Path(feedsim.__file__).parent
    importing = re.compile(rf"^\s*(import|from) ({'|'.join(NEURAL_EXTRA)})\b", re.MULTILINE)
    folders = {p.parent for p in package.rglob("*.py") if importing.search(p.read_text("utf-8"))}
    assert folders == {package / "neural" / "rankers"}
