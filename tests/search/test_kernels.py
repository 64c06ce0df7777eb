import numba
import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks.root import root_case
from certpca.core.steps import Explicit, Implicit
from certpca.instance import Problem
from certpca.search import implicit
from certpca.search.kernels import cone
from certpca.search.splitting import Splitting, Start
from tests.families import draw


@numba.njit
def project(x, out, fixed, m, s, v, warm):
    return cone.project_row(x, out, fixed, m, s, v, warm[0], warm[1])[:2]


def dual_norm(x, v, fixed, m):
    return np.sqrt(v * v + (x[:fixed] ** 2).sum() + np.sort(x[fixed:] ** 2)[::-1][:m].sum())


def conjugate(y, point, fixed, m):
    return dual_norm(y[:-1], y[-1], fixed, m) ** 2 / 2 - y @ point


def test_the_cone_projection_leaves_an_orthogonal_residual_in_the_polar_cone():
    rng = np.random.default_rng(0)
    for _ in range(300):
        fixed, m = rng.integers(0, 3), rng.integers(0, 6)
        x = (rng.standard_normal(12) * rng.choice([0, 0.1, 1], 12)).astype(np.float32)
        s, v, out = 3 * rng.standard_normal(), rng.standard_normal(), np.empty_like(x)
        s_out, v_out = project(x, out, fixed, m, s, v, rng.random(3, np.float32))
        assert dual_norm(x - out, v - v_out, fixed, m) <= s_out - s + 2e-3
        assert out @ (x - out) + v_out * (v - v_out) + s_out * (s - s_out) == pytest.approx(0, abs=5e-3)
        # In the cone: no direction has a larger inner product than its dual norm allows.
        point = np.append(out, v_out)
        best = minimize(conjugate, point, (point, fixed, m), options={"maxiter": 3})
        assert np.sqrt(max(0, -2 * best.fun)) <= s_out + 5e-3


@pytest.mark.parametrize("kind", ["covariance", "indefinite", "standardized"])
def test_estimates_agree_with_the_core(kind):
    instance, _ = draw(kind, 70, np.random.default_rng(0))
    case = root_case(Problem.of(instance, 8, 2, include=[3]))
    root, value = case.node, case.best.value
    splitting = Splitting(case, root, Start.cold(case, root))
    for _ in range(15):
        estimate = splitting.advance(0.0)
    derived, hoped = splitting.implicit(*splitting.factors(), fixed=1)
    for step, scores in implicit.by_descent(case, root), (derived, hoped.scores):
        found = step.evaluate(case.judge, root)
        assert found.scores == pytest.approx(scores, abs=1e-4 * value)
        assert found.bound < 1.1 * estimate.bound
    for tolerance in 1e-3 * value, 1e-2 * value:
        step = splitting.step(tolerance)
        assert isinstance(step, Implicit | Explicit)
        assert step.evaluate(case.judge, root).bound < estimate.bound + 3 * tolerance
