"""The question asked of an instance."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certpca.arrays import Indices
from certpca.errors import InputError
from certpca.instance.base import Instance

Features = Iterable[int | str] | int | str

# A support's block is decomposed whole, which takes some seconds at this order.
MAX_K = 4000
MAX_LOADINGS = 1_000_000  # they are stored as text


@dataclass(frozen=True)
class Problem:
    """Maximise Tr(V'AV) over orthonormal d x r V on k rows, with all of `include` and none of `exclude`."""

    instance: Instance
    k: int
    r: int = 1
    include: tuple[int, ...] = ()
    exclude: tuple[int, ...] = ()

    @staticmethod
    def of(instance: Instance, k: int, r: int = 1, include: Features = (), exclude: Features = ()) -> Problem:
        """A checked problem, from features given by name or index."""
        if not isinstance(instance, Instance):
            raise InputError(
                f"Expected an Instance, not {type(instance).__name__}. Make one with certpca.load, "
                "Instance.from_matrix or Instance.from_data."
            )
        for name, number in ("k", k), ("r", r):
            if isinstance(number, bool) or not isinstance(number, int | np.integer):
                raise InputError(f"{name} must be a whole number, not {number!r}.")
        inside, outside = feature_indices(instance, include), feature_indices(instance, exclude)
        if both := set(inside) & set(outside):
            raise InputError(f"Feature {instance.feature_names[min(both)]!r} is both included and excluded.")
        available = instance.d - len(outside)
        if not 1 <= k <= available:
            which = "features not excluded" if outside else "features"
            raise InputError(f"k = {k} is out of range: use 1 to {available}, the number of {which}.")
        if k > MAX_K:
            raise InputError(f"k = {k} is past the limit of {MAX_K:,} chosen features.")
        if not 1 <= r <= k:
            raise InputError(f"r = {r} is out of range: use 1 to k = {k}, or a larger k.")
        if k * r > MAX_LOADINGS:
            raise InputError(f"k r = {k * r:,} is past the limit of {MAX_LOADINGS:,} loadings.")
        if len(inside) > k:
            raise InputError(f"{len(inside)} features are included, which is more than k = {k}.")
        return Problem(instance, int(k), int(r), inside, outside)

    @cached_property
    def forced(self) -> Indices:
        """The included features, sorted."""
        return np.array(self.include, dtype=np.intp)

    @cached_property
    def allowed(self) -> Indices:
        """The features that are not excluded, sorted."""
        return np.delete(np.arange(self.instance.d), np.array(self.exclude, dtype=np.intp))

    @cached_property
    def free(self) -> Indices:
        """The features that are neither included nor excluded, sorted."""
        return np.delete(np.arange(self.instance.d), np.array(self.include + self.exclude, dtype=np.intp))


def feature_indices(instance: Instance, features: Features) -> tuple[int, ...]:
    """The sorted, distinct indices of features given by name or index."""
    listed = features if isinstance(features, Iterable) and not isinstance(features, str) else [features]
    return tuple(sorted({instance.index_of(feature) for feature in listed}))
