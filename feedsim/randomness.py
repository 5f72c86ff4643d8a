"""Keyed random numbers: a pure function of (seed, purpose, entity, counter).

No draw has a position in a shared stream, so what one policy does to its world cannot shift the
draws of anything else in it.
"""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from feedsim.arrays import Floats, Ints, Keys
from feedsim.kernels import draws


@dataclass(frozen=True)
class KeyedRng:
    """All the randomness of one seed. The same purpose, id and counter give the same draw."""

    seed: int
    owner: str = ""
    """A prefix that keeps a plug-in's purposes apart from all others."""

    def keys(self, purpose: str, entities: Ints | Keys, counter: int = 0) -> Keys:
        """Return a 64-bit key for each id, from which kernels can draw."""
        root = np.array([self._root(purpose, counter)], np.uint64)
        return draws.children(root, entities.astype(np.int64))

    def uniform(self, purpose: str, entities: Ints | Keys, counter: int = 0) -> Floats:
        """Return a number between 0 and 1 for each id. The ids may have any shape."""
        if (ids := np.asarray(entities)).dtype.kind not in "iu":
            raise TypeError(
                f"draws are keyed by whole numbers, such as ids, and not by {ids.dtype}"
            )
        return uniforms(self.keys(purpose, ids.ravel(), counter)).reshape(ids.shape)

    def normal(self, purpose: str, entities: Ints | Keys, counter: int = 0) -> Floats:
        """Return a standard normal for each id."""
        return np.asarray(ndtri(self.uniform(purpose, entities, counter)))

    def normals(self, purpose: str, entities: Ints, width: int) -> Floats:
        """Return standard normals, shaped (ids, width)."""
        return np.asarray(ndtri(uniforms(self.keys(purpose, entities), width=width)))

    def integers(self, purpose: str, entities: Ints, below: int) -> Ints:
        """Return a whole number from 0 to `below` - 1 for each id."""
        return (self.uniform(purpose, entities) * below).astype(np.int64)

    def permutation(self, purpose: str, count: int) -> Ints:
        return self.uniform(purpose, np.arange(count)).argsort(kind="stable")

    def generator(self, purpose: str) -> np.random.Generator:
        """Return an ordinary stream. Its draws depend on their order, so do not share it."""
        return np.random.default_rng(self._root(purpose, 0))

    def _root(self, purpose: str, counter: int) -> int:
        label = f"{self.seed}/{self.owner}{purpose}/{counter}".encode()
        return int.from_bytes(hashlib.blake2b(label, digest_size=8).digest())


def uniforms(keys: Keys, purpose: int = 0, width: int = 1) -> Floats:
    """Return numbers between 0 and 1, shaped (keys, width)."""
    return draws.uniforms_at(keys, purpose, np.arange(width)[None])


def rekey(keys: Keys, purpose: int) -> Keys:
    """Return keys that are independent of the given ones, and of those made for other purposes."""
    return keys ^ rekeying(purpose)


def rekeying(purpose: int) -> np.uint64:
    """Return the mask with which `rekey` flips a key's bits, for kernels that do so themselves."""
    return np.uint64((purpose + 1) * 0xD1B54A32D192ED03 % 2**64)


def correlated(normal: Floats, noise: Floats, correlation: float) -> Floats:
    """Mix two independent standard normals into one that has this correlation with `normal`."""
    return correlation * normal + math.sqrt(1 - correlation**2) * noise
