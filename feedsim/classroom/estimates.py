"""What one world's log says of policies that never served in it, beside the truth."""

from collections.abc import Iterator
from typing import NamedTuple

from feedsim.api.reports import number
from feedsim.api.simulation import NOTHING, Scenario
from feedsim.api.studies import LogEstimates
from feedsim.classroom.lanes import Lane
from feedsim.classroom.presenter import State

METHODS = {"item_rates": "By the log's item rates", "ips": "By the random slice"}


class _Bar(NamedTuple):
    label: str
    rate: float | None
    note: str = ""


def estimates_state(scenario: Scenario, lane: Lane, truth: bool) -> State:
    """For each target a few bars, as shares of the longest, and the log's own CTR as a line."""
    if not (lane.shadow and lane.day):
        reason = "is still empty" if lane.targets(scenario) else "is not used. Pick another card"
        return {"hub": f"The log of {lane.name} {reason}.", "targets": [], "own": None}
    own, found = lane.so_far[-1]["ctr"] or 0, lane.shadow.findings()["targets"]
    bars = {target: list(_bars(estimates, truth)) for target, estimates in found.items()}
    longest = max([own, *(bar.rate or 0 for each in bars.values() for bar in each)]) or 1
    return {
        "hub": f"CTR, judged from the log of {lane.name}. The line is its own: "
        f"{number(own, 'share')}",
        "own": own / longest,
        "targets": [
            {
                "name": target,
                "bars": [
                    {
                        "label": label,
                        "text": number(rate, "share"),
                        "note": note,
                        "length": (rate or 0) / longest,
                    }
                    for label, rate, note in each
                ],
            }
            for target, each in bars.items()
        ],
    }


def _bars(found: LogEstimates, truth: bool) -> Iterator[_Bar]:
    by_rates, ips = (found["estimates"].get(method, NOTHING) for method in METHODS)
    if ips["mean"] is None:
        doubt = "no random traffic yet"
    elif ips["low"] is None:
        doubt = "too few clicks to trust"
    else:
        doubt = f"95%: {number(ips['low'], 'share')} to {number(ips['high'], 'share')}"
    yield _Bar(METHODS["item_rates"], by_rates["mean"])
    yield _Bar(METHODS["ips"], ips["mean"], doubt)
    if truth:
        yield _Bar("The truth", found["truth"])
