"""The lever game's page: the levers, a curve for each player, and their Beta posteriors."""

import numpy as np

from feedsim.api import InputError
from feedsim.api.arrays import Floats
from feedsim.api.policies import PolicySettings
from feedsim.api.reports import describe_settings, listed, number
from feedsim.api.scenario import Scenario
from feedsim.api.statistics import unbeaten
from feedsim.classroom import panels
from feedsim.classroom.charts import Curves, Line, round_up
from feedsim.classroom.game import Game, Pulls
from feedsim.classroom.presenter import Column, Presenter
from feedsim.classroom.protocol import Address, Command, State, pick
from feedsim.classroom.truth import HIDDEN, is_knowable_world

_RIVAL_RULES = {
    "random": "Pulls a machine at random.",
    "greedy": "Always pulls the machine with the best record.",
    "epsilon_greedy": "Pulls the best so far, but {epsilon} of the time one at random.",
    "ucb": "Pulls the best so far, after a bonus for machines seldom tried (c = {c}).",
    "thompson": "Draws a plausible rate for each machine, and pulls the highest.",
}


class GamePresenter(Presenter[Game]):
    """Shows a game. While the truth is hidden, no part of the page is given the true rates."""

    def __init__(self, scenario: Scenario) -> None:
        self._curves, self._posteriors = Curves("curves_0", "share", "pull"), panels.Posteriors()
        self.charts = [self._curves, self._posteriors]
        super().__init__(scenario)

    @property
    def elapsed(self) -> int:
        return self.activity.pulls

    @property
    def columns(self) -> list[Column]:
        return [(player, 0) for player in (None, *self.activity.rivals)]

    def open(self, address: Address) -> None:
        game = Game(self._original, address)
        self.watched = pick(range(len(game.rivals) + 1), address.watch or 0)
        self.activity, self.truth = game, bool(address.truth)
        self._recolour(address.colours)

    def layout(self) -> State:
        absent = (name for name in self.policies if name not in self.activity.rivals)
        return {"levers": self.activity.letters, "suggested": next(absent, None), "steering": []}

    def draw(self) -> State:
        game = self.activity
        names = ["The class", *game.rivals]
        players = [game.class_pulls(), *map(self._seen_pulls, game.rivals)]
        rates = game.rates if self.truth else None

        last_pull = min(round_up(max(game.pulls, 20)), game.most_pulls)
        if rates is None:  # A flat regret curve would give the best machine away.
            series = [np.cumsum(p.won) / np.arange(1, len(p.won) + 1) for p in players]
        else:
            series = [np.cumsum(rates.max() - rates[player.item]) for player in players]
        self._curves.set_unit("share" if rates is None else "count")
        lines = list(map(Line, series, self.colours))
        self._curves.draw(lines, last_pull, {}, settling=game.pulls // 20 if rates is None else 0)
        self._posteriors.draw(game, players, self.colours, rates)

        rules = [rival_rule(policy) for policy in game.scenario.policies.values()]
        cards = list(map(self._card, names, self.colours, players, series))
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
                    "rate": f"pays {'?' if rates is None else number(rates[item], 'share')}",
                    "latest": lever == last_lever,
                    "best": bool(rates is not None and rates[item] == rates.max()),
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

    def _shows_truth_at(self, address: Address) -> bool:
        return self.truth and address.seed == self.activity.scenario.seed

    def _seen_pulls(self, rival: str) -> Pulls:
        """Return a rival's pulls, or none if they would give a hidden truth away."""
        shown = self.truth or is_knowable_world(self._original, rival)
        return self.activity.rival_pulls(rival) if shown else Pulls.of([])

    def _card(self, name: str, colour: str, player: Pulls, curve: Floats) -> State:
        game = self.activity
        if name in game.rivals and not (self.truth or is_knowable_world(self._original, name)):
            return {"name": name, "colour": colour, "note": HIDDEN, "numbers": [["Wins", "?"]]}
        numbers = [["Wins", number(int(player.won.sum()))]]
        if self.truth:
            numbers.append(["Regret", f"{curve[-1] if len(curve) else 0:,.1f}"])
        if len(player.item) < game.pulls:
            note = f"catching up: pull {len(player.item):,}"
        elif game.pulls:
            note = f"last pulled {game.letters[game.levers.tolist().index(player.item[-1])]}"
        else:
            note = "ready"
        return {"name": name, "colour": colour, "note": note, "numbers": numbers}

    def _announce_winners(self, cards: list[State], players: list[Pulls]) -> str:
        """Mark the players whom no other clearly beat, and return the closing prompt.

        All meet the same luck on each pull, so their wins are compared pull by pull.
        """
        wins = {str(i): p.won.astype(float).tolist() for i, p in enumerate(players) if len(p.won)}
        leaders = list(map(int, unbeaten(wins)))
        for index in leaders:
            cards[index].update(note="★ winner" if len(leaders) == 1 else "★ too close to call")
            cards[index]["won"] = True
        first, *others = (cards[index]["name"] for index in leaders)
        most = f"{players[leaders[0]].won.sum():,}"
        advice = "Try another seed." if self.truth else "Now show the truth."
        if not others:
            return f"{first} clearly wins this game, with {most}. {advice}"
        return (
            f"{first} has {most}, but luck could explain any lead over {listed(others)}. {advice}"
        )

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
