"""The tables and the findings of the study along the strength, from its part of the summary."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from feedsim.api.reports import MISSING, Row, Table, Text, counted, listed
from feedsim.neural.poso.decision import METRICS, PAIRS, Signs, Summary
from feedsim.neural.poso.result import QUESTIONS
from feedsim.neural.poso.tables import BETTER, GAP_SCALES, gap_cell

Points = Sequence[dict[str, Any]]
"""One question's findings at each strength."""

_MODELS = ("flag", "plain", "poso", "truth")
_UNITS = {"gauc": "GAUC in points", "log_loss": "log loss in thousandths"}


def tables(found: Summary, signs: Signs) -> list[Table | Text]:
    note = (
        "The strength is how far new users, or items under a day old, differ in what is finished "
        "and liked. Scores are means over those two, taken against the true chances on "
        f"{counted(found['test_days'], 'later day')}; ± is a paired 95% interval. The truth also "
        "knows what no input shows, so no network can reach it."
    )
    each = [_table(found[name], signs, name, metric) for name in QUESTIONS for metric in METRICS]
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


def findings(found: Summary, signs: Signs) -> list[str]:
    lines = []
    for name, question in QUESTIONS.items():
        points, plain = found[name], f"the plain {question.plain}"
        if any(point["scores"]["truth"]["gauc"]["high"] is None for point in points):
            lines.append(f"{question.label}: too few seeds or rows for a verdict.")
            continue
        standing = partial(_standing, points, signs, name)
        lines.append(
            f"{question.label}: POSO {standing('poso', 'plain', plain)}. "
            f"It {standing('poso', 'flag', 'the flag')}. "
            f"{plain.capitalize()} {standing('plain', 'flag', 'the flag')}."
        )
    return lines


def _standing(
    points: Points, signs: Signs, question: str, name: str, other: str, called: str
) -> str:
    def where(side: int) -> str:
        places = []
        for metric, label in METRICS.items():
            clear = [
                f"{at:g}"
                for at in (point["strength"] for point in points)
                if signs["strengths", question, at, name, other, metric] * BETTER[metric] == side
            ]
            if clear:
                places.append(f"in {label} at strength {listed(clear)}")
        return ", and ".join(places)

    better, worse = where(1), where(-1)
    won = f"clearly beat {called} {better}" if better else f"never clearly beat {called}"
    return f"{won}; it did worse {worse}" if worse else won


def _table(points: Points, signs: Signs, name: str, metric: str) -> Table:
    question = QUESTIONS[name]
    called = {"flag": "Flag", "plain": question.plain.title(), "poso": "POSO", "truth": "Truth"}
    rows: list[Row] = []
    for point in points:
        at, scores = point["strength"], {model: point["scores"][model][metric] for model in _MODELS}
        levels = [_level(scores[model]["mean"], metric) for model in _MODELS]
        gaps = [
            gap_cell(scores[a][f"vs_{b}"], signs["strengths", name, at, a, b, metric], metric)
            for a, b in PAIRS
        ]
        rows.append([f"{at:g}", *levels, *gaps])
    headers = ["Strength", *called.values(), *(f"{called[a]} − {called[b]}" for a, b in PAIRS)]
    return Table(headers, rows, f"{question.label} along {question.setting}: {_UNITS[metric]}")


def _level(mean: float | None, metric: str) -> str:
    return MISSING if mean is None else f"{GAP_SCALES[metric] * mean:#.4g}"
