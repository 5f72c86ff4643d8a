"""Intervals over seeds, and offline estimates from a log."""

from feedsim.statistics import (
    NO_INTERVAL,
    Interval,
    PerSeed,
    differences,
    estimate,
    interval,
    series,
    signs_of,
)
from feedsim.studies.offline.estimators import (
    CONCLUSIVE_ERRORS,
    OfflineEstimates,
    RateEstimate,
    Reach,
    offline_estimates,
    target_reach,
)
