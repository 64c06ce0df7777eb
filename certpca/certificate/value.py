"""A proven lower bound on the optimum, from any nearly orthonormal loadings."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.certificate.multipliers import Rejected
from certpca.instance import Problem
from certpca.instance.rounding import gamma


def proven_value(problem: Problem, support: Indices, V: Floats, margin: float = 2) -> float:
    """At most the variance in the span of V, which is placed on `support`. Raises `Rejected` if infeasible.

    With G = V'V and H = V'AV, that variance is Tr(G^-1 H) >= Tr H - |G^-1 - I| |H| in Frobenius norms.
    """
    instance, k, r = problem.instance, problem.k, problem.r
    chosen = set(support.tolist())
    if support.shape != (k,) or len(chosen) != k or not 0 <= min(chosen) <= max(chosen) < instance.d:
        raise Rejected(f"The support is not {k} distinct features of the input.")
    if not chosen.issuperset(problem.include) or not chosen.isdisjoint(problem.exclude):
        raise Rejected("The support does not respect the included and excluded features.")
    if V.shape != (k, r) or not np.abs(V).max() <= 2:
        raise Rejected(f"The loadings are not {k} rows of {r} numbers of size at most 1.")
    skew = float(np.linalg.norm(V.T @ V - np.eye(r))) + r * gamma(k + 2)
    if skew > 1e-3:
        raise Rejected("The loadings are not orthonormal.")
    trace = np.einsum("ij,ij->j", V, instance.block(support, support) @ V).sum()
    relative = 1.01 * (r * (instance.relative_error + gamma(2 * k + r + 4)) + skew)
    return float(trace - margin * relative * instance.magnitude[support].sum())
