"""Fitting the traffic: slates and scrolling, visits, their daily rhythm, and how users differ."""

import math

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import gammaln, softmax

from feedsim.api.arrays import Array, Floats
from feedsim.data.calibrate.cleaning import Period
from feedsim.data.calibrate.result import Findings, Panel
from feedsim.data.readers.click_log import ClickLog, repeat_window

_TYPICAL_SLOTS, _MOST_SLOTS = 10, 100
_TYPICAL_REQUESTS_PER_ITEM, _TYPICAL_VISITS = 3, 0.2
"""The requests a day for each item, and the visits a day of each user, if the log cannot tell."""
_NARROWEST_SPREAD, _TYPICAL_SPREAD, _WIDEST_SPREAD = 0.02, 0.9, 2.5
"""The bounds of the fit of `users.activity_spread`, and its value if the log cannot tell."""
_OTHER_SPREADS, _OTHER_WINDOW, _OTHER_RHYTHM = (0.4, 1.4), 50, 0.8
"""The ends of the ranges for what the log cannot tell."""
_ENOUGH_RETURNING_USERS, _ENOUGH_FOR_RHYTHM = 30, 500
_ENOUGH_CLICKS, _SMALLEST_STOP = 30, 0.02
_KEENEST_SHARE = 0.2
_SECONDS_PER_DAY = 86_400
_LONGEST_PAUSE_DAYS = 30 / 1_440
_PEAK_CROWDING = 1.5
"""The largest factor by which a daily rhythm brings independent requests closer together."""


def fit_traffic(
    log: ClickLog, period: Period | None, window: int | None, findings: Findings
) -> None:
    """Record the `users`, `sessions` and `feed` settings.

    `window` is the log's no-repeat window.
    """
    requests, slates = _fit_slots(log, bool(period and period.has_clock), findings)
    if period is None and (new := findings.fitted("items.per_day")):
        per_day = new * float(requests["requests"].sum()) * slates / log.frame["item"].n_unique()
        why = f"{per_day:,.0f} requests a day give each new item the log's mean impressions"
    elif period is None:
        per_day = _TYPICAL_REQUESTS_PER_ITEM * findings.number("items.initial")
        why = f"{per_day:,.0f} requests a day; the log has no times"
    else:
        per_day = float(requests["requests"].sum()) * slates / period.days
        why = f"{per_day:,.0f} requests a day (fitted), from unknown users"
    users = max(round(per_day / _TYPICAL_VISITS), 1)
    findings.assume("users.initial", users, why)
    per_user = per_day / users
    others = [] if period else [per_user / 3, per_user * 3]
    findings.assume(
        "users.visits_per_day", per_user, "a guess that keeps those requests a day", others
    )
    findings.assume(
        "users.activity_spread", _TYPICAL_SPREAD, "as in MovieLens 100k", _OTHER_SPREADS
    )
    if log.has("user"):
        visits = None
        named = requests.filter(~pl.col("anonymous")) if log.has("anonymous") else requests
        if period and period.has_clock and (requests["requests"] == 1).all():
            visits = _fit_sessions(named, period.days, findings)
        if visits is None:
            visits = named.group_by("user").agg(pl.col("requests").sum())["requests"].to_numpy()
        else:
            length = findings.number("sessions.requests")
            findings.assume(
                "users.visits_per_day", per_user / length, "a guess that keeps the traffic"
            )
            per_day /= length
        _fit_activity(visits, per_day if period else None, findings)
    _fit_rhythm(requests, period, findings)

    if window is None:
        why = "the log cannot show whether items repeat"
        findings.assume("feed.no_repeat_items", 0, why, [_OTHER_WINDOW])
    else:
        why = "the shortest gap before a user's repeat, ignoring rare cases"
        live = findings.fitted("items.initial") or math.inf
        if window > live > 0:  # A user who had seen everything would get an empty slate.
            window, why = round(0.9 * live), "users see nearly every item before a repeat"
        findings.fit("feed.no_repeat_items", window, why)


def no_repeat_window(log: ClickLog) -> int | None:
    """Return the log's no-repeat window, overlooking repeats to users who have seen everything."""
    window, seen = repeat_window(log.frame), pl.len().over("user")
    lengths = log.frame["user"].unique_counts().to_numpy()
    casual = log.frame.filter(seen <= np.quantile(lengths, 1 - _KEENEST_SHARE))
    # If the others go far longer without a repeat, no rule allowed those of the keenest.
    if window is not None and (repeat_window(casual) or 0) > 2 * window + np.median(lengths):
        return int(lengths.max())
    return window


def _fit_slots(log: ClickLog, has_clock: bool, findings: Findings) -> tuple[pl.DataFrame, float]:
    """Record `feed.slots`, and return the log's requests and the simulated slates in each.

    The requests have any `time` and `user`. Each row stands for its number of `requests`.
    """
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
        findings.fit("feed.slots", min(round(mean), _MOST_SLOTS), why)
    else:
        findings.assume("feed.slots", _TYPICAL_SLOTS, "the log has no requests or positions")
    depth = _fit_scrolling(log, has_clock, mean, findings) or findings.number("feed.slots")
    # Rounding or assuming the slots must not change the impressions a day.
    return requests, mean / depth


def _fit_scrolling(
    log: ClickLog, has_clock: bool, mean_depth: float, findings: Findings
) -> float | None:
    """If slates end more often after a click, record that, and return a simulated slate's depth.

    Users of a real feed also give up without a click. `feed.slots` stands for that: it becomes the
    length at which simulated users see as many items as the log's.
    """
    slate = ["request"] if log.has("request") else ["user", "time"]
    if log.has("impressions") or not log.has("position", *slate):
        return None
    if not (log.has("request") or has_clock):  # A date does not tell a user's slates apart.
        return None
    position, click = pl.col("position"), pl.col("clicks") > 0
    goes_on = position < position.max().over(slate)
    counts = (
        log.frame.with_columns(goes_on=goes_on)
        .group_by("position")
        .agg(
            clicks=click.sum(),
            skips=(~click).sum(),
            on=pl.col("goes_on").sum(),
            on_after_click=(pl.col("goes_on") & click).sum(),
        )
        .filter(pl.col("skips") > 0)
        .sort("position")
    )
    clicks, skips, on, on_after_click = counts.drop("position").cast(pl.Float64).to_numpy().T
    after_skip = (on - on_after_click) / skips
    if (expected := float(clicks @ after_skip)) < _ENOUGH_CLICKS:
        return None
    stop = 1 - float(on_after_click.sum()) / expected
    after_click = (1 - stop) * after_skip
    variance = clicks @ (after_click * (1 - after_click).clip(0)) + 1
    variance += (clicks**2 / skips) @ (after_skip * (1 - after_skip))
    if stop < max(4 * (error := math.sqrt(variance) / expected), _SMALLEST_STOP):
        return None
    interval = stop - 1.96 * error, min(stop + 1.96 * error, 1)
    findings.fit("scrolling.stop_chance", stop, "how much oftener a click ends a slate", interval)
    lengths = np.arange(1, _MOST_SLOTS + 1)
    depths = np.cumsum((1 - stop * clicks.sum() / (clicks + skips).sum()) ** (lengths - 1))
    nearest = int(np.abs(depths - mean_depth).argmin())
    findings.fit("feed.slots", int(lengths[nearest]), "how far a user who does not click scrolls")
    return float(depths[nearest])


def _fit_sessions(requests: pl.DataFrame, days: float, findings: Findings) -> Array | None:
    """If requests come in bursts, record the `sessions` settings and return each user's visits.

    Taken one by one, a visit's requests would pass for a busy user.
    """
    ordered = requests.select("user", "time").sort("user", "time")
    pause = pl.when(pl.col("user") == pl.col("user").shift()).then(pl.col("time").diff())
    ordered = ordered.with_columns(pause=pause).with_columns(
        goes_on=(pl.col("pause") < _LONGEST_PAUSE_DAYS).fill_null(False)
    )
    users = ordered.group_by("user").agg(requests=pl.len(), visits=(~pl.col("goes_on")).sum())
    per_user, visits = users["requests"].to_numpy(), users["visits"].to_numpy()
    # So many pauses would be long if every request were a visit of its own.
    expected = float(
        (per_user - 1) @ np.exp(-_PEAK_CROWDING * per_user / days * _LONGEST_PAUSE_DAYS)
    )
    if (visits - 1).sum() >= 0.95 * expected - 3 * math.sqrt(expected):
        return None
    why = "a visit ends with a pause of 30 minutes"
    findings.fit("sessions.requests", min(per_user.sum() / visits.sum(), 1_000), why)
    gap_days = np.median(ordered.filter("goes_on")["pause"].to_numpy())
    findings.fit(
        "sessions.gap_seconds", max(gap_days * _SECONDS_PER_DAY, 1), "the median in a visit"
    )
    return visits


def _fit_activity(visits: Array, per_day: float | None, findings: Findings) -> None:
    """Fit the users' number and inequality to each one's visits, which total `per_day` a day.

    The visits are Poisson counts with lognormal rates, and users with no visit are unseen.
    """
    counts, users = np.unique(visits, return_counts=True)
    if users[counts > 1].sum() < _ENOUGH_RETURNING_USERS:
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

    bounds = [(-10.0, math.log(counts[-1]) + 1), (_NARROWEST_SPREAD, _WIDEST_SPREAD)]
    start = [np.log(visits).mean(), 1.0]
    best = minimize(loss, start, method="Nelder-Mead", bounds=bounds, tol=1e-7).x
    # Users may all be alike. On any other bound, the counts are not of this form.
    if best[0] < bounds[0][0] + 0.01 or best[1] > _WIDEST_SPREAD - 0.01:
        why = "users are more unequal than the simulator's can be; look for bots"
        findings.assume("users.activity_spread", _TYPICAL_SPREAD, why, [_WIDEST_SPREAD])
        return
    spread = best[1] if best[1] > _NARROWEST_SPREAD + 0.001 else 0
    findings.fit("users.activity_spread", spread, f"visits of {len(visits):,} users")
    unseen = float(poisson[0] @ density(best))
    if unseen > 0.5:
        findings.warnings.append(
            f"Most users come once or never in a log this short: the fit infers {unseen:.0%} of "
            "the audience unseen. Trust the visits a day more than the number of users."
        )
    if per_day:
        audience = round(len(visits) / (1 - unseen))
        findings.fit("users.initial", audience, f"{len(visits):,} seen, and those who stayed away")
        findings.fit("users.visits_per_day", per_day / audience, f"{per_day:,.0f} visits a day")

    steps = np.unique(np.geomspace(1, min(counts[-1], np.quantile(visits, 0.999)), 16).round())
    more = 1 - np.cumsum(_poisson(np.arange(min(steps[-1], 2_000)), log_rates) @ density(best))
    steps = steps[steps <= len(more)]
    real = np.array([(visits >= step).mean() for step in steps])
    fitted = more[steps.astype(np.int64) - 1] / (1 - unseen)
    labels = "User activity", "At least this many visits", "Share of users (%)"
    findings.panels.append(Panel(*labels, steps, 100 * real, 100 * fitted, logarithmic=True))


def _poisson(counts: Array, log_rates: Floats) -> Floats:
    """Return Poisson probabilities, shaped (counts, rates)."""
    logs = np.outer(counts, log_rates) - np.exp(log_rates) - gammaln(counts + 1)[:, None]
    return np.asarray(np.exp(logs))


def _fit_rhythm(requests: pl.DataFrame, period: Period | None, findings: Findings) -> None:
    """Fit a cosine to the requests' times of day, over the log's whole days."""
    has_clock = period is not None and period.has_clock
    lack = "too little traffic over whole days" if has_clock else "no times of day"
    findings.assume("users.daily_rhythm", 0, f"the log has {lack}", [_OTHER_RHYTHM])
    findings.assume("users.peak_hour", None, f"the log has {lack}")
    if not (period and has_clock and (whole_days := math.floor(period.days + 0.01))):
        return
    requests = requests.filter(pl.col("time") < period.start + whole_days)
    fractions, weights = requests["time"].to_numpy() % 1, requests["requests"].to_numpy()
    if len(requests) < _ENOUGH_FOR_RHYTHM:
        return
    wave = complex(2 * np.average(np.exp(2j * np.pi * fractions), weights=weights))
    margin = 1.96 * math.sqrt(2 * (weights @ weights)) / weights.sum()
    rhythm, peak = min(abs(wave), 1), math.atan2(wave.imag, wave.real) / (2 * math.pi) % 1 * 24
    if rhythm < 1.25 * margin:
        rhythm = 0
        findings.fit("users.daily_rhythm", 0, "no daily rhythm shows", (0, abs(wave) + margin))
        findings.assume("users.peak_hour", None, "there is no peak")
    else:
        interval = (rhythm - margin, min(rhythm + margin, 1))
        findings.fit("users.daily_rhythm", rhythm, "requests by time of day", interval)
        if abs(wave) - margin > 1:
            findings.fit("users.daily_rhythm", 1, "the simulator's most; the log's peak is sharper")
        findings.fit("users.peak_hour", peak, "on the log's clock; in UTC if it gives zones")
    hours = np.arange(24) + 0.5
    real = np.histogram(fractions, 24, (0, 1), weights=weights)[0] * 24 / weights.sum()
    fitted = 1 + rhythm * np.cos(2 * np.pi * (hours - peak) / 24)
    labels = "Daily rhythm", "Hour of the day", "Relative traffic"
    findings.panels.append(Panel(*labels, hours, real, fitted))
