import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse
from sklearn.decomposition import SparsePCA

from certpca import CertifiedSparsePCA, InputError, Instance, solve, verify
from certpca.audit import audit
from certpca.io import load, save
from certpca.io.solutions import read_solution
from certpca.report.summary import summarise
from tests.oracles import brute_force

NAMES = ["=1+1", "<script>", "mean radius", "NA", "a,b", "7157", "-x", "Größe"]
RNG = np.random.default_rng(3)
DATA = pd.DataFrame(RNG.normal(size=(40, 8)) @ RNG.normal(size=(8, 8)), columns=NAMES)
INSTANCE, A = Instance.from_data(DATA), DATA.cov().to_numpy()
SUPPORT = [0, 2, 3]
V = np.zeros((8, 2))
V[SUPPORT] = [[2, 0], [1, 0.5], [0, -3]]
LABELLED = pd.DataFrame(V, NAMES, ["PC1", "PC2"])
SHUFFLED = LABELLED.iloc[[5, 3, 7, 0, 1, 6, 2, 4]]
CHOSEN = [NAMES[i] for i in SUPPORT]


def span_value(A, V):
    return np.trace(np.linalg.pinv(V) @ A @ V)


def test_every_figure_against_its_definition():
    result = audit(INSTANCE, V, k=3)
    optimum = brute_force(A, 3, 2)
    assert (result.k, result.r, result.orthogonal) == (3, 2, False)
    assert result.audited_value == pytest.approx(span_value(A, V))
    assert result.refitted_value == pytest.approx(np.linalg.eigvalsh(A[np.ix_(SUPPORT, SUPPORT)])[1:].sum())
    assert result.audited_value < result.refitted_value < result.value <= optimum <= result.upper_bound
    assert result.max_loss == pytest.approx(result.upper_bound - result.audited_value, rel=1e-15)
    assert result.gain == result.value - result.audited_value
    assert result.audited_gap == pytest.approx(result.max_loss / result.audited_value, rel=1e-15)
    assert (result.audited_support.tolist(), result.audited_features) == (SUPPORT, CHOSEN)
    assert set(CHOSEN) - set(result.swap_out) | set(result.swap_in) == set(result.features)
    assert all(words in " ".join(result.audit_notes) for words in ("not orthogonal", "r = 2"))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["swap_in"] == result.swap_in


LOADINGS = {
    "components in rows": V.T,
    "nested lists": V.tolist(),
    "rescaled": V * [1e-200, -1e200],
    "sparse": sparse.csr_array(V.T),
    "a zero and a repeated component": np.column_stack([V, np.zeros(8), V[:, 0]]),
    "rounding dust": V + 1e-17,
    "shuffled": SHUFFLED,
    "shuffled, components in rows": SHUFFLED.T,
    "nonzero rows only": LABELLED.iloc[[3, 0, 2]],
    "names in a column": SHUFFLED.rename_axis("feature").reset_index(),
    "default labels": pd.DataFrame(V.T),
    "labelled by index": pd.DataFrame(V).iloc[[3, 0, 2]],
    "names as R mangles them": LABELLED.iloc[SUPPORT].set_axis(["X.1.1", "mean.radius", "NA"]),
}
LOADINGS_FILES = {
    "a.npy": lambda p: np.save(p, V.T),
    "a.npz": lambda p: np.savez(p, loadings=SHUFFLED, feature_names=list(SHUFFLED.index)),
    "a.mat": lambda p: scipy.io.savemat(p, {"V": V}),
    "a.json": lambda p: p.write_text(json.dumps(V.tolist())),
    "a.txt": lambda p: np.savetxt(p, V),
    "bare.csv": lambda p: np.savetxt(p, V.T, "%g", ","),
    "pandas.csv": pd.DataFrame(V).to_csv,
    "pandas without index.csv": lambda p: pd.DataFrame(V).to_csv(p, index=False),
    "r.csv": pd.DataFrame(V, range(1, 9), ["V1", "V2"]).to_csv,
    "labelled.csv": SHUFFLED.to_csv,
    "wide.tsv": lambda p: SHUFFLED.T.to_csv(p, sep="\t", decimal=","),
    "a.xlsx": lambda p: SHUFFLED.rename({"=1+1": "'=1+1"}).to_excel(p),
    "a.parquet": SHUFFLED.to_parquet,
}


def assert_is_v(given):
    placed = np.zeros((8, given.loadings.shape[1]))
    placed[given.support] = given.loadings
    assert np.array_equal(placed, V)


@pytest.mark.parametrize("form", LOADINGS)
def test_loadings_in_any_form(form):
    result = audit(INSTANCE, LOADINGS[form], bound="none")
    assert (result.audited_features, result.r) == (CHOSEN, 2)
    assert result.audited_value == pytest.approx(span_value(A, V))
    assert (result.max_loss, result.audited_gap) == (None, None)


@pytest.mark.parametrize("name", LOADINGS_FILES)
def test_loadings_in_any_file(name, tmp_path):
    LOADINGS_FILES[name](tmp_path / name)
    assert_is_v(read_solution(INSTANCE, str(tmp_path / name)))


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n0\n-1\n2\n0\n0\n0\n0\n",
        "PC1\n.5\n0\n-1\n2\n0\n0\n0\n0\n",
        "0\n.5\n0\n-1\n2\n0\n0\n0\n0\n",
        "0.5,0,-1,2,0,0,0,0",
        "NA,2\n=1+1,0.5\nmean radius,-1\n",
        "NA,=1+1,mean radius\n2,0.5,-1\n",
    ],
)
def test_one_component_in_text(text, tmp_path):
    (tmp_path / "v.csv").write_text(text)
    given = read_solution(INSTANCE, tmp_path / "v.csv")
    assert dict(zip(given.support.tolist(), given.loadings[:, 0], strict=True)) == {0: 0.5, 2: -1, 3: 2}


def test_a_first_row_of_0_and_1_is_no_header(tmp_path):
    (tmp_path / "v.csv").write_text("0,1\n1,0\n" + "0,0\n" * 6)
    assert read_solution(INSTANCE, tmp_path / "v.csv").support.tolist() == [0, 1]


MASK = V.any(axis=1)


@pytest.mark.parametrize(
    "solution",
    [
        CHOSEN,
        set(CHOSEN),
        [3, 0, 2],
        np.array(SUPPORT),
        np.array(CHOSEN),
        ["NA", 0, 2],
        MASK,
        MASK.astype(int),
        pd.Index(CHOSEN),
        pd.Series(CHOSEN),
        pd.Series(MASK, NAMES)[::-1],
        "NA, =1+1,mean radius",
        "0,2,3",
    ],
)
def test_a_list_of_features(solution):
    given = read_solution(INSTANCE, solution)
    assert (sorted(given.support), given.loadings) == (SUPPORT, None)


@pytest.mark.parametrize(
    "text",
    [
        "NA\n=1+1\nmean radius\n",
        "NA,=1+1,mean radius",
        "feature\r\nNA\r\n=1+1\r\nmean radius",
        "0\n2\n3\n",
        "3 0 2",
        "index\n0\n2\n3",
        '"","x"\n"1","NA"\n"2","=1+1"\n"3","mean radius"\n',
        "0.0e0\n2.0e0\n3.0e0\n",
        "1,0,1,1,0,0,0,0",
    ],
)
def test_a_list_in_text(text, tmp_path):
    (tmp_path / "list.txt").write_text(text)
    given = read_solution(INSTANCE, tmp_path / "list.txt")
    assert (sorted(given.support), given.loadings) == (SUPPORT, None)


def test_a_list_gets_its_best_loadings():
    result = audit(INSTANCE, CHOSEN, r=2)
    assert (
        result.audited_value == result.refitted_value == pytest.approx(audit(INSTANCE, V, 3).refitted_value)
    )
    assert audit(INSTANCE, CHOSEN).r == 1


@pytest.mark.parametrize("name", [None, "r.csv", "r.json", "r.npz"])
@pytest.mark.parametrize(("k", "r"), [(1, 1), (3, 3), (8, 2)])
def test_our_own_result_loses_nothing_when_the_columns_move(name, k, r, tmp_path):
    result = solution = solve(INSTANCE, k, r)
    if name:
        save(result, solution := tmp_path / name)
    again = audit(Instance.from_data(DATA.iloc[:, ::-1]), solution)
    assert again.audited_features == result.features[::-1]
    assert again.audited_value == pytest.approx(result.value)
    assert (again.k, again.gain, again.swap_in, again.swap_out, again.orthogonal) == (k, 0, [], [], True)


@pytest.mark.parametrize(
    "names", [["g"] * 8, None, list("76543210"), [" a", "b ", "", "c\nd", '"', "'=1", "=1", "@"]]
)
def test_our_csv_with_awkward_names(names, tmp_path):
    instance = Instance.from_data(DATA.to_numpy(), feature_names=names)
    result = solve(instance, 7, 2)
    save(result, tmp_path / "r.csv")
    assert read_solution(instance, tmp_path / "r.csv").support.tolist() == result.support.tolist()


def test_digits_are_all_names_or_all_indices():
    instance = Instance.from_matrix(np.eye(4), ["1", "2", "3", "4"])
    assert read_solution(instance, "1,4").support.tolist() == [0, 3]
    assert read_solution(instance, "0,3").support.tolist() == [0, 3]
    assert read_solution(instance, [1, 3]).support.tolist() == [1, 3]


def test_labels_fall_back_to_position_only_where_the_data_has_no_names():
    result = audit(Instance.from_data(DATA.to_numpy()), LABELLED)
    assert result.audited_support.tolist() == SUPPORT
    assert "by position" in result.audit_notes[0]


@pytest.mark.parametrize(
    ("solution", "keywords", "message"),
    [
        (np.zeros((8, 2)), {}, "all zero"),
        (V, {"k": 2}, "3 features .* more than k = 2"),
        (V, {"r": 1}, "rank 2, which is more than r = 1"),
        (V, {"k": 9}, "1 to 8"),
        (V[:7], {}, "7 x 2, for 8 features"),
        (np.where(V == 2, np.nan, V), {}, "Row 0, column 0 .* nan"),
        (LABELLED.rename({"NA": "typo"}), {}, "no feature 'typo'"),
        (LABELLED.set_axis(list("abcdefgh")), {}, "matched by name"),
        (["NA", "typo"], {}, "no feature named 'typo'"),
        ([1, 1], {}, "twice"),
        ([1, 8], {}, "0 to 7"),
        ([-1], {}, "0 to 7"),
        ([0.5, 0.1], {}, "2 loadings, for 8"),
        ([], {}, "no feature"),
        ([[1, 2], [3]], {}, "differ in length"),
        (None, {}, "not NoneType"),
        ("absent.csv", {}, "no such file"),
        (SparsePCA(), {}, "Is it fitted"),
    ],
)
def test_refusals(solution, keywords, message):
    with pytest.raises(InputError, match=message):
        audit(INSTANCE, solution, **keywords)


def test_a_misspelt_first_name_is_no_title(tmp_path):
    (tmp_path / "list.txt").write_text("typo\nNA\n=1+1\n")
    with pytest.raises(InputError, match="no feature named 'typo'"):
        audit(INSTANCE, tmp_path / "list.txt")


def test_a_larger_k_and_r():
    result = audit(INSTANCE, V[:, 0], k=4, r=3)
    assert result.value == pytest.approx(brute_force(A, 4, 3), rel=1e-4)
    assert len(result.swap_in) - len(result.swap_out) == 2
    assert "only 1 of the r = 3" in result.audit_notes[-1]


def test_a_tie_needs_no_swap():
    result = audit(Instance.from_matrix(np.eye(6)), [4, 5])
    assert (result.gain, result.swap_in, result.swap_out) == (0, [], [])


def test_an_excluded_feature_is_swapped_out():
    best = solve(INSTANCE, 3)
    result = audit(INSTANCE, best, exclude=best.features[:1])
    assert best.features[0] in result.swap_out
    assert result.gain < 0
    assert "exclude" in result.audit_notes[-1]


def test_scikit_learn_is_matched_by_name():
    model = SparsePCA(2, alpha=12, random_state=0).fit(DATA.iloc[:, ::-1])
    theirs = model.components_.T[::-1]
    result = audit(INSTANCE, model)
    assert result.audited_support.tolist() == np.flatnonzero(theirs.any(axis=1)).tolist()
    assert result.k < 8
    assert result.audited_value == pytest.approx(span_value(A, theirs))


def test_abess():
    from abess.decomposition import SparsePCA as Abess

    model = Abess(support_size=3).fit(Sigma=A)
    result = audit(INSTANCE, model)
    assert (result.k, result.r) == (3, 1)
    assert result.audited_value == pytest.approx(span_value(A, model.coef_.reshape(8, 1)))


def test_abess_on_lymphoma(data):
    from abess.decomposition import SparsePCA as Abess

    instance = load(data / "lymphoma.npz")
    nudged = instance.dense() + 1e-6 * np.eye(instance.d)  # abess refuses eigenvalues that round below 0
    result = audit(instance, Abess(support_size=10).fit(Sigma=nudged))
    assert result.audited_value == pytest.approx(5911.4, abs=0.1)
    assert (round(result.value, 2), result.status) == (6008.74, "optimal")


@pytest.mark.parametrize("solution", [V, CHOSEN, np.column_stack([V, V.sum(axis=1)])])
def test_the_certificate_proves_the_loss(solution):
    result = audit(INSTANCE, solution, certificate=True)
    verdict = verify(INSTANCE, result.certificate)
    assert list(verdict.audited_support) == SUPPORT
    for key in "audited_value", "audited_gap", "max_loss":
        assert getattr(verdict, key) == getattr(result, key)


@pytest.mark.parametrize("seed", range(12))
def test_nearly_parallel_loadings_are_judged_by_their_exact_span(seed):
    u = np.array([6.0, 7, 2])
    v = u + 4e-5 * np.random.default_rng(seed).normal(size=3) if seed else [6.00003, 7.00002, 2.00002]
    result = audit(Instance.from_matrix(np.diag([3.0, 2, 1])), np.column_stack([u, v]), r=2)
    normal = np.cross(*(np.array(list(map(Fraction, column))) for column in (u, v)))
    exact = 6 - (normal**2 @ [3, 2, 1]) / (normal @ normal)
    assert Fraction(result.audited_value) <= exact
    assert Fraction(result.max_loss) >= 5 - exact


@pytest.mark.parametrize("gap", [1e-9, 1e-4])
@pytest.mark.parametrize(("diagonal", "k"), [([1, 1 + 9e-7, 0.5], 1), ([1, 0, 0], 2), ([1, 1, 0.5], 1)])
def test_a_solution_is_optimal_or_has_swaps(diagonal, k, gap):
    result = audit(Instance.from_matrix(np.diag(diagonal)), [0], k, gap=gap)
    optimal = "is optimal" in summarise(result).verdict
    assert optimal == (max(diagonal) == 1) == (not result.swap_in)
    assert result.audited_gap <= gap or not optimal


def test_loadings_outside_the_gap_are_not_optimal():
    result = audit(Instance.from_matrix(np.diag([2.0, 1])), np.array([1, 5e-4]), gap=1e-9)
    assert "can be beaten" in summarise(result).verdict
    assert not result.audited_optimal


def test_a_loss_is_never_negative():
    result = audit(Instance.from_matrix(np.diag([1.0, -5, -5])), [0], k=2, r=2)
    assert (result.max_loss, result.audited_gap, result.audited_optimal) == (0, 0, False)
    assert "above the bound" in summarise(result).verdict


@pytest.mark.parametrize("standardize", [False, True])
def test_a_solution_in_other_units_is_refused(standardize, tmp_path):
    model = CertifiedSparsePCA(1, 3, standardize=standardize).fit(DATA)
    save(model.result_, tmp_path / "r.json")
    for solution in model, model.result_, tmp_path / "r.json":
        assert audit(Instance.from_data(DATA, standardize), solution).gain == 0
        with pytest.raises(InputError, match="standardizing"):
            audit(Instance.from_data(DATA, not standardize), solution)


@pytest.mark.parametrize("form", [lambda M: M, lambda M: M[:, 0], list])
def test_masked_loadings_are_refused(form):
    with pytest.raises(InputError, match="masked"):
        audit(INSTANCE, form(np.ma.masked_equal(V, 2)))


def test_features_named_by_numbers():
    instance = Instance.from_matrix(np.diag([3.0, 2, 1]), ["2", "0", "1"])
    for solution in ["0"], np.array([0, 1.0, 0]):
        result = audit(instance, solution)
        assert (result.audited_features, result.swap_in) == (["0"], ["2"])
