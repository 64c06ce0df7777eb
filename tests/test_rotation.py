import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, hadamard
from sklearn.decomposition._factor_analysis import _ortho_rotation

import certpca
from certpca import InputError, Instance
from certpca.budget import Budget
from certpca.report.summary import summarise
from certpca.rotation import varimax


def planted(groups, n=300, d=30, size=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[:, : groups * size] += 2 * np.repeat(rng.normal(size=(n, groups)), size, axis=1)
    return X


def assert_same_axes(V, W, tolerance):
    assert_allclose(np.abs(V.T @ W).max(axis=0), 1, atol=tolerance**2)


@pytest.mark.parametrize("r", [2, 4, 8])
def test_equal_groups_are_separated_from_the_stationary_point(r):
    groups = block_diag(*[np.full((3, 1), 3**-0.5)] * r)
    mixed = groups @ hadamard(r) / np.sqrt(r)
    T, converged = varimax(mixed, Budget())
    assert converged
    assert_same_axes(mixed @ T, groups, 1e-6)


@pytest.mark.parametrize("r", [2, 3, 5])
def test_planted_groups_agree_with_scikit_learn(r):
    result = certpca.solve(Instance.from_data(planted(r)), 4 * r, r, bound="none")
    V = result.rotated().loadings
    owners = np.abs(V).argmax(axis=1).reshape(r, 4)
    assert sorted(map(tuple, owners)) == [(j,) * 4 for j in range(r)]
    assert_same_axes(V, _ortho_rotation(result.loadings, tol=1e-15, max_iter=5000).T, 1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_no_angle_is_better(seed):
    V = np.linalg.qr(np.random.default_rng(seed).normal(size=(9, 2)))[0]
    turned = (V @ [1, 1j])[:, None] * np.exp(1j * np.linspace(0, np.pi / 2, 2000))
    best = (turned.real**4 + turned.imag**4).sum(axis=0).max()
    assert ((V @ varimax(V, Budget())[0]) ** 4).sum() >= best - 1e-12


def test_rotation_changes_only_the_basis():
    X = planted(3)
    instance = Instance.from_data(X)
    plain, turned = (
        certpca.solve(instance, 12, 3, rotate=how, certificate=True, threads=1) for how in (None, "varimax")
    )
    assert (turned.value, turned.upper_bound) == (plain.value, plain.upper_bound)
    assert turned.certificate == plain.certificate
    assert_allclose(turned.loadings @ turned.loadings.T, plain.loadings @ plain.loadings.T, atol=1e-12)
    scores = (X - X.mean(axis=0))[:, turned.support] @ turned.loadings
    for result in turned, turned.rotated():
        assert_allclose(result.scores, scores, atol=1e-6)
        assert_allclose(result.explained_variance, scores.var(axis=0, ddof=1))
        assert_allclose(result.score_correlations, np.corrcoef(scores.T), atol=1e-7)
    assert_allclose(turned.explained_variance_ratio, scores.var(axis=0) / X.var(axis=0).sum())
    assert (np.diff(turned.explained_variance) <= 0).all()
    assert summarise(turned).tables[-1].rows[0][2] == f"{np.corrcoef(scores.T)[0, 1]:.3f}"


def test_audit_path_and_estimator_rotate():
    X = planted(2)
    instance = Instance.from_data(X)
    V = certpca.solve(instance, 8, 2).rotated().loadings
    audit = certpca.audit(instance, range(8), r=2, rotate="varimax")
    curve = certpca.path(instance, [4, 8], 2, rotate="varimax", certificate=True)
    model = certpca.CertifiedSparsePCA(2, 8, rotate="varimax").fit(X)
    for loadings in audit.loadings, curve[1].loadings, model.components_.T[:8]:
        assert_allclose(loadings, V, atol=1e-6)
    assert certpca.verify(instance, curve[1].certificate).valid
    assert model.score(X) == pytest.approx(certpca.CertifiedSparsePCA(2, 8).fit(X).score(X), rel=1e-10)
    assert_allclose(model.transform(X), audit.scores, atol=1e-6)
    assert_allclose(model.transform(X).var(axis=0, ddof=1), model.explained_variance_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("A", [np.zeros((3, 3)), np.ones((3, 3)), np.diag([2.0, -1, -3]) + 0.5])
@pytest.mark.parametrize("r", [1, 2, 3])
def test_singular_and_indefinite_matrices(A, r):
    result = certpca.solve(Instance.from_matrix(A), 3, r, rotate="varimax")
    assert result.rotation_converged
    assert_allclose(result.explained_variance, np.diag(result.loadings.T @ A @ result.loadings), atol=1e-12)


def test_a_rotation_that_was_stopped_says_so():
    result = certpca.solve(Instance.from_data(planted(3)), 12, 3, bound="none").rotated(budget=Budget(0))
    assert_allclose(result.loadings.T @ result.loadings, np.eye(3), atol=1e-12)
    assert "before it converged" in dict(summarise(result).facts)["Rotation"]


def test_refusals():
    instance = Instance.from_data(planted(2))
    with pytest.raises(InputError, match="no rotation 'promax'"):
        certpca.solve(instance, 4, 2, rotate="promax")
    for call in (
        lambda: certpca.solve(instance, nonzeros=[3, 3], rotate="varimax"),
        lambda: certpca.path(instance, r=2, nonzeros=[3], rotate="varimax"),
        lambda: certpca.audit(instance, np.eye(30, 2), rotate="varimax"),
    ):
        with pytest.raises(InputError, match="cannot be rotated"):
            call()
