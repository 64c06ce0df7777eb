"""Varimax: the basis of the components' span in which each loading is nearest to either 0 or large."""

from typing import Literal, get_args

import numpy as np

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError

Rotation = Literal["varimax"]
ROTATIONS = get_args(Rotation)

_STARTS = 8  # from r = 3 there are local maxima
_CHEAP = 200_000  # k r^2, the work of a sweep, up to which all starts are tried
_SWEEPS = 2000
_SETTLED = 1e-18  # a sweep's gain in the sum of fourth powers, at which the angles are good to about 1e-9
_FLAT = 1e-14  # a pair whose sum varies by less has no best angle, and stays
_TIE = 1e-9  # of starts that end this close, the first is taken


def check_rotation(rotate: object, separate: bool) -> None:
    if rotate is None:
        return
    if not isinstance(rotate, str) or rotate not in ROTATIONS:
        raise InputError(f"There is no rotation {rotate!r}. Use {' or '.join(ROTATIONS)}.")
    if separate:
        raise InputError(
            "Components with their own nonzeros cannot be rotated, since that would mix their features. "
            "Leave out --rotate, or give --k for features that they share."
        )


def varimax(V: Floats, budget: Budget) -> tuple[Floats, bool]:
    """The orthogonal T that maximises the sum of (VT)^4 for orthonormal V, and whether the climb converged.

    Every column has length 1, so that sum is the raw varimax criterion, up to constants. Kaiser's
    normalisation would give a feature that hardly counts as much say as the heaviest.
    """
    from scipy.linalg import qr

    k, r = V.shape
    # Pivoting points each axis at one feature. That already separates disjoint groups, in whatever basis.
    starts = [qr(V.T, mode="economic", pivoting=True)[0]]
    if r > 2 and k * r * r <= _CHEAP:
        starts += list(np.linalg.qr(np.random.default_rng(0).standard_normal((_STARTS - 1, r, r)))[0])
    W = np.array(starts).mT @ V.T  # for each start, a component in each row
    gains = np.full(len(W), np.inf)
    for _ in range(_SWEEPS):
        if budget.expired or not (moving := gains > _SETTLED).any():
            break
        W[moving], gains[moving] = _sweep(W[moving], budget)
    sums = np.square(W * W).sum(axis=(1, 2))
    best = np.argmax(sums >= (1 - _TIE) * sums.max())
    return V.T @ W[best].T, bool(gains[best] <= _SETTLED)


def _sweep(W: Floats, budget: Budget) -> tuple[Floats, Floats]:
    """Turn each pair of components by its best angle, half of them at a time. Also gives each start's gain.

    For z = x + iy, x^4 + y^4 = (3 |z|^4 + Re z^4) / 4, so the best angle is a quarter of that of sum z^4.
    That is the pair's maximum even from a stationary point, where a gradient method would stay.
    """
    r = W.shape[1]
    seats, gains = np.arange(r + r % 2), np.zeros(len(W))  # of a round robin; seat r sits out
    for _ in range(len(seats) - 1):
        if budget.expired:
            return W, gains + np.inf
        pairs = np.stack([seats, seats[::-1]])[:, : len(seats) // 2]
        x, y = pairs[:, (pairs < r).all(axis=0)]
        z = W[:, x] + 1j * W[:, y]
        total = np.square(z * z).sum(axis=2)
        angle = np.angle(total) * (np.abs(total) > _FLAT)
        z *= np.exp(-0.25j * angle)[..., None]
        W[:, x], W[:, y] = z.real, z.imag
        gains += (np.abs(total) * np.sin(angle / 2) ** 2).sum(axis=1) / 2
        seats[1:] = np.roll(seats[1:], 1)
    return W, gains
