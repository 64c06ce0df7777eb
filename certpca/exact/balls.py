"""Arrays of Arb's balls. Each ball holds the exact result of the formula that made it.

A comparison of balls is true only if it holds for all their points, so `not x > y` does not give x <= y, and
NumPy's own maximum and sort are wrong on them. A power or a root of a ball around 0 is NaN.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

Balls = NDArray[Any]

ZERO: Any = arb(0)


def _entrywise(function: Callable[..., arb], arguments: int = 1) -> Any:
    return np.frompyfunc(function, arguments, 1)


balls = _entrywise(arb)  # exact, from floats
maximum, minimum = _entrywise(arb.max, 2), _entrywise(arb.min, 2)
root = _entrywise(lambda x: x.nonnegative_part().sqrt())  # of numbers known to be at least 0
_lower, _upper, _union = _entrywise(arb.lower), _entrywise(arb.upper), _entrywise(arb.union, 2)


class Undecided(Exception):
    """The balls are too wide to say whether what the message states is so."""


def at_most(x: arb, y: arb, question: str) -> bool:
    if x <= y or x > y:
        return x <= y
    raise Undecided(question)


def rounded_down(x: arb) -> float:
    """A float64 that is at most every point of the ball."""
    near = float(x.lower())
    return near if near <= x.lower() else math.nextafter(near, -math.inf)


def rounded_up(x: arb) -> float:
    return 0.0 - rounded_down(-x)


def parts(count: int, size: int) -> Iterator[NDArray[np.intp]]:
    """0, ..., count - 1 in runs of this size."""
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def total(x: Balls) -> Any:
    """The sums along the last axis."""
    return x.sum(axis=-1, initial=ZERO)


def descending(x: Balls) -> Balls:
    """Balls around the largest, the second largest, ... of the true numbers, along the last axis."""
    return _union(np.sort(_lower(x)), np.sort(_upper(x)))[..., ::-1]


def to_matrix(X: Balls) -> arb_mat:
    """From balls or floats."""
    return arb_mat(X.shape[0], X.shape[1], X.ravel().tolist())


def to_array(X: arb_mat) -> Balls:
    return np.fromiter(X.entries(), object).reshape(X.nrows(), X.ncols())


def inner(X: Balls, Y: Balls) -> Balls:
    """XY', for balls or floats."""
    return to_array(to_matrix(X) * to_matrix(Y.T))


def is_semidefinite(H: Balls, name: str) -> bool:
    """For the symmetric matrix in these balls. A singular one is `Undecided`, unless only by rows of zeros.

    Whatever Q is, H is definite if Q'HQ has a strictly dominant positive diagonal, and is not semidefinite
    if that has a negative entry. Floats only propose Q, as the eigenvectors. Each round gains their digits.
    """
    used = ~(H == ZERO).all(axis=1)
    H = H[np.ix_(used, used)]
    for _ in range(ctx.prec // 32):
        diagonal = H.diagonal()
        if (diagonal < ZERO).any():
            return False
        if (2 * diagonal > total(abs(H))).all():
            return True
        scale = np.array([abs(x.mid()).rsqrt().mid() if x > 0 else arb(1) for x in diagonal], object)
        H = H * scale * scale[:, None]
        Q = to_matrix(np.linalg.eigh(H.astype(float).clip(-2, 2))[1])
        H = to_array(Q.transpose() * to_matrix(H) * Q)
    raise Undecided(f"{name} is semidefinite")
