"""Whole runs that are made out of sight: the lesson on more seeds, and rescues on other days."""

from collections.abc import Iterator, Sequence

from feedsim.api.scenario import MOST_DAYS
from feedsim.classroom.runs import Run, Setup, Shelf

CHECKED_SEEDS = 6
"""The seeds on which a gap is tested, the page's own included.

The number is fixed, since adding seeds until a gap stands out would find false ones.
"""
Arm = tuple[str, int]
"""A policy, and the day on which it takes over."""


class Replays:
    """The finished runs of one setup on the page's seed and the next few, numbered from 0."""

    def __init__(self, setup: Setup, shelf: Shelf) -> None:
        self.setup, self._shelf = setup, shelf
        self._setups = {0: setup}
        self._runs: dict[tuple[int, Arm], Run] = {}
        self._wanted: list[tuple[int, Arm]] = []
        self._steps: Iterator[None] | None = None

    @property
    def missing(self) -> list[tuple[int, Arm]]:
        """The wanted runs that are still to be made, in the order in which they will be."""
        return [each for each in self._wanted if each not in self._runs]

    @property
    def progress(self) -> tuple[int, int]:
        """The number of wanted runs that are finished, and of all wanted runs."""
        return len(self._wanted) - len(self.missing), len(self._wanted)

    def want(self, arms: Sequence[Arm], seeds: int) -> None:
        """Ask for these runs on the first few seeds, in place of any that were asked for before."""
        in_order = sorted(set(arms), key=lambda arm: (arm[1], arm[0]))
        wanted = [(seed, arm) for seed in range(seeds) for arm in in_order]
        if wanted != self._wanted:
            self._wanted, self._steps = wanted, None

    def offer(self, run: Run) -> None:
        """Take a run that the page has finished on its own seed."""
        if (0, arm := (run.policy, run.start_day)) not in self._runs:
            self._runs[0, arm] = run.numbers_only()

    def get(self, seed: int, arm: Arm) -> Run | None:
        return self._runs.get((seed, arm))

    def work(self) -> None:
        """Build a missing run, or simulate one more day of it."""
        self._steps = self._steps or self._make_missing()
        next(self._steps, None)

    def _make_missing(self) -> Iterator[None]:
        """Make the runs, and yield after each day. A seed's forks share the baseline's days."""
        trunk = None
        while missing := self.missing:
            seed, (policy, start_day) = missing[0]
            if seed not in self._setups:
                scenario = self.setup.scenario
                self._setups[seed] = Setup(scenario.changed({"seed": scenario.seed + seed}))
            setup = self._setups[seed]
            run = self._shelf.take(setup, policy, start_day, MOST_DAYS)
            if not (run and run.finished) and (start_day or setup.scenario.warm_up):
                if not (trunk and trunk.fits(setup) and trunk.can_fork(policy, start_day)):
                    trunk = self._trunk(setup, [name for s, (name, _) in missing if s == seed])
                while trunk.can_fork(policy, start_day) and trunk.day < start_day:
                    yield
                    trunk.advance(setup)
                if trunk.can_fork(policy, start_day) and (not run or run.day < trunk.day):
                    run = trunk.fork(policy, start_day)
            run = run or Run.begin(setup, policy, start_day)
            while not run.finished:
                yield
                run.advance(setup)
            self._shelf.keep(run)
            self._runs[seed, (policy, start_day)] = run.numbers_only()

    def _trunk(self, setup: Setup, waiting: Sequence[str]) -> Run:
        """Return the baseline's world on day 0, in which these policies wait to take over."""
        baseline = setup.scenario.baseline_name
        trunk = self._shelf.take(setup, baseline, 0, 0)
        if not (trunk and all(trunk.can_fork(policy, MOST_DAYS) for policy in waiting)):
            self._shelf.keep(trunk := Run.begin(setup, baseline, 0, waiting))
        return trunk
