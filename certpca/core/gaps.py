"""What an interval around the optimum implies."""

import math

from certpca.errors import InputError


def relative_gap(value: float, upper_bound: float | None) -> float | None:
    """(upper_bound - value) / |value|; 0 if they are equal; None with no bound, or if it is infinite."""
    if upper_bound is None:
        return None
    if upper_bound == value:
        return 0.0
    gap = (upper_bound - value) / abs(value) if value else math.inf
    return gap if math.isfinite(gap) else None


def most_lost(value: float, upper_bound: float) -> float:
    """At least upper_bound - value, and at least 0: an audited solution need not be an allowed one."""
    loss = upper_bound - value
    return max(0.0, math.nextafter(loss, math.inf) if math.fsum([upper_bound, -value, -loss]) > 0 else loss)


def population_guarantee(value: float, upper_bound: float, r: int, epsilon: float) -> tuple[float, float]:
    """Proposition 1.1 of Wang and Dey: what a solution for A achieves on the population covariance Sigma.

    Returns (ratio, slack) such that, whenever the spectral norm of A - Sigma is at most `epsilon`,

        Tr(V' Sigma V) >= ratio * (the optimum for Sigma) - slack,

    with ratio = 1 - Delta = value / upper_bound and slack = (2 - Delta) r epsilon.
    """
    if not 0 <= epsilon < math.inf:
        raise InputError(f"epsilon must be a number of at least 0, not {epsilon}.")
    if upper_bound is None or not 0 <= value <= upper_bound or r < 1:
        raise InputError("The guarantee needs r >= 1 and 0 <= value <= upper_bound.")
    ratio = value / upper_bound if upper_bound else 1.0
    return ratio, (1 + ratio) * r * epsilon
