"""Items that a user may not be shown, by any stage of a policy."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from feedsim.arrays import Bools
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.policies.part import Part


class Eligibility(Part):
    """Subclass it, and write `allowed`."""

    personal: ClassVar[bool] = True
    """Whether it reads `requests.context`. Saying False makes a run faster."""

    def allowed(self, requests: Requests, items: Items) -> ArrayLike:
        """Booleans with a row for each request and a column for each item."""
        raise PluginError(f"{type(self).__name__} has no allowed(self, requests, items) method.")

    def checked(self, requests: Requests, items: Items) -> Bools:
        allowed, shape = np.asarray(self.allowed(requests, items)), (len(requests), len(items))
        if allowed.dtype != bool or allowed.shape not in (shape, shape[1:]):
            raise PluginError(
                f"{type(self).__name__}.allowed returned {allowed.dtype} of shape {allowed.shape}. "
                f"It must be booleans of shape {shape}, or {shape[1:]} for all requests alike."
            )
        return np.broadcast_to(allowed, shape)
