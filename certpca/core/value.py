"""A proven lower bound on the optimum, and on the variance in the span of any loadings."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.instance import Instance
from certpca.core.problem import Problem
from certpca.core.rounding import SOLVING, gamma
from certpca.core.separate.problem import TOLERANCE, Separate
from certpca.errors import Rejected


def proven_value(problem: Problem, support: Indices, V: Floats, margin: float = SOLVING) -> float:
    """At most the variance in the span of V, which is placed on `support`. Raises `Rejected` if infeasible.

    With G = V'V and H = V'AV, that variance is Tr(G^-1 H) >= Tr H - |G^-1 - I| |H| in Frobenius norms.
    With a support for each component, V itself is the solution, and the result is also at most Tr H.
    """
    instance, r = problem.instance, problem.r
    k = max(len(support), 1) if isinstance(problem, Separate) else problem.k
    chosen = set(support.tolist())
    if support.shape != (k,) or len(chosen) != k or not 0 <= min(chosen) <= max(chosen) < instance.d:
        raise Rejected(f"The support is not {k} distinct features of the input.")
    if not chosen.issuperset(problem.include) or not chosen.isdisjoint(problem.exclude):
        raise Rejected("The support does not respect the included and excluded features.")
    if V.shape != (k, r) or not np.abs(V).max() <= 2:
        raise Rejected(f"The loadings are not {k} rows of {r} numbers of size at most 1.")
    if isinstance(problem, Separate):
        _check_separate(problem, support, V)
    skew = float(np.linalg.norm(V.T @ V - np.eye(r))) + r * gamma(k + 2)
    if skew > 1e-3:
        raise Rejected("The loadings are not orthonormal.")
    trace = np.einsum("ij,ij->j", V, instance.block(support, support) @ V).sum()
    relative = 1.01 * (r * (instance.relative_error + gamma(2 * k + r + 4)) + skew)
    return float(trace - margin * relative * instance.magnitude[support].sum())


def _check_separate(problem: Separate, support: Indices, V: Floats) -> None:
    """An included feature with no loading takes one of the places that the components leave."""
    spare = np.subtract(problem.nonzeros, np.count_nonzero(V, axis=0))
    idle = support[~V.any(axis=1)].tolist()
    if spare.min() < 0 or len(idle) > spare.sum() or not set(idle) <= set(problem.include):
        raise Rejected("The loadings do not fit the counts of nonzeros.")
    if not np.abs(V.T @ V - np.eye(problem.r)).max() + 2 * gamma(len(V) + 2) <= TOLERANCE:
        raise Rejected(f"The loadings are not orthonormal to {TOLERANCE:g}.")


def span_value(instance: Instance, support: Indices, V: Floats, margin: float = SOLVING) -> float:
    """At most the variance in the span of independent columns V, which need not be near orthonormal.

    For any invertible T, VT has the span of V. The computed product Q is within delta of it in the
    Frobenius norm, so if Q is nearly orthonormal the two projectors are within 2 delta.
    """
    if V.ndim != 2 or not 1 <= V.shape[1] <= len(V) == len(support) or not np.abs(V).max() <= 2:
        raise Rejected("The loadings are not a row for each feature, of numbers of size at most 1.")
    problem = Problem(instance, *V.shape)
    with np.errstate(all="ignore"):
        T = np.linalg.pinv(np.linalg.qr(V, mode="r"))
        delta = gamma(problem.r + 2) * float(np.linalg.norm(np.abs(V) @ np.abs(T)))
        if not delta <= 1e-3:
            raise Rejected("The loadings are not independent.")
    value = proven_value(problem, support, V @ T, margin)
    return value - margin * 2 * delta * float(instance.magnitude[support].sum())
