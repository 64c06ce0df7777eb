"""The numbers that a search proposes. Any finite ones give a valid bound.

Rows follow a node's features. Arrays are in multiples of `unit` (L and M: of its root), so that float32
holds them at any scale; t and sigma are in the units of A.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats

MAX_ORDER = 4096  # of an explicit step, and columns of any factor


class Rejected(ValueError):
    """A step, or a whole certificate, proves nothing. The message says why."""


@dataclass(frozen=True, eq=False)
class Explicit:
    """Y = LL', Z = MM' and B = |R + W|, for the antisymmetric W whose entries above the diagonal are `W`."""

    t: float
    unit: float
    L: Floats
    M: Floats
    W: Floats

    @staticmethod
    def of(Y: Floats, Z: Floats, W: Floats, t: float, exact: bool = False) -> Explicit:
        """From the positive parts of Y and Z, with B = |R + W - W'|; in float64 if `exact`, else float32."""
        unit = float(max(np.abs(Y).max(), np.abs(Z).max(), np.abs(W).max())) or 1.0
        arrays = _positive_factor(Y / unit), _positive_factor(Z / unit), upper_entries(W - W.T) / unit
        dtype: type[np.floating] = np.float64 if exact else np.float32
        return Explicit(float(t), unit, *(array.astype(dtype) for array in arrays))


@dataclass(frozen=True, eq=False)
class Implicit:
    """Y = LL' + D(A + sigma I)D and Z = MM', with B given by a threshold tau and a weight w for each row."""

    t: float
    unit: float
    sigma: float
    L: Floats
    M: Floats
    D: Floats
    tau: Floats
    w: Floats

    @staticmethod
    def diagonal(n: int, sigma: float = 0.0) -> Implicit:
        """Y = A + sigma I on n features: the k largest diagonal entries, plus (k - r) sigma."""
        none, ones = np.empty((n, 0), np.float32), np.ones(n, np.float32)
        return Implicit(-sigma, 1.0, sigma, none, none, ones, 0 * ones, ones)


Multipliers = Explicit | Implicit


def above_diagonal(n: int) -> np.ndarray:
    """The mask of the entries that `Explicit.W` lists, row by row."""
    return ~np.tri(n, dtype=bool)


def upper_entries(W: Floats) -> Floats:
    return W[above_diagonal(len(W))]


def _positive_factor(S: Floats) -> Floats:
    values, vectors = np.linalg.eigh((S + S.T) / 2)
    return vectors[:, values > 0] * np.sqrt(values[values > 0])


def check(multipliers: Multipliers, n: int) -> None:
    """Raise `Rejected` unless the multipliers fit n features and lie in their domains."""
    shapes = {"t": (), "unit": (), "sigma": (), "W": (n * (n - 1) // 2,), "D": (n,), "tau": (n,), "w": (n,)}
    for name, numbers in vars(multipliers).items():
        shape = np.shape(numbers)
        if shape != shapes.get(name, (n, shape[-1] if shape else 0)):
            raise Rejected(f"The multiplier {name} has shape {shape} at a node of {n} features.")
        if shape[1:] > (MAX_ORDER,):
            raise Rejected(f"The multiplier {name} has more columns than the limit of {MAX_ORDER}.")
        limit = 1e30 if shape else 1e120
        if not -limit <= float(np.min(numbers, initial=0)) <= float(np.max(numbers, initial=0)) <= limit:
            raise Rejected(f"The multiplier {name} is not finite, or is too large.")
    if isinstance(multipliers, Explicit) and n > MAX_ORDER:
        raise Rejected(f"Explicit multipliers are limited to {MAX_ORDER} features, not {n}.")
    if multipliers.unit <= 0:
        raise Rejected("The multipliers' unit is not positive.")
    if isinstance(multipliers, Implicit):
        D, tau, w = multipliers.D, multipliers.tau, multipliers.w
        if multipliers.sigma < 0 or D.min() < 0 or D.max() > 1 or tau.min() < 0 or w.min() <= 0:
            raise Rejected("The multipliers need sigma >= 0, 0 <= D <= 1, tau >= 0 and w > 0.")
