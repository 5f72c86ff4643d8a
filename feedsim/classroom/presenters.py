"""Presenters, which apply the page's commands to the lab or the game, and say what it shows."""

import math
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from feedsim.api import InputError
from feedsim.api.arrays import Floats
from feedsim.api.policies import PolicySettings
from feedsim.api.reports import (
    INK,
    describe_policy,
    describe_settings,
    listed,
    number,
    policy_colours,
    unlike_colours,
)
from feedsim.api.scenario import Scenario, expected_days
from feedsim.api.simulation import MetricSpec, Values
from feedsim.classroom import lesson, panels
from feedsim.classroom.charts import Chart, Curves, round_up
from feedsim.classroom.game import Game, Pulls
from feedsim.classroom.lab import Lab, Lane
from feedsim.classroom.protocol import (
    MOST_COLUMNS,
    RESTARTING_ACTIONS,
    Address,
    Command,
    State,
    checksum,
    pick,
)

_NEEDS_THE_TRUTH = lesson.READ_AS_TOTALS | {"gems_found_share", "estimate_error"}
"""The metrics that a real platform cannot know, which are hidden unless the truth is shown."""
_RIVAL_RULES = {
    "random": "Pulls a machine at random.",
    "greedy": "Always pulls the machine with the best record.",
    "epsilon_greedy": "Pulls the best so far, but {epsilon} of the time one at random.",
    "ucb": "Pulls the best so far, after a bonus for machines seldom tried (c = {c}).",
    "thompson": "Draws a plausible rate for each machine, and pulls the highest.",
}

Activity = TypeVar("Activity", Lab, Game)


class Presenter(ABC, Generic[Activity]):
    """The controls and state that the lab's page and the game's page have in common."""

    activity: Activity
    charts: list[Chart]
    truth: bool
    """Whether the page shows what only the simulator knows, such as true click rates."""
    watched: int
    """The index of the world or player in a panel that shows only one, as all do on a phone."""

    def __init__(self, scenario: Scenario) -> None:
        self._original, self._checksum = scenario, checksum(scenario)
        self.policies = list(scenario.policies)
        self._restarted_from = 0  # The day or pull to which Undo would return, or else 0.
        self.open(Address())

    @property
    @abstractmethod
    def elapsed(self) -> int:
        """The number of days that have passed, or of pulls that the class has made."""

    @property
    @abstractmethod
    def columns(self) -> list[str | None]:
        """The policy of each world or player on the page, with None for the class."""

    @abstractmethod
    def open(self, address: Address) -> None:
        """Go to the lesson at an address, or raise an InputError and change nothing."""

    @abstractmethod
    def layout(self) -> State:
        """Return the template's variables, which never change while the page is open."""

    @abstractmethod
    def draw(self) -> State:
        """Bring the charts up to date, and return the rest of what the page shows."""

    def address(self) -> Address:
        shown = {"truth": int(self.truth), "watch": self.watched, "check": self._checksum}
        return self.activity.address().model_copy(update=shown)

    def obey(self, command: Command) -> None:
        """Apply a command, or raise an InputError whose message the page shows."""
        if command.action == "open":
            self._open_link(command.address)
            return
        before = self.elapsed
        self._apply(command)
        if self.elapsed:
            self._restarted_from = 0
        elif before:
            self._restarted_from = before

    def _open_link(self, text: str) -> None:
        self._restarted_from = 0
        try:
            self.open(address := Address.parse(text))
        except InputError as error:
            cause = str(error).strip().splitlines()[-1].strip()
            raise InputError(f"This link was not opened. {cause}") from None
        if address.check not in (None, self._checksum):
            raise InputError(
                "This link was made with other settings or another feedsim. Its actions were "
                "repeated, but its numbers may differ."
            )

    def _apply(self, command: Command) -> None:
        activity = self.activity
        match command.action:
            case "work" | "download":
                pass
            case "reset":
                activity.reset()
            case "restore":
                activity.restore()
            case "seed":
                activity.reseed(command.seed)
            case "slide":
                activity.slide(pick(activity.sliders, command.index), command.value)
            case "add":
                activity.add(pick(self.policies, command.index))
            case "close":
                activity.close(command.index)
                if self.watched >= command.index:
                    self.watched -= 1
            case "watch":
                self.watched = pick(range(len(self.columns)), command.index)
            case "truth":
                self.truth = command.checked
            case _:
                raise InputError(f"This page cannot {command.action}.")

    def _controls(self) -> State:
        """Return the state of the controls. A slider's "absent" policy is not on the page."""
        activity, present = self.activity, [None, *self.columns]
        sliders = zip(activity.sliders, activity.slider_values(), strict=True)
        return {
            "finished": activity.finished,
            "seed": str(activity.scenario.seed),
            "truth": self.truth,
            "watched": self.watched,
            "sliders": [
                {"value": float(value), "absent": "" if slider.policy in present else slider.policy}
                for slider, value in sliders
            ],
        }


class LabPresenter(Presenter[Lab]):
    """The lab's page: curves above, a card of numbers for each world, and one panel below."""

    def __init__(self, scenario: Scenario) -> None:
        self.metrics = lesson.shown_metrics(scenario)
        self.views = _views(scenario, self.metrics)
        self._curves = [Curves(f"curves_{n}", m.unit, "day") for n, m in enumerate(self.metrics)]
        self._wall, self._topics = panels.Wall(), panels.Topics()
        lower = [self._topics, self._wall] if "topics" in self.views else [self._wall]
        self.charts = [*self._curves, *lower]
        super().__init__(scenario)

    @property
    def elapsed(self) -> int:
        return self.activity.day

    @property
    def columns(self) -> list[str | None]:
        return [lane.policy for lane in self.activity.lanes]

    def open(self, address: Address) -> None:
        lab, view = Lab(self._original, address), pick(self.views, address.view)
        watched = _lane_with_best_log(lab) if address.watch is None else address.watch
        self.watched = pick(range(len(lab.lanes)), watched)
        self.activity, self.view, self.truth = lab, view, address.truth != 0
        asked = address.totals
        self.totals = lesson.opens_on_totals(self._original) if asked is None else asked > 0

    def address(self) -> Address:
        shown = {"totals": int(self.totals), "view": self.views.index(self.view)}
        return super().address().model_copy(update=shown)

    def layout(self) -> State:
        return {
            "metrics": self.metrics,
            "views": self.views,
            "nodes": panels.LOOP_NODES,
            "needs_the_truth": _NEEDS_THE_TRUTH,
            "suggested": _suggested_rescue(self.activity),
        }

    def draw(self) -> State:
        lab = self.activity
        lanes, scenario = lab.lanes, lab.scenario
        worlds = [lab.shown_for(lane) for lane in lanes]
        last_day = scenario.days or max(math.ceil(expected_days(scenario)), lab.day)
        report_colours = policy_colours(scenario)
        colours = unlike_colours([report_colours[lane.policy] for lane in lanes])
        coloured_lanes = list(zip(lanes, colours, strict=True))
        takeovers = {lane.start_day: colour for lane, colour in coloured_lanes if lane.start_day}
        for metric, curves in zip(self.metrics, self._curves, strict=True):
            days = [[] if self._hides(metric) else self._days(world) for world in worlds]
            series = [np.array([day.get(metric.name) for day in run], float) for run in days]
            curves.draw(series, colours, last_day, takeovers)

        state: State = self._controls() | {
            "clock": f"Day {lab.day:,}" + (f" of {scenario.days:,}" if scenario.days else ""),
            "totals": self.totals,
            "view": self.view,
            "awaits_rescue": lab.awaits_rescue,
            "prompt": self._prompt(),
            "descriptions": [describe_policy(scenario, name) for name in self.policies],
            "cards": [self._card(lane, colour) for lane, colour in coloured_lanes],
        }
        if self.view == "loop":
            state["loop"] = panels.loop_state(lab, lanes[self.watched], self.truth)
        elif self.view == "topics":
            self._topics.draw([world.topics for world in worlds], colours)
        elif self.view == "estimates":
            state["estimates"] = panels.estimates_state(scenario, lanes[self.watched], self.truth)
        else:
            snapshots = [panels.snapshot_of(w.simulation) if w.simulation else None for w in worlds]
            stride = self._wall.draw(scenario, snapshots, last_day, self.truth)
            state["sample"] = f"(1 in {stride} drawn)" if stride > 1 else ""
            for card, snapshot in zip(state["cards"], snapshots, strict=True):
                card["caption"] = snapshot.caption(self.truth) if snapshot else None
        return state

    def _apply(self, command: Command) -> None:
        lab = self.activity
        match command.action:
            case "step":
                lab.step()
            case "rescue":
                self.watched = lab.rescue(pick(self.policies, command.index))
            case "totals":
                self.totals = command.checked
            case "view":
                self.view = pick(self.views, command.index)
            case _:
                watched = lab.lanes[self.watched]
                super()._apply(command)
                if command.action in RESTARTING_ACTIONS:  # A restart may drop or move that lane.
                    names = [lane.name for lane in lab.lanes]
                    self.watched = names.index(watched.name) if watched.name in names else 0

    def _hides(self, metric: MetricSpec) -> bool:
        return not self.truth and metric.name in _NEEDS_THE_TRUTH

    def _days(self, lane: Lane) -> list[Values]:
        return lane.totals if self.totals else lane.daily

    def _card(self, lane: Lane, colour: str) -> State:
        lab = self.activity
        world = lab.shown_for(lane)
        latest = (self._days(world) or [{}])[-1]
        if world.day < lab.day and not world.finished:
            note = f"catching up: day {world.day:,}"
        elif lane.start_day:
            note = f"{'rescue' if lane.rescued else 'takes over'} on day {lane.start_day:,}"
        elif lane is lab.lanes[0]:
            note = "not rescued" if any(other.rescued for other in lab.lanes) else "baseline"
        else:
            note = "from day 0"
        numbers = [
            [m.label, "?" if self._hides(m) else number(latest.get(m.name), m.unit)]
            for m in self.metrics
        ]
        card = {"name": lane.name, "colour": colour, "note": note, "numbers": numbers}
        return card | {"policy": self.policies.index(lane.policy)}

    def _prompt(self) -> str:
        lab = self.activity
        if lab.awaits_rescue:
            return "What now? Choose a policy and rescue it, or play on."
        if lab.awaits_reset:
            return "The run is over, so the slider's new value waits for Reset."
        if lab.finished:
            return "The run is over. This was one world: try another seed."
        if self._restarted_from:
            return f"Back at day 0. Undo returns to day {self._restarted_from:,}."
        return "" if lab.day else "Make your prediction, then press Play."


def _views(scenario: Scenario, metrics: list[MetricSpec]) -> list[str]:
    """Return the names of the lower panels that suit the scenario. The page opens on the first."""
    suits = {
        "loop": lesson.healthy_policy(scenario),
        "estimates": scenario.offline,
        "topics": scenario.users.initial and any(m.name == "topic_entropy" for m in metrics),
        "items": True,
    }
    return [view for view, suited in suits.items() if suited]


def _suggested_rescue(lab: Lab) -> str:
    """Return a policy that a rescue can add, or else one whose takeover it can bring forward."""
    start_days = {lane.policy: lane.start_day for lane in lab.lanes}
    names = lesson.policies_with_sliders_first(lab.scenario)
    absent = [name for name in names if name not in start_days and len(start_days) < MOST_COLUMNS]
    return [*absent, *filter(start_days.get, names), lab.lanes[-1].policy][0]


def _lane_with_best_log(lab: Lab) -> int:
    """Return the index of the logging lane with the most random traffic, or 0 if none logs."""
    policies = lab.scenario.policies
    shares = [
        policies[lane.policy].random_traffic if lane.offline_targets(lab.scenario) else -1
        for lane in lab.lanes
    ]
    return shares.index(max(shares))


class GamePresenter(Presenter[Game]):
    """The lever game's page: the levers, a curve for each player, and their Beta posteriors."""

    def __init__(self, scenario: Scenario) -> None:
        self._curves, self._posteriors = Curves("curves_0", "share", "pull"), panels.Posteriors()
        self.charts = [self._curves, self._posteriors]
        super().__init__(scenario)

    @property
    def elapsed(self) -> int:
        return self.activity.pulls

    @property
    def columns(self) -> list[str | None]:
        return [None, *self.activity.rivals]

    def open(self, address: Address) -> None:
        game = Game(self._original, address)
        self.watched = pick(range(len(game.rivals) + 1), address.watch or 0)
        self.activity, self.truth = game, bool(address.truth)

    def layout(self) -> State:
        absent = (name for name in self.policies if name not in self.activity.rivals)
        return {"levers": self.activity.letters, "suggested": next(absent, None)}

    def draw(self) -> State:
        game = self.activity
        names = ["The class", *game.rivals]
        players = [game.class_pulls(), *map(game.rival_pulls, game.rivals)]
        report_colours = policy_colours(game.scenario)
        colours = unlike_colours([INK, *(report_colours[name] for name in game.rivals)])

        # A flat regret curve would give the best machine away, so it waits for the truth.
        regrets = [np.cumsum(game.rates.max() - game.rates[player.item]) for player in players]
        win_rates = [np.cumsum(p.won) / np.arange(1, len(p.won) + 1) for p in players]
        self._curves.set_unit("count" if self.truth else "share")
        last_pull = min(round_up(max(game.pulls, 20)), game.most_pulls)
        self._curves.draw(regrets if self.truth else win_rates, colours, last_pull, {})
        self._posteriors.draw(game, players, colours, self.truth)

        rules = [rival_rule(policy) for policy in game.scenario.policies.values()]
        cards = list(map(self._card, names, colours, players, regrets))
        cards[0]["caption"] = "Pulls whichever lever you choose."
        for card, rival in zip(cards[1:], game.rivals, strict=True):
            card["policy"] = self.policies.index(rival)
            card["caption"] = rules[card["policy"]]
        over = game.finished and not game.busy
        wins, pulls = players[0].tally(len(game.levers))
        last_lever = game.last_press[0] if game.last_press and not game.finished else None
        return self._controls() | {
            "clock": f"Pull {game.pulls:,} of {game.most_pulls:,}",
            "prompt": self._announce_winners(cards, players) if over else self._prompt(),
            "over": over,
            "descriptions": rules,
            "levers": [
                {
                    "record": f"won {wins[item]:,} of {pulls[item]:,}",
                    "rate": f"pays {number(game.rates[item], 'share') if self.truth else '?'}",
                    "latest": lever == last_lever,
                    "best": bool(self.truth and game.rates[item] == game.rates.max()),
                }
                for lever, item in enumerate(game.levers)
            ],
            "cards": cards,
        }

    def _apply(self, command: Command) -> None:
        game = self.activity
        match command.action:
            case "pull":
                game.pull(command.index, command.times)
            case "step" if game.last_press:
                game.pull(game.last_press[0], command.times)
            case "step":
                raise InputError("Pull a lever first. Play and Step then stay with that machine.")
            case "seed":
                game.reseed(command.seed)
                self.truth = False  # Otherwise the new puzzle would come with its answer.
            case _:
                super()._apply(command)

    def _card(self, name: str, colour: str, player: Pulls, regret: Floats) -> State:
        game = self.activity
        numbers = [["Wins", number(int(player.won.sum()))]]
        if self.truth:
            numbers.append(["Regret", f"{regret[-1] if len(regret) else 0:,.1f}"])
        if len(player.item) < game.pulls:
            note = f"catching up: pull {len(player.item):,}"
        elif game.pulls:
            note = f"last pulled {game.letters[game.levers.tolist().index(player.item[-1])]}"
        else:
            note = "ready"
        return {"name": name, "colour": colour, "note": note, "numbers": numbers}

    def _announce_winners(self, cards: list[State], players: list[Pulls]) -> str:
        """Mark the cards of the players with the most wins, and return the closing prompt."""
        best = max(scores := [int(player.won.sum()) for player in players])
        winners = [card for card, score in zip(cards, scores, strict=True) if score == best]
        note, verb = ("★ winner", "wins") if len(winners) == 1 else ("★ joint winner", "tie")
        for card in winners:
            card.update(note=note, won=True)
        advice = "Try another seed." if self.truth else "Now show the truth."
        return f"{listed([card['name'] for card in winners])} {verb}, with {best:,}. {advice}"

    def _prompt(self) -> str:
        game = self.activity
        if self._restarted_from:
            return f"Back at pull 0. Undo returns to pull {self._restarted_from:,}."
        if game.last_press is None:
            return f"Pull a lever, or press 1 to {len(game.levers)}. Each rival pulls when you do."
        lever, times = game.last_press
        wins = game.class_pulls().won[-times:].sum()
        result = f"paid {wins} of {times} times" if times > 1 else "paid" if wins else "did not pay"
        return f"Machine {game.letters[lever]} {result}."


def rival_rule(policy: PolicySettings) -> str:
    """Describe a policy in the game's words, or in a report's if it is more than a plain bandit."""
    ranker = policy.ranker.as_table()
    stages = [key for key, field in PolicySettings.model_fields.items() if not field.default]
    has_stages = any(getattr(policy, key) for key in stages if key not in ("ranker", "prior"))
    if has_stages or ranker["kind"] not in _RIVAL_RULES:
        return describe_settings(policy, ageing=False)
    epsilon, c = number(ranker.get("epsilon"), "share"), f"{ranker.get('c', 0):g}"
    return _RIVAL_RULES[ranker["kind"]].format(epsilon=epsilon, c=c)
