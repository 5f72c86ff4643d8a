"""Rankers that are neural networks, trained inside a run on its own log. Needs the neural extra.

Only modules of this package may import JAX, so that the variables below are always set first.
"""

import os

# JAX reads these as it starts. With one thread in each process, workers do not fight over the
# cores, and sums are rounded alike however many there are.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("PJRT_NPROC", "1")
