"""The lever game on the page: the levers, the race, and every player's Beta posteriors."""

import string
from collections.abc import Sequence

import numpy as np
from bokeh.models import FixedTicker
from bokeh.models.glyphs import Patches, Segment
from scipy.special import xlog1py, xlogy

from feedsim.arrays import Floats
from feedsim.classroom.charts import Chart, Columns, Curves, label_at, refill, round_up
from feedsim.classroom.commands import Command
from feedsim.classroom.game import Game, Pulls
from feedsim.classroom.presenter import Presenter, State
from feedsim.errors import InputError
from feedsim.report.colours import INK, WINE, colours, policy_colours
from feedsim.report.numbers import number
from feedsim.scenario.scenario import Scenario

CLASS = "The class"
_POINTS = 201
_ROW_HEIGHT = 0.88


def posterior_shape(wins: int, pulls: int, rates: Floats) -> Floats:
    """Beta(1 + wins, 1 + losses) at these rates, scaled to a peak of 1."""
    log_density = xlogy(wins, rates) + xlog1py(pulls - wins, -rates)
    return np.asarray(np.exp(log_density - log_density.max()))


class Posteriors(Columns):
    """A column for each player, and in it a row for each machine."""

    def __init__(self) -> None:
        super().__init__("wall", "count")
        self.y_axis.update(ticker=FixedTicker(), major_label_text_font_style="bold")
        self.plot.center = []
        shapes = Patches(
            xs="x", ys="y", fill_color="colour", fill_alpha=0.4, line_color="colour", line_width=1.5
        )
        self._shapes = self.layer(shapes, "x", "y", "colour")
        truth = Segment(x0="x", x1="x", y0="low", y1="high", line_color=INK, line_width=2)
        self._truth = self.layer(truth, "x", "low", "high")

    def draw(
        self, game: Game, players: Sequence[Pulls], palette: Sequence[str], truth: bool
    ) -> None:
        machines = len(game.levers)
        widest = min(round_up(max(2 * game.rates.max(), 1e-3)), 1.0)
        self.divide(len(players), {at: number(at * widest, "share") for at in (0.2, 0.5, 0.8)})
        self.y.update(start=-0.05, end=machines)
        floors = machines - 1 - np.arange(machines)
        label_at(self.y_axis, dict(zip((floors + 0.4).tolist(), _letters(game), strict=True)))

        shares, xs, ys = np.linspace(0, 1, _POINTS), [], []
        for column, player in enumerate(players):
            wins, pulls = player.tally(machines)
            for floor, item in zip(floors, game.levers, strict=True):
                shape = posterior_shape(wins[item], pulls[item], shares * widest)
                # Height grows with the evidence too, so that a flat prior lies low.
                height = _ROW_HEIGHT * min(0.25 / np.sqrt(shape.mean()), 1)
                xs.append(self.across(column, np.pad(shares, 1, "edge")).astype(np.float32))
                ys.append((floor + height * np.pad(shape, 1)).astype(np.float32))
        self._shapes.data = {"x": xs, "y": ys, "colour": np.repeat(palette, machines).tolist()}

        marked = range(len(players) if truth else 0)
        lows = np.tile(floors, len(marked))
        places = [self.across(c, rate / widest) for c in marked for rate in game.rates[game.levers]]
        refill(self._truth, x=places, low=lows.tolist(), high=(lows + _ROW_HEIGHT).tolist())


class GamePresenter(Presenter[Game]):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(Game(scenario), truth=False)
        self._race, self._posteriors = Curves("curves_0", "share", "pull"), Posteriors()

    @property
    def charts(self) -> list[Chart]:
        return [self._race, self._posteriors]

    def layout(self) -> State:
        others = [name for name in self.policies if name not in self.activity.rivals]
        return {"game": True, "levers": _letters(self.activity), "suggested": [*others, None][0]}

    def obey(self, command: Command) -> None:
        game = self.activity
        match command.action:
            case "pull":
                game.pull(command.place, command.times)
            case "step" if game.last:
                game.pull(game.last[0], command.times)
            case "step":
                raise InputError("Pull a lever first. Play and Step then stay with that machine.")
            case _:
                super().obey(command)

    def draw(self) -> State:
        game = self.activity
        players = [game.mine(), *map(game.theirs, game.rivals)]
        usual = policy_colours(game.scenario)
        # No policy's name is empty, so that can stand for the class.
        own = {name: usual[name] for name in game.rivals}
        mine = {} if WINE in own.values() else {"": WINE}
        palette = list(colours(["", *game.rivals], own | mine).values())

        # A flat regret curve would give the best machine away, so it waits for the truth.
        regrets = [np.cumsum(game.rates.max() - game.rates[player.item]) for player in players]
        win_rates = [np.cumsum(p.won) / np.arange(1, len(p.won) + 1) for p in players]
        self._race.measure_in("count" if self.truth else "share")
        end = min(round_up(max(game.pulls, 20)), game.most_pulls)
        self._race.draw(regrets if self.truth else win_rates, palette, end)
        self._posteriors.draw(game, players, palette, self.truth)

        wins, pulls = players[0].tally(len(game.levers))
        values = [slider.read(game.scenario) for slider in game.sliders]
        names = [CLASS, *game.rivals]
        return self._controls(values, game.rivals) | {
            "clock": f"Pull {game.pulls:,} of {game.most_pulls:,}",
            "prompt": self._prompt(),
            "levers": [
                {
                    "record": f"won {wins[item]:,} of {pulls[item]:,}",
                    "rate": f"pays {number(game.rates[item], 'share') if self.truth else '?'}",
                    "latest": bool(game.last and game.last[0] == lever),
                }
                for lever, item in enumerate(game.levers)
            ],
            "cards": [
                self._card(*entry) for entry in zip(names, palette, players, regrets, strict=True)
            ],
        }

    def _card(self, name: str, colour: str, player: Pulls, regret: Floats) -> State:
        game = self.activity
        numbers = [["Wins", number(int(player.won.sum()))]]
        if self.truth:
            numbers.append(["Regret", f"{regret[-1] if len(regret) else 0:,.1f}"])
        if len(player.item) < game.pulls:
            note = f"catching up: pull {len(player.item):,}"
        elif game.pulls:
            note = f"last pulled {_letters(game)[game.levers.tolist().index(player.item[-1])]}"
        else:
            note = "ready"
        return {"name": name, "colour": colour, "note": note, "numbers": numbers}

    def _prompt(self) -> str:
        game = self.activity
        if game.finished:
            return "No pulls are left." + " Show the truth to see who lost least." * (
                not self.truth
            )
        if game.last is None:
            return f"Pull a lever, or press 1 to {len(game.levers)}. Each rival pulls when you do."
        lever, times = game.last
        wins = game.mine().won[-times:].sum()
        result = f"paid {wins} of {times} times" if times > 1 else "paid" if wins else "did not pay"
        return f"Machine {_letters(game)[lever]} {result}."


def _letters(game: Game) -> str:
    return string.ascii_uppercase[: len(game.levers)]
