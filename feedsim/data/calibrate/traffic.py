"""The audience: slate length, requests a day, their rhythm, and how unequal the users are."""

import math

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import gammaln, softmax

from feedsim.api.simulation import Array, Floats
from feedsim.data.calibrate.period import Period
from feedsim.data.calibrate.result import Findings, Panel
from feedsim.data.calibrate.visits import count_visits
from feedsim.data.readers.clicks import ClickLog

TYPICAL_SLOTS, MOST_SLOTS = 10, 100
TYPICAL_REQUESTS_PER_ITEM, TYPICAL_VISITS = 3, 0.2
NARROWEST_ACTIVITY_SPREAD, TYPICAL_ACTIVITY_SPREAD, WIDEST_ACTIVITY_SPREAD = 0.02, 0.9, 2.5
ENOUGH_RETURNING = 30
ENOUGH_FOR_RHYTHM = 500


def fit_traffic(log: ClickLog, period: Period | None, window: int | None, found: Findings) -> None:
    requests, slates = _requests(log, bool(period and period.has_clock), found)
    if period is None and (new := found.fitted("items.per_day")):
        per_day = new * float(requests["requests"].sum()) * slates / log.frame["item"].n_unique()
        why = f"{per_day:,.0f} requests a day give each new item the log's mean impressions"
    elif period is None:
        per_day = TYPICAL_REQUESTS_PER_ITEM * found.number("items.initial")
        why = f"{per_day:,.0f} requests a day; the log has no times"
    else:
        per_day = float(requests["requests"].sum()) * slates / period.days
        why = f"{per_day:,.0f} requests a day (fitted), from unknown users"
    users = max(round(per_day / TYPICAL_VISITS), 1)
    found.assume("users.initial", users, why)
    each = per_day / users
    others = [] if period else [each / 3, each * 3]
    found.assume("users.visits_per_day", each, "a guess that keeps those requests a day", others)
    found.assume("users.activity_spread", TYPICAL_ACTIVITY_SPREAD, "as in MovieLens 100k")
    if log.has("user"):
        visits = None
        named = requests.filter(~pl.col("anonymous")) if log.has("anonymous") else requests
        if period and period.has_clock and (requests["requests"] == 1).all():
            visits = count_visits(named, period.days, found)
        if visits is None:
            visits = named.group_by("user").agg(pl.col("requests").sum())["requests"].to_numpy()
        else:
            length = found.number("sessions.requests")
            found.assume("users.visits_per_day", each / length, "a guess that keeps the traffic")
            per_day /= length
        _activity(visits, per_day if period else None, found)
    _rhythm(requests, period, found)

    if window is None:
        found.assume("feed.no_repeat_items", 0, "the log cannot show whether items repeat")
    else:
        found.fit(
            "feed.no_repeat_items",
            window,
            "the shortest gap before a user's repeat, but for strays",
        )
    found.assume("feed.refresh_minutes", 60, "how often your ranker learns")


def _requests(log: ClickLog, has_clock: bool, found: Findings) -> tuple[pl.DataFrame, float]:
    """Settles the slots. Returns rows that stand for so many `requests`, and slates in each."""
    frame, kept = log.frame, [role for role in ("time", "user", "anonymous") if log.has(role)]
    impressions = pl.col("impressions") if log.has("impressions") else pl.lit(1.0)
    every_row = frame.with_columns(requests=impressions)
    total = float(every_row["requests"].sum())
    requests, why = every_row.select(*kept, "requests"), ""
    if log.has("request"):
        requests = frame.select("request", *kept).filter(pl.col("request").is_first_distinct())
        requests, why = requests.with_columns(requests=1.0), "mean impressions of a request"
    elif log.has("position"):
        requests = requests.filter(frame["position"] == frame["position"].min())
        why = "impressions for each one in the top position"
    elif log.has("user", "time") and has_clock:
        moments = frame.select(kept).unique(maintain_order=True).with_columns(requests=1.0)
        if total >= 2 * len(moments):
            requests, why = moments, "mean impressions that share a user and a time"
    mean = total / float(requests["requests"].sum())
    if why:
        found.fit("feed.slots", min(round(mean), MOST_SLOTS), why)
    else:
        found.assume("feed.slots", TYPICAL_SLOTS, "the log has no requests or positions")
    # Rounding or assuming the slots must not change the impressions a day.
    return requests, mean / found.number("feed.slots")


def _activity(visits: Array, per_day: float | None, found: Findings) -> None:
    """Poisson counts with lognormal rates, of which the users with no visit are unseen."""
    counts, users = np.unique(visits, return_counts=True)
    if users[counts > 1].sum() < ENOUGH_RETURNING:
        return
    log_rates = np.linspace(-16, math.log(counts[-1]) + 3, 3_000)
    poisson = _poisson(np.append(0, counts), log_rates)

    def density(parameters: Floats) -> Floats:
        centre, spread = parameters
        return np.asarray(softmax(-(((log_rates - centre) / spread) ** 2) / 2))

    def loss(parameters: Floats) -> float:
        chances = poisson @ density(parameters)
        logs = np.log(np.maximum(chances[1:], 1e-300) / (1 - chances[0]))
        return -float(users @ logs) / len(visits)

    bounds = [
        (-10.0, math.log(counts[-1]) + 1),
        (NARROWEST_ACTIVITY_SPREAD, WIDEST_ACTIVITY_SPREAD),
    ]
    start = [np.log(visits).mean(), 1.0]
    best = minimize(loss, start, method="Nelder-Mead", bounds=bounds, tol=1e-7).x
    # Users may all be alike. On any other bound, the counts are not of this form.
    if best[0] < bounds[0][0] + 0.01 or best[1] > WIDEST_ACTIVITY_SPREAD - 0.01:
        why = "users are more unequal than the simulator's can be; look for bots"
        found.assume("users.activity_spread", TYPICAL_ACTIVITY_SPREAD, why)
        return
    spread = best[1] if best[1] > NARROWEST_ACTIVITY_SPREAD + 0.001 else 0
    found.fit("users.activity_spread", spread, f"visits of {len(visits):,} users")
    unseen = float(poisson[0] @ density(best))
    if unseen > 0.5:
        found.warnings.append(
            f"Most users come once or never in a log this short: the fit infers {unseen:.0%} of "
            "the audience unseen. Trust the visits a day more than the number of users."
        )
    if per_day:
        audience = round(len(visits) / (1 - unseen))
        found.fit("users.initial", audience, f"{len(visits):,} seen, and those who stayed away")
        found.fit("users.visits_per_day", per_day / audience, f"{per_day:,.0f} visits a day")

    steps = np.unique(np.geomspace(1, min(counts[-1], np.quantile(visits, 0.999)), 16).round())
    more = 1 - np.cumsum(_poisson(np.arange(min(steps[-1], 2_000)), log_rates) @ density(best))
    steps = steps[steps <= len(more)]
    real = np.array([(visits >= step).mean() for step in steps])
    fitted = more[steps.astype(np.int64) - 1] / (1 - unseen)
    labels = "User activity", "At least this many visits", "Share of users (%)"
    found.panels.append(Panel(*labels, steps, 100 * real, 100 * fitted, logarithmic=True))


def _poisson(counts: Array, log_rates: Floats) -> Floats:
    logs = np.outer(counts, log_rates) - np.exp(log_rates) - gammaln(counts + 1)[:, None]
    return np.asarray(np.exp(logs))


def _rhythm(requests: pl.DataFrame, period: Period | None, found: Findings) -> None:
    why = "the log has too little traffic over whole days"
    if not period or not period.has_clock:
        why = "the log has no times of day"
    found.assume("users.daily_rhythm", 0, why)
    found.assume("users.peak_hour", None, why)
    whole_days = math.floor(period.days + 0.01) if period and period.has_clock else 0
    if not period or not whole_days:
        return
    requests = requests.filter(pl.col("time") < period.start + whole_days)
    fractions, weights = requests["time"].to_numpy() % 1, requests["requests"].to_numpy()
    if len(requests) < ENOUGH_FOR_RHYTHM:
        return
    wave = complex(2 * np.average(np.exp(2j * np.pi * fractions), weights=weights))
    margin = 1.96 * math.sqrt(2 * (weights @ weights)) / weights.sum()
    rhythm, peak = min(abs(wave), 1), math.atan2(wave.imag, wave.real) / (2 * math.pi) % 1 * 24
    if rhythm < 1.25 * margin:
        rhythm = 0
        found.fit("users.daily_rhythm", 0, "no daily rhythm shows", (0, abs(wave) + margin))
        found.assume("users.peak_hour", None, "there is no peak")
    else:
        interval = (rhythm - margin, min(rhythm + margin, 1))
        found.fit("users.daily_rhythm", rhythm, "requests by time of day", interval)
        if abs(wave) - margin > 1:
            found.fit("users.daily_rhythm", 1, "the simulator's most; the log's peak is sharper")
        found.fit("users.peak_hour", peak, "on the log's clock; in UTC if it gives zones")
    hours = np.arange(24) + 0.5
    real = np.histogram(fractions, 24, (0, 1), weights=weights)[0] * 24 / weights.sum()
    fitted = 1 + rhythm * np.cos(2 * np.pi * (hours - peak) / 24)
    labels = "Daily rhythm", "Hour of the day", "Relative traffic"
    found.panels.append(Panel(*labels, hours, real, fitted))
