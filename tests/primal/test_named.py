from functools import cache

import numpy as np
import pytest
from scipy import sparse

import certpca
from benchmarks import cases
from certpca import InputError, primal
from certpca.budget import Budget
from certpca.instance import Instance, Problem, generators
from certpca.io import load
from certpca.primal.local import epochs
from tests.primal.cases import KINDS, assert_feasible, instance_of, small_problems, tolerance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def top(scores, k):
    return np.sort(np.argsort(-scores)[:k])


def assert_same_direction(solution, support, u):
    np.testing.assert_array_equal(solution.support, support)
    assert abs(solution.loadings[:, 0] @ u) / np.linalg.norm(u) == pytest.approx(1, abs=1e-7)


@pytest.fixture(scope="module")
def spiked():
    instance = generators.wigner(400, 8, 45, seed=3)
    return Problem.of(instance, 8), instance.dense()


@pytest.mark.parametrize("name", primal.METHODS)
def test_every_method_is_feasible_on_awkward_problems(name):
    rng = np.random.default_rng(0)
    larger = [instance_of(kind, 330, rng) for kind in KINDS]
    cases = [*small_problems(90), *((Problem.of(one, 5, 1, [1], [0, 9]), A) for one, A in larger)]
    options = {"restarts": "2"} if name == "local-search" else None
    for problem, A in cases:
        if problem.r == 1 or name != "column-thresholding-normalized":
            for budget in Budget(), Budget(0):
                assert_feasible(problem, A, primal.run_method(name, problem, budget, 0, options))


def test_algorithms_1_and_2_follow_their_statements(spiked):
    problem, Y = spiked
    column = Y[:, Y.diagonal().argmax()]
    T = top(np.abs(column), 8)
    assert_same_direction(primal.column_thresholding(problem), T, np.linalg.eigh(Y[np.ix_(T, T)])[1][:, -1])
    assert_same_direction(primal.column_thresholding_normalized(problem), T, column[T])


@pytest.mark.parametrize(("s", "steps"), [(4, 1), (8, 50), (20, 1), (20, 50)])
def test_algorithm_3_follows_its_statement(spiked, s, steps):
    problem, Y = spiked
    start = primal.column_thresholding(Problem.of(problem.instance, s))
    T, u = start.support, start.loadings[:, 0]
    for _ in range(steps):
        z = Y[:, T] @ u
        T = top(np.abs(z), 8)
        u = z[T] / np.linalg.norm(z[T])
    assert_same_direction(primal.tpm(problem, s=s, steps=steps), T, u)


def test_tpm_is_not_drawn_to_a_large_negative_eigenvalue():
    rng = np.random.default_rng(0)
    u, w = np.linalg.qr(rng.standard_normal((12, 2)))[0].T
    problem = Problem.of(Instance.from_matrix(np.outer(u, u) - 5 * np.outer(w, w)), 12)
    assert primal.tpm(problem, s=3).value == pytest.approx(1, abs=1e-6)


def test_tpm_goes_through_dips_and_reaches_the_best_iterate_of_algorithm_3():
    escapes = 0
    for seed in range(14):
        problem = Problem.of(generators.three_peak(400, 32, seed), 92)
        Y, start = problem.instance.dense(), primal.column_thresholding(problem)
        T, u, values = start.support, start.loadings[:, 0], [start.value]
        for _ in range(200):
            z = Y[:, T] @ u
            T = top(np.abs(z), problem.k)
            u = z[T] / np.linalg.norm(z[T])
            values.append(u @ Y[np.ix_(T, T)] @ u)
        assert primal.tpm(problem, steps=200).value >= max(values) - 1e-6
        escapes += (np.diff(values[: np.argmax(values) + 1]) < -1e-3).any()
    assert escapes >= 3


def test_tpm_never_ends_below_its_start():
    for problem, A in small_problems(180, seed=1):
        assert primal.tpm(problem).value >= primal.column_thresholding(problem).value - tolerance(A)


def test_column_thresholding_reads_one_column_of_each_group():
    u, w = np.repeat([3.0, 0, 0], 3), np.repeat([0, 0, 2.0], 3)
    A = np.outer(u, u) + np.outer(w, w) + 0.1 * np.eye(9)
    solution = primal.column_thresholding(Problem.of(Instance.from_matrix(A), 6, 2))
    assert solution.support.tolist() == [0, 1, 2, 6, 7, 8]


def test_diagonal_thresholding_and_spectral_projection_follow_their_statements(spiked):
    problem, Y = spiked
    np.testing.assert_array_equal(primal.diagonal_thresholding(problem).support, top(Y.diagonal(), 8))
    v = np.linalg.eigh(Y)[1][:, -1]
    assert_same_direction(primal.spectral_projection(problem), T := top(np.abs(v), 8), v[T])


@pytest.mark.parametrize("mode", ["soft", "hard"])
def test_covariance_thresholding_follows_its_statement(mode):
    instance = generators.wigner(400, 8, 10)
    Y = instance.dense() - np.median(instance.diagonal) * np.eye(400)
    kept = np.where(np.abs(Y) > 2, Y - (mode == "soft") * 2 * np.sign(Y), 0)
    solution = primal.covariance_thresholding(Problem.of(instance, 8), mode=mode, tau=2)
    np.testing.assert_array_equal(solution.support, top(np.abs(np.linalg.eigh(kept)[1][:, -1]), 8))


@pytest.mark.parametrize("kind", ["matrix", "data", "sparse", "wigner"])
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("diagonal-thresholding", 0),
        ("column-thresholding", 1),
        ("column-thresholding-normalized", 1),
        ("tpm", 31),
    ],
)
def test_thresholding_reads_only_what_it_needs(kind, name, columns, monkeypatch):
    X = np.random.default_rng(0).poisson(0.3, (20, 200))
    instance = {
        "matrix": lambda: Instance.from_matrix(np.cov(X.T)),
        "data": lambda: Instance.from_data(X),
        "sparse": lambda: Instance.from_data(sparse.csr_array(X)),
        "wigner": lambda: generators.wigner(200),
    }[kind]()
    read, entries, original, block = [], [], instance.columns, instance.block
    monkeypatch.setattr(instance, "columns", lambda cols: read.extend(cols) or original(cols))
    monkeypatch.setattr(instance, "block", lambda i, j: entries.append(len(i) * len(j)) or block(i, j))
    monkeypatch.setattr(instance, "within", lambda _: instance)  # a view would escape the counting
    monkeypatch.setattr(instance, "dense", None)
    monkeypatch.setattr(instance, "matmul", None)
    primal.run_method(
        name, Problem.of(instance, 5), Budget(), options={"steps": 3} if name == "tpm" else None
    )
    assert len(read) <= columns
    assert max(entries) <= 5 * 200


def test_local_search_never_lowers_the_value():
    rng, exchanges = np.random.default_rng(0), 0
    for problem, _ in small_problems(180, seed=2, largest=30):
        start = np.concatenate([problem.forced, rng.permutation(problem.free)])[: problem.k]
        values = [solution.value for solution in epochs(problem, start)]
        assert np.all(np.diff(values) > 0)
        exchanges += len(values) - 1
    assert exchanges > 100


def test_local_search_reaches_the_published_values(data):
    read = cache(lambda name: load(data / f"{name}.npz"))
    rows = [row for row in cases.rows("reference") if row["set"] == "paper" and row["k"] <= 40]
    for row in rows:
        solution = primal.local_search(Problem.of(read(row["instance"]), row["k"], row["r"]))
        assert solution.value >= row["paper_value"] - 5e-4, row


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize(("r", "first"), [(1, 0), (2, 0), (4, 10)])
def test_block_spiked_start_chooses_the_block_by_rank(rank, r, first):
    U = generators.block_spiked_samples(d=350, samples=2)[1]
    A = U * [55, 52] @ U.T + np.diag(np.repeat([0, 50, 1], [10, 10, 330]))
    solution = primal.block_spiked(Problem.of(Instance.from_matrix(A), 10, r), rank=rank)
    assert solution.support.tolist() == list(range(first, first + 10))


def test_a_named_solution_is_reported_as_it_is(spiked):
    problem, _ = spiked
    result = certpca.solve(problem.instance, 8, primal="column-thresholding-normalized", bound="none")
    solution = primal.column_thresholding_normalized(problem)
    np.testing.assert_array_equal(result.loadings, solution.loadings)
    assert result.recovery == primal.recovery(problem.instance.truth, solution)


@pytest.mark.parametrize(
    ("name", "r", "options", "message"),
    [
        ("power", 1, None, "no method 'power'. Use one of: portfolio, column-thresholding"),
        ("column-thresholding-normalized", 2, None, "finds one component"),
        ("column-thresholding", 1, {"s": 3}, "It takes none"),
        ("tpm", 1, {"budget": 3}, "Its options are: s, steps"),
        ("tpm", 1, {"s": "2.5"}, "s must be a whole number"),
        ("tpm", 1, {"s": "401"}, "s = 401 is out of range: use 1 to 400"),
        ("local-search", 1, {"restarts": 0}, "restarts must be a whole number, at least 1"),
        ("covariance-thresholding", 1, {"tau": "nan"}, "tau must be a number"),
        ("covariance-thresholding", 1, {"mode": "firm"}, "soft or hard"),
    ],
)
def test_bad_requests_are_refused(spiked, name, r, options, message):
    with pytest.raises(InputError, match=message):
        primal.run_method(name, Problem.of(spiked[0].instance, 8, r), Budget(), options=options)


def test_recovery_has_the_closed_form():
    truth = np.array([[0.6], [0.8], [0], [0]])
    half = primal.Solution(np.array([1, 2]), np.array([[-0.8], [0.6]]), np.ones(1))
    assert primal.recovery(truth, half) == {
        "distance": pytest.approx(np.sqrt(2 - 2 * 0.64)),
        "f_score": 0.5,
        "exact_recovery": False,
    }
    plane = primal.Solution(np.array([0, 1]), np.eye(2), np.ones(2))
    assert primal.recovery(truth, plane) == {
        "distance": pytest.approx(0),
        "f_score": 1,
        "exact_recovery": True,
    }
