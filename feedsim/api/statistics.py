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
    unbeaten,
)
from feedsim.studies.offline.click_model import cross_fit
from feedsim.studies.offline.estimators import (
    CONCLUSIVE_ERRORS,
    OfflineEstimates,
    Predictions,
    RateEstimate,
    Reach,
    offline_estimates,
    target_reach,
)
