"""What one world's log says of policies that never served in it, beside the truth."""

from feedsim.classroom.lanes import Lane
from feedsim.classroom.presenter import State
from feedsim.report.numbers import number

METHODS = {"item_rates": "By the log's item rates", "ips": "By the random slice"}


def estimates_state(lane: Lane, targets: list[str], truth: bool) -> State:
    """For each target a few bars, as shares of the longest, and the log's own CTR as a line."""
    if not (lane.shadow and lane.day):
        keeps_log = not lane.start_day and lane.policy not in targets
        reason = "is still empty" if keeps_log else "is not judged from. Pick another world's card"
        return {"hub": f"The log of {lane.name} {reason}.", "targets": [], "own": None}
    own, rates = lane.so_far[-1]["ctr"] or 0, {}
    for target, found in lane.shadow.findings()["targets"].items():
        means = {method: each["mean"] for method, each in found["estimates"].items()}
        rates[target] = {label: means.get(method) for method, label in METHODS.items()}
        rates[target] |= {"The truth": found["truth"]} if truth else {}
    longest = max(own, *(rate or 0 for bars in rates.values() for rate in bars.values())) or 1
    return {
        "hub": f"CTR, judged from the log of {lane.name}. The line is its own: "
        f"{number(own, 'share')}",
        "own": own / longest,
        "targets": [
            {
                "name": target,
                "bars": [
                    {"label": label, "text": number(rate, "share"), "length": (rate or 0) / longest}
                    for label, rate in bars.items()
                ],
            }
            for target, bars in rates.items()
        ],
    }
