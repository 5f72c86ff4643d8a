"""Saved machine code is used again only while it is whole and its source is unchanged."""

import importlib
import shutil
import sys
from pathlib import Path

import numba
import pytest

import feedsim

PACKAGE = Path(feedsim.__file__).parent
HELPER = """
from feedsim.kernels.compiler import kernel

@kernel
def helper(x):
    return 10 * x
"""
CALLER = """
from feedsim.arrays import EMPTY
from feedsim.kernels.compiler import kernel
from feedsim.kernels.helper import helper

@kernel
def caller(x):
    return helper(x) + EMPTY
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the compiler under another name, with two small kernels of its own."""
    package = tmp_path / "copied"
    (package / "kernels").mkdir(parents=True)
    names = "arrays.py", "kernels/__init__.py", "kernels/compiler.py"
    sources = {name: (PACKAGE / name).read_text() for name in names}
    sources |= {"__init__.py": "", "kernels/helper.py": HELPER, "kernels/caller.py": CALLER}
    for name, text in sources.items():
        (package / name).write_text(text.replace("from feedsim.", "from copied."))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    yield package
    forget()


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] == "copied"]:
        del sys.modules[name]


def imported():
    return importlib.import_module("copied.kernels.caller").caller


def start():
    """What a new process would compute, and whether it had to compile."""
    forget()
    caller = imported()
    return caller(2), "loaded" if caller.stats.cache_hits else "compiled"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_it_knows_whether_a_new_process_would_have_to_compile(package):
    def is_compiled():
        forget()
        return importlib.import_module("copied.kernels.compiler").is_compiled(imported())

    assert [is_compiled(), start(), is_compiled()] == [False, (19, "compiled"), True]
    edit(package / "kernels/helper.py", "10 *", "20 *")
    assert not is_compiled()


def test_a_change_to_a_helper_a_constant_or_numba_compiles_anew(package, monkeypatch):
    assert [start(), start()] == [(19, "compiled"), (19, "loaded")]
    edit(package / "kernels/helper.py", "10 *", "20 *")
    assert [start(), start()] == [(39, "compiled"), (39, "loaded")]
    edit(package / "arrays.py", "EMPTY = -1", "EMPTY = -2")
    assert [start(), start()] == [(38, "compiled"), (38, "loaded")]
    monkeypatch.setattr(numba, "__version__", "99")
    assert start() == (38, "compiled")
    assert len(list(package.rglob("*.nbc"))) == 2


def test_an_upgrade_under_a_live_process_mixes_nothing(package):
    start()
    forget()
    importlib.import_module("copied.kernels.compiler")
    edit(package / "kernels/helper.py", "10 *", "20 *")
    assert imported()(2) == 39
    edit(package / "kernels/helper.py", "20 *", "10 *")
    assert start() == (19, "loaded")


def test_each_signature_has_its_own_code(package):
    for _ in range(2):
        forget()
        assert (imported()(2), imported()(0.25)) == (19, 1.5)
    assert sum(imported().stats.cache_hits.values()) == 2


DAMAGE = {
    "empty": lambda saved: b"",
    "cut": lambda saved: saved[: len(saved) // 2],
    "garbage": lambda saved: saved[::-1],
    "one bit": lambda saved: saved[:999] + bytes([saved[999] ^ 1]) + saved[1000:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_code_is_replaced(package, damage):
    start()
    for path in package.rglob("*.nbc"):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [start(), start()] == [(19, "compiled"), (19, "loaded")]


def test_files_that_cannot_be_read_or_written_stop_nothing(package):
    start()
    for path in list(package.rglob("*.nbc")):
        path.unlink()
        path.mkdir()
    assert start() == (19, "compiled")

    forget()
    shutil.rmtree(package / "kernels/__pycache__")
    caller = imported()
    shutil.rmtree(package / "kernels/__pycache__")
    assert caller(2) == 19


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder")
def test_with_nowhere_to_write_it_compiles_each_time(package, monkeypatch):
    (blocked := package / "kernels/__pycache__").touch()  # Permissions would not stop root.
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    assert [start(), start()] == [(19, "compiled"), (19, "compiled")]


def test_all_compiled_code_is_where_the_cache_looks():
    marks = "@kernel", "@helper", "@formula", "import numba"
    compiling = {
        path for path in PACKAGE.rglob("*.py") if any(m in path.read_text("utf-8") for m in marks)
    }
    assert compiling <= {*PACKAGE.glob("kernels/*.py"), *PACKAGE.glob("*/*/kernels.py")}
