"""What a policy cost at first, and when it had earned that back."""

from dataclasses import dataclass

import numpy as np

from feedsim.arrays import Floats
from feedsim.report.headline import request_noun
from feedsim.report.wording import counted
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import clear_signs
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.series import Band, band, running_totals


@dataclass(frozen=True)
class Dip:
    """The low point of a policy's running total of clicks, less the baseline's."""

    clicks: int
    share: float
    """Of the baseline's clicks until then."""
    moment: float
    """As in `running_totals`."""
    repaid: float | None
    """The moment from which the total stays at zero or above. None if it ends below."""
    may_be_noise: bool
    """Whether there are seeds to tell by, and it is not clearly below zero."""


def click_balances(results: Results) -> tuple[Floats, dict[str, Band], Floats]:
    """Moments, each rival's running clicks less the baseline's, and the baseline's own mean."""
    scenario = results.scenario
    moments, totals = running_totals(results, "clicks")
    base = totals.pop(scenario.baseline_name)
    balances = {name: band(totals[name] - base) for name in scenario.rivals if name in totals}
    return moments, balances, base.mean(axis=0)


def dips(results: Results) -> dict[str, Dip | None]:
    """Each rival's dip, or None if its mean is never behind."""
    moments, balances, base = click_balances(results)
    found: dict[str, Dip | None] = dict.fromkeys(balances)
    lows = {name: int(balance.mean.argmin()) for name, balance in balances.items()}
    gaps = {name: balances[name].at(low) for name, low in lows.items() if low}
    clear = clear_signs(gaps, results.scenario.seeds)
    for name, (mean, _, _) in balances.items():
        if mean[low := lows[name]] < 0:
            after = int(np.flatnonzero(mean < 0)[-1]) + 1
            repaid = float(moments[after]) if after < len(mean) else None
            clicks, share = max(round(-mean[low]), 1), -mean[low] / base[low]
            noise = results.scenario.seeds > 1 and not clear[name]
            found[name] = Dip(clicks, share, moments[low], repaid, noise)
    return found


def seeds_ever_behind(results: Results) -> dict[str, int]:
    """On how many seeds each policy's running total of clicks was ever below the baseline's."""
    _, totals = running_totals(results, "clicks")
    baseline = totals[results.scenario.baseline_name]
    return {name: int((own < baseline).any(axis=1).sum()) for name, own in totals.items()}


def span(scenario: Scenario, moment: float) -> str:
    """From the switch to one of the moments of `running_totals`."""
    if scenario.days:
        return counted(moment - scenario.switch_day, "day")
    return f"about {counted(moment, request_noun(scenario))}"
