"""The release 0.2.0 beside the working tree: both do the same work, in turn, as new processes."""

import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import NamedTuple

COMMIT = "560f97c"
TREE = Path(__file__).resolve().parent.parent
PER_REQUEST = """
import json, sys, time, feedsim
scenario = feedsim.load(sys.argv[1], json.loads(sys.argv[2]))
feedsim.run(scenario.changed({"seeds": 1}), jobs=1)  # Loads the kernels.
start = time.process_time()
daily = feedsim.run(scenario, jobs=1).daily
print((time.process_time() - start) / daily["requests"].sum())
"""
TUNE = """
import json, sys, time, feedsim
scenario = feedsim.load(sys.argv[1], json.loads(sys.argv[2]))
feedsim.run(scenario.changed({"seeds": 1}), jobs=1)  # Loads the kernels.
start = time.process_time()
tuned = feedsim.tune(scenario, jobs=1).scenario
print(json.dumps([time.process_time() - start, tuned.to_toml()]))
"""


class Took(NamedTuple):
    wall: float
    cpu: float
    printed: str


class Versions:
    """Each method gives the release's figure, and then the working tree's."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self._trees = scratch, (scratch / COMMIT, TREE)
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=TREE)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(self._trees[0], filter="data")
        self.files = {path.stem: path for path in sorted(self._trees[0].glob("scenarios/*.toml"))}
        """The release's bundled scenarios."""

    def _one(self, tree: Path, *arguments: object) -> Took:
        own = {"PYTHONPATH": str(tree), "OPENBLAS_NUM_THREADS": "1"}
        before, start = _cpu_of_children(), time.perf_counter()
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.scratch,
            env=os.environ | own,
            capture_output=True,
            text=True,
            check=True,
        )
        return Took(time.perf_counter() - start, _cpu_of_children() - before, done.stdout)

    def command(self, *arguments: object) -> list[Took]:
        return [self._one(tree, "-m", "feedsim", *arguments) for tree in self._trees]

    def now(self, *arguments: object) -> Took:
        """Run a command in the working tree alone."""
        return self._one(TREE, "-m", "feedsim", *arguments)

    def per_request(self, name: str, then: dict, now: dict) -> list[float]:
        """Return the CPU time for each request, with other keys set in either version."""
        return [
            float(self._one(tree, "-c", PER_REQUEST, self.files[name], json.dumps(keys)).printed)
            for tree, keys in zip(self._trees, (then, now), strict=True)
        ]

    def tune(self, file: Path, keys: dict) -> list[tuple[float, str]]:
        """Return the CPU time of a tuning, and the text of the tuned scenario."""
        runs = (self._one(tree, "-c", TUNE, file, json.dumps(keys)) for tree in self._trees)
        return [tuple(json.loads(took.printed)) for took in runs]


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
