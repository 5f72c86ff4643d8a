"""The lever game on the page: the levers, the race, and every player's Beta posteriors."""

import numpy as np

from feedsim.api import InputError
from feedsim.api.reports import (
    INK,
    describe_settings,
    listed,
    number,
    policy_colours,
    unlike_colours,
)
from feedsim.api.simulation import Floats, PolicySettings, Scenario
from feedsim.classroom.address import Address
from feedsim.classroom.charts import Chart, Curves, round_up
from feedsim.classroom.commands import Command, chosen
from feedsim.classroom.game import Game, Pulls
from feedsim.classroom.posteriors import Posteriors
from feedsim.classroom.presenter import Presenter, State

CLASS = "The class"
_RULES = {
    "random": "Pulls a machine at random.",
    "greedy": "Always pulls the machine with the best record.",
    "epsilon_greedy": "Pulls the best so far, but {epsilon} of the time one at random.",
    "ucb": "Pulls the best so far, after a bonus for machines seldom tried (c = {c}).",
    "thompson": "Draws a plausible rate for each machine, and pulls the highest.",
}


def rule_of(policy: PolicySettings) -> str:
    """In the game's words, unless the policy has more to it than a ranker and a prior."""
    ranker = policy.ranker.as_table()
    stages = [key for key, field in PolicySettings.model_fields.items() if not field.default]
    plain = not any(getattr(policy, key) for key in stages if key not in ("ranker", "prior"))
    if not (plain and ranker["kind"] in _RULES):
        return describe_settings(policy, ageing=False)
    epsilon, c = number(ranker.get("epsilon"), "share"), f"{ranker.get('c', 0):g}"
    return _RULES[ranker["kind"]].format(epsilon=epsilon, c=c)


class GamePresenter(Presenter[Game]):
    def __init__(self, scenario: Scenario) -> None:
        self._race, self._posteriors = Curves("curves_0", "share", "pull"), Posteriors()
        super().__init__(scenario)

    @property
    def charts(self) -> list[Chart]:
        return [self._race, self._posteriors]

    @property
    def elapsed(self) -> int:
        return self.activity.pulls

    @property
    def columns(self) -> int:
        return len(self.activity.rivals) + 1

    def open(self, address: Address) -> None:
        game = Game(self._file, address)
        self.watched = chosen(range(len(game.rivals) + 1), address.watch or 0)
        self.activity, self.truth = game, bool(address.truth)

    def layout(self) -> State:
        others = [name for name in self.policies if name not in self.activity.rivals]
        return {"game": True, "levers": self.activity.letters, "suggested": [*others, None][0]}

    def _obey(self, command: Command) -> None:
        game = self.activity
        match command.action:
            case "pull":
                game.pull(command.place, command.times)
            case "step" if game.last:
                game.pull(game.last[0], command.times)
            case "step":
                raise InputError("Pull a lever first. Play and Step then stay with that machine.")
            case "seed":
                game.reseed(command.seed)
                self.truth = False  # Or the new puzzle would come with its answer.
            case _:
                super()._obey(command)

    def draw(self) -> State:
        game = self.activity
        names, players = [CLASS, *game.rivals], [game.mine(), *map(game.theirs, game.rivals)]
        usual = policy_colours(game.scenario)
        palette = unlike_colours([INK, *(usual[name] for name in game.rivals)])

        # A flat regret curve would give the best machine away, so it waits for the truth.
        regrets = [np.cumsum(game.rates.max() - game.rates[player.item]) for player in players]
        win_rates = [np.cumsum(p.won) / np.arange(1, len(p.won) + 1) for p in players]
        self._race.measure_in("count" if self.truth else "share")
        end = min(round_up(max(game.pulls, 20)), game.most_pulls)
        self._race.draw(regrets if self.truth else win_rates, palette, end)
        self._posteriors.draw(game, players, palette, self.truth)

        scores = [int(player.won.sum()) for player in players]
        over = game.finished and not game.busy
        winners = [place for place, score in enumerate(scores) if over and score == max(scores)]
        rules = [rule_of(policy) for policy in game.scenario.policies.values()]
        cards = [self._card(*each) for each in zip(names, palette, players, regrets, strict=True)]
        cards[0]["caption"] = "Pulls whichever lever you choose."
        for card, rival in zip(cards[1:], game.rivals, strict=True):
            card["policy"] = self.policies.index(rival)
            card["caption"] = rules[card["policy"]]
        for place in winners:
            note = "★ winner" if len(winners) == 1 else "★ joint winner"
            cards[place] |= {"note": note, "won": True}

        wins, pulls = players[0].tally(len(game.levers))
        return self._controls(game.rivals) | {
            "clock": f"Pull {game.pulls:,} of {game.most_pulls:,}",
            "prompt": self._result([names[place] for place in winners], max(scores))
            if winners
            else self._prompt(),
            "over": over,
            "descriptions": rules,
            "levers": [
                {
                    "record": f"won {wins[item]:,} of {pulls[item]:,}",
                    "rate": f"pays {number(game.rates[item], 'share') if self.truth else '?'}",
                    "latest": bool(game.last and game.last[0] == lever and not game.finished),
                    "best": bool(self.truth and game.rates[item] == game.rates.max()),
                }
                for lever, item in enumerate(game.levers)
            ],
            "cards": cards,
        }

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

    def _result(self, winners: list[str], score: int) -> str:
        verb = "wins" if len(winners) == 1 else "tie"
        sequel = "Try another seed." if self.truth else "Now show the truth."
        return f"{listed(winners)} {verb}, with {score:,}. {sequel}"

    def _prompt(self) -> str:
        game = self.activity
        if self._left:
            return f"Back at pull 0. Undo returns to pull {self._left:,}."
        if game.last is None:
            return f"Pull a lever, or press 1 to {len(game.levers)}. Each rival pulls when you do."
        lever, times = game.last
        wins = game.mine().won[-times:].sum()
        result = f"paid {wins} of {times} times" if times > 1 else "paid" if wins else "did not pay"
        return f"Machine {game.letters[lever]} {result}."
