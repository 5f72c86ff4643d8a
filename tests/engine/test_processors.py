"""One seed is one run, whatever instructions the processor has."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from worlds import rich, simulate, small

TESTS = Path(__file__).parent.parent
LADDER = {"curated": True, "picked_topics": True, "topic_thompson": True, "shorter_items": True}
POLICIES = {
    **{kind: {"kind": kind} for kind in ("greedy", "popular", "oracle", "ucb", "thompson")},
    "pool": {"kind": "epsilon_greedy", "pool": {"kind": "tiered", "tiers": [20, 60]}},
    "fresh": {"kind": "thompson", "prior": "combined", "freshness_days": 3, "memory_days": 2},
    "ladder": {"kind": "personal_greedy", "diversity": "mmr", "newcomers": LADDER},
}


def counts():
    tied = {"items": {"ctr": [0.1, 0.3] * 40}, "signals": {}, "days": 3}
    plain = {name: POLICIES[name] for name in ("greedy", "oracle", "ucb")}
    scenarios = rich({"days": 4, "items.initial": 300}, **POLICIES), small(tied, **plain)
    records = [simulate(s, name).record() for s in scenarios for name in s.policies]
    return [
        [record.items["impressions"].tolist(), record.items["clicks"].tolist()]
        for record in records
    ]


def test_counts_are_the_same_without_the_processors_vector_instructions():
    features = np.show_config("dicts")["SIMD Extensions"]["found"]
    if not features:
        pytest.skip("NumPy uses no optional instructions on this processor")
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(features), "OPENBLAS_CORETYPE": "NEHALEM"}
    plain["GLIBC_TUNABLES"] = "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F"
    script = "import json; from engine.test_processors import counts; print(json.dumps(counts()))"
    found = subprocess.run(
        [sys.executable, "-c", script],
        cwd=TESTS,
        env=os.environ | plain,
        capture_output=True,
        check=True,
    )
    assert json.loads(found.stdout) == counts()
