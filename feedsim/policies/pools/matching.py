"""Which requests are the keenest on each niche, so that a pool can save its items for them."""

import numpy as np

from feedsim.arrays import Floats

BARS = 8
"""The audience of a niche is divided into so many bands, from the keenest down."""
_SAMPLE = 1_000


class KeenestRequests:
    """Keeps a sample of recent requests' tastes, to tell how a new request's compare."""

    def __init__(self, niches: int) -> None:
        self._sample: Floats = np.empty((0, niches))
        self._keenest_first: Floats = np.ones((1, niches))  # Until then, the average is the bar.
        self._fresh: list[Floats] = []
        self._fresh_count = 0

    def add(self, taste: Floats) -> None:
        self._fresh.append(taste)
        self._fresh_count += len(taste)

    def bars(self, share: float) -> Floats:
        """Return falling tastes for each niche. That share of the requests reach the last."""
        # Sorting the sample again for only a few new requests would slow frequent refreshes.
        if self._fresh_count > len(self._sample) / 4:
            fresh = np.vstack(self._fresh)[:: -(-self._fresh_count // _SAMPLE)]
            self._sample = np.vstack([self._sample, fresh])[-_SAMPLE:]
            self._keenest_first = np.sort(self._sample, axis=0)[::-1]
            self._fresh, self._fresh_count = [], 0
        shares = share * np.arange(1, BARS + 1) / BARS
        bars = self._keenest_first[(shares * (len(self._keenest_first) - 1)).astype(np.int64)]
        bars[shares >= 1] = 0
        return np.ascontiguousarray(bars.T)
