"""`feedsim evaluate`, as a user meets it."""

import json
from pathlib import Path


def test_too_few_clicks_give_null_intervals(cli):
    Path("log.csv").write_text("item_id,position,click,propensity\n1,1,1,0.5\n2,1,0,0.5\n")
    Path("target.csv").write_text("item_id,position,probability\n1,1,0.75\n2,1,0.25\n")
    status, output, errors = cli("evaluate log.csv --target target.csv --json")
    assert status == 0
    assert json.loads(output)["ips"] == {"mean": 0.75, "low": None, "high": None}
    assert "Too few clicks" in errors
