"""`feedsim calibrate` and `feedsim evaluate`, as a user meets them."""

import json
from pathlib import Path

import pytest


def test_json_is_alone_and_nothing_is_overwritten(cli):
    Path("[red]$.csv").write_text("views,clicks\n" + "".join(f"900,{n}\n" for n in range(90)))
    command = "calibrate [red]$.csv --out new/feed.toml --no-plots --json --jobs 1"
    command += " --set users.initial=1000 --set feed.refresh_minutes=720"
    status, output, _ = cli(command)
    assert status == 0
    assert json.loads(output)["ctr"]["mean"] == pytest.approx(44.5 / 900, rel=0.05)
    assert json.loads(output)["cpu_seconds"] > 0
    Path("new/feed.toml").write_text("edited")
    status, output, errors = cli(command)
    assert (status, output) == (2, "")
    assert "already exists" in errors
    assert [path.read_text() for path in Path("new").iterdir()] == ["edited"]


def test_too_few_clicks_give_null_intervals(cli):
    Path("log.csv").write_text("item_id,position,click,propensity\n1,1,1,0.5\n2,1,0,0.5\n")
    Path("target.csv").write_text("item_id,position,probability\n1,1,0.75\n2,1,0.25\n")
    status, output, errors = cli("evaluate log.csv --target target.csv --json")
    assert status == 0
    assert json.loads(output)["ips"] == {"mean": 0.75, "low": None, "high": None}
    assert "Too few clicks" in errors
