"""From the sums of squares of centred columns to the scale of A, for every way of holding data."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.rounding import SMALLEST, TINY, gamma
from certpca.errors import InputError

LONGEST_SUM = 8192  # samples in a chunk, at most


def stated_error(n: int) -> float:
    """The same however the data is held, so that a certificate made from one form holds for the others."""
    return gamma(10 * min(n, LONGEST_SUM + n.bit_length()) + 48)


def is_constant(spread: Floats, first: Floats, standardize: bool) -> np.ndarray:
    """From each column's largest distance to its first entry. Standardising ignores the last bits."""
    return spread * 2.0**50 <= np.abs(first) if standardize else spread == 0


def scales(squares: Floats, exponent: Indices, n: int, standardize: bool) -> tuple[Floats, Floats]:
    """For centred columns, times 2^-exponent, with these sums of squares: the factors that make their Gram
    matrix A, and the deviations that the columns are thereby divided by."""
    varies, deviation = squares > 0, np.ones(len(squares))
    if not standardize:
        if varies.any() and np.ldexp(squares, 2 * exponent).max() < (n - 1) * SMALLEST**2:
            raise InputError(f"Every variance is below {SMALLEST**2:g}. Rescale the input.")
        return np.ldexp(varies / np.sqrt(n - 1), exponent), deviation
    least = np.finfo(np.float64).smallest_subnormal
    deviation[varies] = np.maximum(np.ldexp(np.sqrt(squares / (n - 1)), exponent), least)[varies]
    return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=varies), deviation


def magnitudes(diagonal: Floats, varies: np.ndarray, error: float) -> Floats:
    """Half of `error` holds for entries that are not standardised, and the others' diagonal is 1."""
    return diagonal * (1 + error + gamma(48)) + TINY * varies
