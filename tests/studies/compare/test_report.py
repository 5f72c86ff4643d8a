import numpy as np
import pytest
from rich.cells import cell_len

from feedsim.report.blocks import Table, Text
from feedsim.report.page import Image
from feedsim.studies.compare.report import main_table

CLICKS = np.array([[100_000] * 3, [300_000] * 3, [200_000] * 3])
NOISE = np.array([[0], [1_000], [-1_000]])


def test_the_table_gives_the_paired_interval_and_marks_which_way_is_better(invented):
    starved = {"old": [0.5, 0.5, 0.5], "new": [0.7, 0.71, 0.69]}
    results = invented({"old": CLICKS, "new": CLICKS + 10_000 + NOISE}, starved_share=starved)
    table = main_table(results)
    cells = dict(zip(table.headers, table.rows[1], strict=True))
    # The paired differences have a standard deviation of 3,000, and t is 4.303 for 3 seeds.
    assert cells["Clicks against old"] == table.rows[1][1] == Text("+5.00% ±1.24", "good")
    assert cells["Starved new items"] == Text("70%", "bad")
    every_metric = next(block for block in results.report().details if isinstance(block, Table))
    assert Text("+30,000 ±7,452", "good") in [row[2] for row in every_metric.rows]


def test_a_metric_without_values_is_left_out_and_one_seed_has_no_interval(invented, capsys):
    invented({"old": CLICKS[:1], "new": 2 * CLICKS[:1]}).report().show()
    printed = capsys.readouterr().out
    assert "+100%" in printed
    assert not any(word in printed for word in ("±", "Starved", "None", "nan"))


@pytest.mark.parametrize(
    "name", ["b", "汤普森采样" * 9, "long_" * 12], ids=["short", "Chinese", "long"]
)
@pytest.mark.parametrize("count", [1, 6])
def test_everything_fits_80_columns_and_no_number_is_broken(invented, capsys, name, count):
    extra = [
        "regret",
        "impressions",
        "requests",
        "gems_found",
        "items_published",
        "active_creators",
    ]
    wide = {"a": [1e9, 2e9, 3e9], name: [3e9, 7e9, 4e9]}
    results = invented(
        {"a": CLICKS, name: 2 * CLICKS},
        values={"metrics.headline": extra[:count]},
        **dict.fromkeys(extra, wide),
    )
    results.report().show()
    printed = capsys.readouterr().out
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert printed.count("4,666,666,667") == count


def test_four_headline_metrics_and_clicks_stay_one_table(invented, capsys):
    extra = ["regret", "impressions", "requests", "gems_found"]
    wide = {"the_baseline": [1e4, 2e4, 3e4], "new": [3e4, 7e4, 4e4]}
    results = invented(
        {"the_baseline": CLICKS, "new": 2 * CLICKS},
        values={"metrics.headline": extra},
        **dict.fromkeys(extra, wide),
    )
    results.report().show()
    assert capsys.readouterr().out.count("Policy") == 1


def test_the_report_holds_the_lesson_and_users_text_stays_text(invented):
    tag = "<script>alert(1)</script>"
    lesson = {key: f"{key} {tag}" for key in ("question", "predict", "notice", "try_next")}
    results = invented({tag: [[1]], "=汤普森": [[2]]}, values={"title": tag, "lesson": lesson})
    html = results.report().html([Image(b"png", f'">{tag}', tag)])
    assert "<script" not in html
    assert "://" not in html
    assert "=汤普森 has 100% more clicks" in html
    assert "Clicks ÷ impressions" in html
    for key in lesson:
        assert f"<dd>{key} &lt;script&gt;" in html
