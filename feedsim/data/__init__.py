"""The add-on for users' own files: readers, the `[matrix]` table, `calibrate` and `evaluate`."""

from feedsim.api import COMMANDS, DATASETS

COMMANDS += [f"{__name__}.commands:calibrate", f"{__name__}.commands:evaluate"]
DATASETS["matrix"] = f"{__name__}.matrix.settings:MatrixSettings"
