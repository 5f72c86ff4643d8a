"""Machine code on disk saves compiling, and never changes an answer."""

import jax
import numpy as np
import pytest

from feedsim.neural import compiling

X = np.arange(3, dtype=np.float32)


@pytest.fixture
def in_a_new_process(tmp_path, monkeypatch):
    """Multiplies X, and says whether that had to be compiled."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    compiled, compile_ = [], jax.stages.Lowered.compile
    monkeypatch.setattr(
        jax.stages.Lowered, "compile", lambda *given: compiled.append(1) or compile_(*given)
    )

    def times(factor):
        monkeypatch.setattr(compiling, "programs", {})
        compiled.clear()
        assert compiling.call(lambda x: factor * x, (), X).tolist() == (factor * X).tolist()
        return bool(compiled)

    return times


def test_a_program_is_compiled_once_and_an_edited_one_anew(in_a_new_process):
    assert [in_a_new_process(factor) for factor in (2, 2, 3, 2)] == [True, False, True, False]


def test_another_processor_compiles_for_itself(in_a_new_process, monkeypatch):
    in_a_new_process(2)
    monkeypatch.setattr(compiling, "get_host_cpu_name", lambda: "another")
    assert in_a_new_process(2)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b[98:-1]])
def test_a_damaged_file_is_replaced(in_a_new_process, tmp_path, damage):
    in_a_new_process(2)
    (path,) = (tmp_path / "cache/feedsim/xla").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [in_a_new_process(2), in_a_new_process(2)] == [True, False]


def test_with_nowhere_to_write_it_compiles_each_time(in_a_new_process, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert [in_a_new_process(2), in_a_new_process(2)] == [True, True]


def test_an_option_that_xla_does_not_know_is_left_out(monkeypatch):
    monkeypatch.setattr(compiling, "_OPTIONS", {"xla_no_such_option": True})
    assert compiling._known_options.__wrapped__() == {}
