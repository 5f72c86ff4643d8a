import pytest
from worlds import small

import feedsim


@pytest.fixture(scope="session")
def spiral():
    """A simulated rescue, with a reference and every kind of pool figure."""
    scenario = small(
        {"days": 14, "switch_day": 5, "seeds": 3, "creators.initial": 20, "items.lifetime_days": 9},
        greedy={"kind": "greedy"},
        tiers={"kind": "greedy", "pool": {"kind": "tiered", "share": 0.4, "tiers": [20, 60]}},
        thompson={"kind": "thompson"},
        healthy={"kind": "thompson", "switch_day": 0},
    )
    return feedsim.run(scenario, jobs=1)


@pytest.fixture(scope="session")
def machines():
    tables = {
        "requests": 300,
        "seeds": 3,
        "items": {"ctr": [0.2, 0.7, 0.4]},
        "users": {"initial": 40},
        "feed": {"slots": 1},
        "policies": {"even": {"kind": "random"}, "knows": {"kind": "oracle"}},
    }
    return feedsim.run(feedsim.from_tables(tables), jobs=1)
