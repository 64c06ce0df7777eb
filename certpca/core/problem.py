"""The question asked of an instance."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.core.instance import Instance, check_instance
from certpca.errors import InputError, is_whole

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
        """The problem with features given by name or index."""
        check_instance(instance)
        return Problem(instance, k, r, feature_indices(instance, include), feature_indices(instance, exclude))

    def __post_init__(self) -> None:
        for name, number in ("k", self.k), ("r", self.r):
            if not is_whole(number):
                raise InputError(f"{name} must be a whole number, not {number!r}.")
            object.__setattr__(self, name, int(number))
        instance, k, r, inside, outside = self.instance, self.k, self.r, self.include, self.exclude
        for listed in inside, outside:
            if list(listed) != sorted({index for index in listed if 0 <= index < instance.d}):
                raise InputError("Included and excluded features must be distinct indices, in order.")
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

    def within(self, budget: Budget) -> Self:
        """The same problem, on `instance.within(budget)`."""
        if (instance := self.instance.within(budget)) is self.instance:
            return self
        vars(view := copy(self)).update(instance=instance, _whole=self.whole)
        return view

    @property
    def whole(self) -> Self:
        """The problem without any budget."""
        return vars(self).get("_whole", self)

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
    return tuple(sorted({index for feature in listed for index in instance.indices_of(feature)}))
