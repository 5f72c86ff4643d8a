from pathlib import Path

import pytest
from worlds import small

import feedsim
from feedsim import machine


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/unmounted",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_counts_wherever_it_is_set(monkeypatch, membership, folder, names):
    (group := Path("cgroup", folder)).mkdir(parents=True)
    limit, use, cache = names
    for name, text in {limit: "200000000", use: "150000000", "memory.stat": f"{cache} 3e7"}.items():
        (group / name).write_text(f"{text}\n")
    Path("membership").write_text(f"1:cpu:/\n{membership}\n")
    monkeypatch.setattr(machine, "_CGROUPS", Path("cgroup"))
    monkeypatch.setattr(machine, "_MEMBERSHIP", Path("membership"))
    assert (machine.total_bytes(), machine.free_bytes()) == (2e8, 8e7)
    with pytest.raises(feedsim.InputError, match=r"container allows 0\.2 GB"):
        feedsim.run(small(), jobs=1)
