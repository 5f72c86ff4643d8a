"""Numbers as people read them. A `unit` is a metric's: "share" is shown in per cent."""

import math

from feedsim.statistics import Interval, relative

MISSING = "–"
_SUFFIXES = {"share": "%", "days": " d", "hours": " h", "minutes": " min", "bits": " bits"}


def number(value: float | None, unit: str = "count") -> str:
    """Format a value with three significant digits and every whole one: 12,345 or 4.56%."""
    if value is None:
        return MISSING
    value = _scaled(value, unit)
    decimals = 0 if math.isclose(value, round(value)) else _decimals(value)
    if decimals and unit == "share" and abs(value) < 1:
        decimals -= 1
    return _digits(value, decimals) + _SUFFIXES.get(unit, "")


def with_interval(interval: Interval, unit: str = "count") -> str:
    """Format a level as 4.56% [4.41, 4.71]. A share's interval is cut at 0 and 100%."""
    low, high = interval["low"], interval["high"]
    if low is not None and high is not None and unit == "share":
        interval = Interval(mean=interval["mean"], low=max(low, 0), high=min(high, 1))
    return _bracketed(interval, unit, _SUFFIXES.get(unit, ""), sign="")


def difference(interval: Interval, unit: str = "count") -> str:
    """Format a difference as +1.20 pt [+0.85, +1.55]. Shares differ by percentage points."""
    return _bracketed(interval, unit, " pt" if unit == "share" else _SUFFIXES.get(unit, ""), "+")


def plus_minus(interval: Interval, unit: str = "count") -> str:
    """Format a difference with a symmetric interval briefly, as +1.20 ±0.35."""
    if (mean := interval["mean"]) is None:
        return MISSING
    reach = None if interval["high"] is None else _scaled(interval["high"] - mean, unit)
    mean = _scaled(mean, unit)
    decimals = _decimals(max(abs(mean), reach or 0))
    return _digits(mean, decimals, "+") + ("" if reach is None else f" ±{_digits(reach, decimals)}")


def change(gap: Interval, unit: str, base: float | None) -> str:
    """Format a difference briefly: in points for a share, and otherwise in per cent of `base`."""
    if gap["mean"] is None:
        return MISSING
    if unit == "share":
        return f"{plus_minus(gap, unit)} pt"
    if not base:
        return plus_minus(gap, unit)
    size, _, reach = plus_minus(relative(gap, abs(base)), "share").partition(" ")
    return f"{size}% {reach}".strip()


def per_cent(change: Interval) -> str:
    """Format a relative change as +4.5% [+2.0, +7.0]."""
    return _bracketed(change, "share", "%", "+")


def duration(seconds: float) -> str:
    """Format a time roughly, as 40 seconds or 3 hours."""
    units = ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), units[-1])
    count = max(round(float(f"{seconds / size:.2g}")), 1)
    return f"{count:,} {name}" if count == 1 else f"{count:,} {name}s"


def compact(value: float) -> str:
    """Format a value for an axis, as 2,500, 25k or 2.5M."""
    for size, letter, least in (1e9, "B", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4):
        if abs(value) >= least:
            return f"{value / size:,g}{letter}"
    return f"{round(value, 12) + 0:,g}"


def _bracketed(interval: Interval, unit: str, suffix: str, sign: str) -> str:
    if (mean := interval["mean"]) is None:
        return MISSING
    ends = [_scaled(end, unit) for end in (interval["low"], interval["high"]) if end is not None]
    mean = _scaled(mean, unit)
    decimals = _decimals(max(abs(value) for value in (mean, *ends)))
    bounds = ", ".join(_digits(end, decimals, sign) for end in ends)
    return _digits(mean, decimals, sign) + suffix + (f" [{bounds}]" if bounds else "")


def _scaled(value: float, unit: str) -> float:
    return 100 * value if unit == "share" else value


def _decimals(value: float) -> int:
    """Return how many decimals give three significant digits, up to at most four decimals."""
    return min(max(2 - math.floor(math.log10(abs(value))), 0), 4) if value else 0


def _digits(value: float, decimals: int, sign: str = "") -> str:
    return f"{value:{sign}z,.{decimals}f}" if value else "0"
