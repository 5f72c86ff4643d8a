"""Array types, keyed random numbers, and the pieces from which kernels are built."""

from feedsim.arrays import (
    EMPTY,
    Array,
    Batch,
    Bools,
    Floats,
    GrowingColumns,
    Index,
    Ints,
    Keys,
    read_only,
)
from feedsim.kernels.barred import Barred, empty_marks, mark
from feedsim.kernels.compiler import KernelCache, kernel
from feedsim.kernels.counts import CLICKS, TRIALS
from feedsim.kernels.draws import unit
from feedsim.kernels.ridge import pairs
from feedsim.kernels.tally import CLICKED, RANKED, SHOWN
from feedsim.kernels.top_k import Ranking, pad, push, room_for
from feedsim.randomness import KeyedRng
