"""Items' counts as they stood when a request was served.

By the time feedback arrives, the platform's counts include it. A network that was trained on those
would read each label off its own inputs.
"""

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Feedback
from feedsim.neural.features import by_place, distinct


def counts_of(items: Items) -> Floats:
    """Trials when new, clicks and finishes, in a row for each item."""
    return np.column_stack([items.as_new().trials, items.clicks, items.finishes])


class CountHistory:
    """Keeps what the latest refreshes added to the counts, to take it off again."""

    def __init__(self) -> None:
        self._item = np.empty(0, np.int64)
        self._counted_day = np.empty(0)
        self._added = np.empty((0, 3))

    def rewind(self, feedback: Feedback, items: Items) -> Floats:
        """Each impression's item's counts when it was served. It must see all feedback, in turn."""
        served_day = feedback.requests.time_days[feedback.request]
        kept = items.kept_since(served_day)[:, None]
        added = kept * np.column_stack([items.trials_of(feedback), feedback.click, feedback.finish])
        if len(self._item):
            self._added *= items.kept_since(self._counted_day[-1])
        self._item = np.append(self._item, feedback.item)
        self._counted_day = np.append(self._counted_day, np.full(len(added), items.now_days))
        self._added = np.vstack([self._added, added])

        since = self._added_since(feedback.item, served_day)
        # Feedback comes in the order of serving, so no later call looks further back than this.
        needed = self._counted_day > served_day.max()
        self._item, self._counted_day = self._item[needed], self._counted_day[needed]
        self._added = self._added[needed]
        before = np.maximum(counts_of(items.with_ids(feedback.item)) - since, 0)
        # Undoing a deeper fade would blow rounding errors up into counts.
        return np.asarray(before / np.maximum(kept, 1e-6))

    def _added_since(self, item: Ints, day: Floats) -> Floats:
        # The entries are in time order. Sorted by item too, a query is one run of them.
        size, (ids, places) = len(self._item), distinct(np.append(self._item, item))
        order = by_place(places[:size], len(ids))
        totals = np.vstack([np.zeros(3), self._added.take(order, axis=0).cumsum(axis=0)])
        counts, asked = np.bincount(places[:size], minlength=len(ids)), places[size:]
        stop = counts.cumsum()[asked]
        start = stop - counts[asked]
        # Most runs are wanted whole, since they were all counted after the request.
        earlier = self._counted_day.searchsorted(day, side="right")
        if (cut := np.flatnonzero(earlier)).size:
            keys = places[order] * size + order
            start[cut] = keys.searchsorted(asked[cut] * size + earlier[cut])
        return np.asarray(totals.take(stop, axis=0) - totals.take(start, axis=0))
