"""The constants of the float64 error analysis in docs/certificate.md."""

UNIT = 2.0**-53

# Inputs are refused outside this range of scales, so that no square of an entry of A overflows or vanishes.
LARGEST, SMALLEST = 1e50, 1e-50

# Far above what underflow can lose in any sum or square root, and far below the scale of any input.
TINY = 2.0**-450

# Multiples of each allowance. A solve's sums and a checker's may each be off by one, in opposite directions.
CHECKING, SOLVING = 1, 3


def gamma(n: float) -> float:
    """At least n u / (1 - n u): the relative error of n roundings, in any order. Needs n < 2^45."""
    return 1.01 * n * UNIT
