import json
import sys

from feedsim.metrics.definitions import METRICS
from feedsim.registry import KINDS
from feedsim.scenario.loading import bundled


def test_everything_is_listed_within_80_columns(cli):
    told = cli("list").out
    for name in [*bundled(), *METRICS, *(kind for kinds in KINDS.values() for kind in kinds)]:
        assert f"\n{name} " in told
    assert max(map(len, told.splitlines())) <= 80


def test_json_holds_settings_with_their_bounds(cli):
    found = json.loads(cli("list --json").out)
    epsilon = found["policies"]["rankers"]["epsilon_greedy"]["settings"]["epsilon"]
    assert (epsilon["default"], epsilon["live"]) == (0.1, True)
    assert epsilon["values"] == "number ≥ 0, ≤ 1"
    assert found["settings"]["items.ctr"]["settings"]["mean"]["required"]
    assert "variety" in found["policies"]["tables"]["policies.NAME.newcomers.curated"]["settings"]
    assert list(json.loads(cli("list metrics --json").out)) == ["metrics"]


def test_without_the_neural_extra_its_rankers_say_how_to_get_it(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("feedsim.neural.rankers.")]:
        monkeypatch.delitem(sys.modules, name)
    for name in "jax", "equinox", "optax":
        monkeypatch.setitem(sys.modules, name, None)
    rankers = json.loads(cli("list --json").out)["policies"]["rankers"]
    assert rankers["greedy"]["available"]
    assert 'pip install ".[neural]"' in rankers["two_tower"]["meaning"]
