"""Whether the kernels have yet to be compiled."""

from feedsim.kernels.compiler import is_compiled
from feedsim.kernels.tally import count_shown


def is_first_run() -> bool:
    return not is_compiled(count_shown)  # Every run needs that kernel.
