"""The add-on for reinforcement learning: a scenario as a Gymnasium environment, `FeedEnv`.

This module makes it known to `gymnasium.make`, without importing Gymnasium, which is slow.
`make("feedsim:…")` only imports feedsim, and a program may have done that before it imported
Gymnasium. So the environment is registered by whichever of the two imports comes second.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

ENV_ID, ENTRY_POINT = "feedsim/Feed-v0", "feedsim:FeedEnv"


def _register(gymnasium: ModuleType) -> None:
    if ENV_ID not in gymnasium.registry:
        gymnasium.register(ENV_ID, ENTRY_POINT)


class _RegisterOnImport:
    """An import finder that finds Gymnasium as usual, and registers FeedEnv once it has loaded."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium" or not (spec := PathFinder.find_spec(name, path)) or not spec.loader:
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:
                _register(module)

        loader.exec_module = load_and_register
        return spec


if sys.modules.get("gymnasium"):
    _register(sys.modules["gymnasium"])
else:
    sys.meta_path.insert(0, _RegisterOnImport())
