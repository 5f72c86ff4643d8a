"""A race, which adds seeds until the decision is settled, and drops the options that are out.

It looks at the results after 4, 6, 8, 12, 16, 24… seeds. Stopping at the first look that seems
clear would flatter luck, so each look gets an equal part of the 5% of `statistics.LEVEL`. All the
looks' intervals then hold at once, wherever the race stops (Jennison and Turnbull, 1989).

At each look the race makes the decision of `decision.py` among the options that are left. If that
is not settled, an option stops once it is clearly out. The baseline stops too, once every rival
that is left clearly beats it by a known amount, since it then has no say in which of them is best.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict

from feedsim.errors import InputError
from feedsim.report.wording import listed
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import MOST_SEEDS
from feedsim.studies.decision import Contest, Decision, Evidence, decide
from feedsim.studies.goal import Goal, worst_state
from feedsim.studies.verdict import Gain, gain_in_words

USUAL_MOST_SEEDS = 100
_FIRST_LOOK = 4
_NEAR_THE_END = 0.8
"""A look after more than this share of the seeds would save too little to be worth its part."""
_KNOWN_GAIN = 1 / 3
"""The baseline runs until each gain's interval reaches no further than this share of the gain."""

Seeds = int | Literal["auto"] | None
"""A number of seeds, "auto" for a race, or None for the scenario's own."""
Reason = Literal["limit", "no gain", "beaten", "not a rival"]


class Stop(TypedDict):
    """The number of seeds after which an option left the race, and why."""

    seeds: int
    reason: Reason


@dataclass
class Race:
    """The state of a race. Its caller runs the options that are left, and calls `look`.

    It is saved as "race" in summary.json, so its fields are fixed.
    """

    most_seeds: int
    looks: int
    """The number of looks that every test allows for."""
    stopped: dict[str, Stop] = field(default_factory=dict)
    settled: bool = False
    interrupted: bool = False

    @classmethod
    def up_to(cls, most_seeds: int) -> "Race":
        """Return a race that has not begun."""
        # A short race that ends unsettled is often taken up again, so it allows for a usual one.
        return cls(most_seeds, len(_schedule(max(most_seeds, USUAL_MOST_SEEDS))))

    @property
    def schedule(self) -> list[int]:
        """The number of seeds at each look."""
        return _schedule(self.most_seeds)

    def left(self, names: Iterable[str]) -> list[str]:
        """Return those of the named options that have not stopped."""
        return [name for name in names if name not in self.stopped]

    def look(self, goal: Goal, contest: Contest, may_stop: bool = True) -> None:
        """See whether the decision is settled. If not, stop the options that need no more seeds."""
        evidence = self._evidence(goal, contest)
        self.settled = evidence.settled
        if self.settled or evidence.seeds == self.most_seeds or not may_stop:
            return
        baseline = contest.baseline
        changes = [name for name in self.left(contest.options) if name != baseline]
        reasons = {name: _why_out(evidence, baseline, name) for name in changes}
        left = [name for name in changes if not reasons[name]]
        if left and baseline not in self.stopped and _has_known_gains(evidence, goal, left):
            reasons[baseline] = "beaten"
        for name, reason in reasons.items():
            if reason:
                self.stopped[name] = Stop(seeds=evidence.seeds, reason=reason)

    def decide(self, goal: Goal, contest: Contest) -> Decision:
        """Return the decision at the latest look. The options that stopped rank last."""
        decision = decide(goal, self.among_those_left(contest))
        out = [name for name in reversed(self.stopped) if name in _rivals(contest)]
        broken = [name for name in out if self.stopped[name]["reason"] == "limit"]
        states = {name: worst_state(decision["limits"].get(name, ())) for name in out}
        if states.get(contest.baseline) == "broken":
            broken.append(contest.baseline)
        return decision | {
            "ranking": [*decision["ranking"], *out],
            "outside_limits": [*decision["outside_limits"], *broken],
            "settled": self.settled,
            "looks": self.looks,
        }

    def standing(self, goal: Goal, contest: Contest) -> str:
        """Return a line that tells how the race stands."""
        evidence, rivals = self._evidence(goal, contest), _rivals(contest)
        if self.settled:
            return f"After {evidence.seeds:,} seeds, the answer is settled."
        line = f"After {evidence.seeds:,} seeds, {len(self.left(rivals))} of {len(rivals)} go on."
        just_now = [name for name, stop in self.stopped.items() if stop["seeds"] == evidence.seeds]
        if out := [name for name in just_now if name in rivals]:
            line += f" Out: {listed(out)}."
        if len(leaders := evidence.contenders[:2]) == 2:
            gap = Gain(evidence.gap(*leaders), evidence.means[leaders[1]])
            line += f" {leaders[0]} has {gain_in_words(goal, goal.metric, gap, leaders[1])}."
        return line

    def _evidence(self, goal: Goal, contest: Contest) -> Evidence:
        # One fitted world gives no recommendation, but its policies can still be told apart.
        return Evidence(replace(goal, may_recommend=True), self.among_those_left(contest))

    def among_those_left(self, contest: Contest) -> Contest:
        """Return the contest with fewer rivals. Its tests still allow for all the options."""
        return replace(contest, rivals=self.left(_rivals(contest)), looks=self.looks)


def most_seeds(seeds: Seeds, limit: int | None) -> int | None:
    """Return the most seeds that a race may use, or None if the user has asked for no race."""
    if limit is None:
        return USUAL_MOST_SEEDS if seeds == "auto" else None
    if seeds not in ("auto", None):
        raise InputError(f"--max-seeds is the limit of --seeds auto, but --seeds is {seeds}.")
    if not 2 <= limit <= MOST_SEEDS:
        raise InputError(f"--max-seeds must be from 2 to {MOST_SEEDS:,}, not {limit}.")
    return limit


def with_seeds(scenario: Scenario, seeds: Seeds) -> Scenario:
    """Return the scenario with this number of seeds, if it is a number."""
    return scenario if seeds in ("auto", None) else scenario.changed({"seeds": seeds})


def _schedule(most_seeds: int) -> list[int]:
    """Return the powers of 2 and the numbers halfway between them, and then `most_seeds`."""
    powers = [_FIRST_LOOK * 2**doublings for doublings in range(most_seeds.bit_length())]
    steps = [seeds for power in powers for seeds in (power, power * 3 // 2)]
    return [*(seeds for seeds in steps if seeds < _NEAR_THE_END * most_seeds), most_seeds]


def _rivals(contest: Contest) -> Collection[str]:
    return contest.options if contest.rivals is None else contest.rivals


def _why_out(evidence: Evidence, baseline: str, name: str) -> Reason | None:
    """Return the reason why a change can no longer be chosen, if there is one."""
    if name not in evidence.rivals:
        return "not a rival"
    if evidence.in_state("broken", [name]):
        return "limit"
    # An option that may yet break a limit puts no other out.
    within = evidence.in_state("met", evidence.rivals)
    if baseline in within and not evidence.is_possible(name):
        return "no gain"
    if name not in evidence.contenders_among(dict.fromkeys([*within, name])):
        return "beaten"
    return None


def _has_known_gains(evidence: Evidence, goal: Goal, names: Collection[str]) -> bool:
    """Return whether all these changes are proven, with gains that need no more seeds."""

    def is_known(name: str) -> bool:
        gain = goal.sign * ((gap := evidence.gain(name))["mean"] or 0)
        return gain > 0 and goal.at_best(gap) <= (1 + _KNOWN_GAIN) * gain

    return all(evidence.is_proven(name) and is_known(name) for name in names)
