"""The names that the core declares for add-ons, which may import nothing else from it.

They are grouped by topic, so that a command's help or a worker never waits for a library that it
does not need. This module loads nothing slow: an add-on's `__init__.py` uses it to register
commands, kinds, mechanisms and datasets.
"""

from feedsim.errors import FeedsimError, InputError, missing_extra, suggest
from feedsim.registry import ADDED_MECHANISMS, COMMANDS, DATASETS, EXTRAS, KINDS, RESULTS, Kind
from feedsim.version import __version__
