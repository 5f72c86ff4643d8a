"""One policy's world, as one of several that run side by side."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from feedsim.api.simulation import Floats, Scenario, Simulation, Values, run_until
from feedsim.api.studies import Shadow
from feedsim.classroom.cohorts import cohort_counts

MOST_LANES = 5


@dataclass(eq=False)
class Lane:
    policy: str
    start_day: int = 0
    """The baseline serves until this day."""
    rescued: bool = False
    """Whether the class chose that day, and not the file."""
    declared: bool = True
    """Whether it was on the page with the file's day, to which Reset then puts it back."""
    name: str = ""
    """The policy's, with a number if the policy has several lanes."""
    simulation: Simulation | None = None
    """None until there has been time to build it."""
    so_far: list[Values] = field(default_factory=list)
    """For each finished day, the metrics of all days up to it."""
    cohorts: list[Values] = field(default_factory=list)
    """For each finished day, what became of some items. Empty unless the loop is drawn."""
    topics: Floats | None = None
    """Impressions by day, followed user and topic."""

    @property
    def day(self) -> int:
        return len(self.so_far)

    @property
    def daily(self) -> list[Values]:
        return self.simulation.recorder.daily if self.simulation else []

    @property
    def finished(self) -> bool:
        return self.simulation is not None and self.simulation.finished

    @property
    def shadow(self) -> Shadow | None:
        """What judges the scenario's offline targets from this world's log."""
        router = self.simulation and self.simulation.router
        return router if isinstance(router, Shadow) else None

    def targets(self, scenario: Scenario) -> list[str]:
        """The policies that are judged from its log."""
        targets = scenario.offline.targets if scenario.offline else []
        return [] if self.start_day or self.policy in targets else targets

    def begin(self, scenario: Scenario, waiting: Iterable[str] = ()) -> None:
        """Build the world of day 0."""
        serving = scenario.baseline_name if self.start_day else self.policy
        targets = self.targets(scenario)
        run = Simulation(scenario, scenario.seed, serving, [self.policy, *waiting, *targets])
        self.simulation = run_until(run, 0, None)
        if targets:
            run.router = shadow = Shadow(run, self.policy, targets)
            run.observers = [shadow]

    def branch_from(self, trunk: "Lane") -> None:
        """Begin as a copy of the baseline's world, in which this policy has been waiting."""
        assert trunk.simulation
        self.simulation = trunk.simulation.fork(trunk.policy, waiting=[self.policy])
        self.so_far, self.topics = list(trunk.so_far), trunk.topics
        self.cohorts = list(trunk.cohorts)

    def advance(self, for_loop: bool) -> None:
        assert self.simulation
        if self.day == self.start_day and self.policy not in self.simulation.router.serving:
            self.simulation = self.simulation.fork(self.policy)
        record = self.simulation.advance(1).record()
        self.so_far.append(record.summary)
        self.topics = record.topics
        if for_loop:
            self.cohorts.append(cohort_counts(self.simulation))

    def forget(self) -> None:
        self.simulation = self.topics = None
        self.so_far, self.cohorts = [], []
