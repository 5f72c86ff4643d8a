import pytest

import feedsim
from feedsim.engine.rehearsal import rehearse
from feedsim.policies.policy import Policy
from feedsim.scenario.loading import bundled


@pytest.mark.parametrize(
    "name", [name for name in bundled() if "poso" not in name and "tower" not in name]
)
def test_every_built_in_policy_can_serve_without_a_world(name, monkeypatch):
    scenario, served, serve = feedsim.load(name), {}, Policy.serve
    monkeypatch.setattr(
        Policy, "serve", lambda own, requests: served.update({own.name: serve(own, requests)})
    )
    rehearse(scenario)
    assert set(served) == {each for each in scenario.policies if not scenario.is_oracle(each)}
    assert all((slates.item >= 0).all() for slates in served.values())
