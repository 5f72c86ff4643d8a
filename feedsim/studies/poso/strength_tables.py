"""The tables and the verdict of the study along the strength, from its part of the summary."""

from collections.abc import Sequence
from typing import Any

from feedsim.report.blocks import Row, Table, Text
from feedsim.report.numbers import MISSING
from feedsim.report.wording import counted, listed
from feedsim.statistics import clear_signs
from feedsim.studies.poso.result import QUESTIONS
from feedsim.studies.poso.tables import BETTER, GAP_SCALES, METRICS, Summary, gap_cell

Points = Sequence[dict[str, Any]]
"""One question's findings at each strength."""

_MODELS = ("flag", "plain", "poso", "truth")
_PAIRS = (("plain", "flag"), ("poso", "flag"), ("poso", "plain"))
_UNITS = {"gauc": "GAUC in points", "log_loss": "log loss in thousandths"}


def tables(found: Summary) -> list[Table | Text]:
    note = (
        "The strength is how far new users, or items under a day old, differ in what is finished "
        "and liked. Scores are means over those two, taken against the true chances on "
        f"{counted(found['test_days'], 'later day')}; ± is a paired 95% interval. The truth also "
        "knows what no input shows, so no network can reach it."
    )
    each = [_table(found[name], name, metric) for name in QUESTIONS for metric in METRICS]
    return [*each, Text(note, "quiet")]


def method(found: Summary) -> Text:
    sizes = found["parameters"]
    own = [
        f"{found[name][0]['rows']['own_train_clicks']['mean']:,.0f} are {each.label.lower()}'"
        for name, each in QUESTIONS.items()
    ]
    clicks = found["new_users"][0]["rows"]["train_clicks"]["mean"]
    return Text(
        f"These networks learn only what follows a click. At strength 0 a seed has {clicks:,.0f} "
        f"clicks to train on, of which {listed(own)}. All meet the same batches, at a learning "
        f"rate of {found['learning_rate']:g}. POSO has {sizes['poso']:,} parameters, and the "
        f"others {sizes['plain']:,}."
    )


def verdict(found: Summary) -> list[str]:
    lines = []
    for name, question in QUESTIONS.items():
        points, plain = found[name], f"the plain {question.plain}"
        if any(point["scores"]["truth"]["gauc"]["high"] is None for point in points):
            lines.append(f"{question.label}: too few seeds or rows for a verdict.")
            continue
        lines.append(
            f"{question.label}: POSO {_standing(points, 'poso', 'plain', plain)}. "
            f"It {_standing(points, 'poso', 'flag', 'the flag')}. "
            f"{plain.capitalize()} {_standing(points, 'plain', 'flag', 'the flag')}."
        )
    return lines


def _standing(points: Points, name: str, other: str, called: str) -> str:
    def where(side: int) -> str:
        places = []
        for metric, label in METRICS.items():
            signs = _signs(points, name, other, metric)
            if clear := [f"{at:g}" for at, sign in signs.items() if sign * BETTER[metric] == side]:
                places.append(f"in {label} at strength {listed(clear)}")
        return ", and ".join(places)

    better, worse = where(1), where(-1)
    won = f"clearly beat {called} {better}" if better else f"never clearly beat {called}"
    return f"{won}; it did worse {worse}" if worse else won


def _signs(points: Points, name: str, other: str, metric: str) -> dict[float, int]:
    """By strength. One pair's gaps at all the strengths are told together."""
    own = {point["strength"]: point["scores"][name][metric] for point in points}
    seeds = {at: sum(value is not None for value in each["values"]) for at, each in own.items()}
    return clear_signs({at: each[f"vs_{other}"] for at, each in own.items()}, seeds)


def _table(points: Points, name: str, metric: str) -> Table:
    question = QUESTIONS[name]
    called = {"flag": "Flag", "plain": question.plain.title(), "poso": "POSO", "truth": "Truth"}
    signs = {pair: _signs(points, *pair, metric) for pair in _PAIRS}
    rows: list[Row] = []
    for point in points:
        at, scores = point["strength"], {model: point["scores"][model][metric] for model in _MODELS}
        levels = [_level(scores[model]["mean"], metric) for model in _MODELS]
        gaps = [gap_cell(scores[a][f"vs_{b}"], signs[a, b][at], metric) for a, b in _PAIRS]
        rows.append([f"{at:g}", *levels, *gaps])
    headers = ["Strength", *called.values(), *(f"{called[a]} − {called[b]}" for a, b in _PAIRS)]
    return Table(headers, rows, f"{question.label} along {question.setting}: {_UNITS[metric]}")


def _level(mean: float | None, metric: str) -> str:
    return MISSING if mean is None else f"{GAP_SCALES[metric] * mean:#.4g}"
