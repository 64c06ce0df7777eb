"""What a feature is worth to a support. The formulas hold for any number of supports at once.

Throughout, V holds r Ritz vectors of A on the support, `values` (... x r) their decreasing values, and
`product` (... x r x m) is (AV)' on m features.
"""

import numpy as np

from certpca.arrays import Floats

# Keeps a divisor positive. Inputs are scaled far above it, and its square is still a normal number.
FLOOR = 1e-140


def _root(u: Floats, p: Floats) -> Floats:
    """The positive root of x^2 - u x - p."""
    return np.maximum(0.5 * (u + np.sqrt(u * u + 4 * p)), FLOOR)


def gains(values: Floats, product: Floats, diagonal: Floats) -> Floats:
    """The rise in value when feature j joins, with the best r directions in the span of V and e_j.

    A on that span is an arrowhead matrix, and the rise is A_jj less its smallest eigenvalue. That is
    values[r - 1] - x, where x = values[r - 1] - A_jj + sum_l product_lj^2 / (values_l - values[r - 1] + x).
    Each step solves this with the sum replaced by the q + p / x of equal value and slope. That is exact
    for r = 1, and otherwise three steps come close enough to rank features.
    """
    last = values[..., -1:]
    squares, slack = product * product, last - diagonal
    x = _root(slack, squares.sum(axis=-2))
    above = (values - last)[..., None]
    for _ in range(0 if values.shape[-1] == 1 else 3):
        inverse = 1 / (above + x[..., None, :])
        terms, share = squares * inverse, above * inverse
        q = (terms * share).sum(axis=-2)
        x = _root(slack + q, x * np.maximum(terms.sum(axis=-2) - q, 0))
    return x - slack


def power_scores(values: Floats, product: Floats) -> Floats:
    """What TPM truncates by: the variance of each feature that the r components explain.

    For A = GG' the components span U = G'V / sqrt(values), and feature i scores |U'g_i|^2. No support
    has a value below the sum of its scores, so keeping the k largest never lowers the value. An
    indefinite A must come shifted, so that no value is negative.
    """
    divisors = values + 1e-12 * values[..., :1] + FLOOR
    return (product * product / divisors[..., None]).sum(axis=-2)


def column_scores(columns: Floats, variances: Floats, scale: float) -> Floats:
    """A_ij^2 / A_jj for rows A[j] of `columns`: the power scores of the support {j}.

    In an indefinite matrix A_jj can be far too small. It is raised to the least that a semidefinite
    matrix with entries up to `scale` could have.
    """
    squares = columns * columns
    squares /= np.maximum(variances, squares.max(axis=-1) / (scale + FLOOR) + FLOOR)[..., None]
    return squares
