"""The seam between the core and its add-ons. import-linter checks the imports themselves."""

import ast
import subprocess
import sys
from pathlib import Path

import feedsim

PACKAGE = Path(feedsim.__file__).parent
ADD_ONS = "agents", "classroom", "data", "neural"


def imports_in(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from ((path, node.module, alias.name) for alias in node.names)


def test_the_core_declares_only_names_that_an_add_on_uses():
    declared = {
        (f"feedsim.api.{path.stem}".removesuffix(".__init__"), name)
        for path, _, name in imports_in((PACKAGE / "api").glob("*.py"))
    }
    sources = [path for folder in ADD_ONS for path in (PACKAGE / folder).rglob("*.py")]
    used = {(module, name) for _, module, name in imports_in(sources) if "feedsim.api" in module}
    assert declared == used


def test_a_plain_run_loads_nothing_of_an_add_on_but_its_registration():
    program = (
        "import sys, feedsim; "
        "feedsim.run(feedsim.load('slot_machines', {'seeds': 1}).comparing(['random']), jobs=1); "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "feedsim.engine.simulation" in loaded
    assert not [name for name in loaded if name.startswith(tuple(f"feedsim.{a}." for a in ADD_ONS))]
