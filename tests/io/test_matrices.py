"""Telling a matrix from data, and the ways in which a matrix is written down."""

import re

import numpy as np
import pytest
from scipy import sparse

from certpca import InputError, Instance
from certpca.io import load


@pytest.fixture
def corr(frame):
    return frame.corr().round(3)


def half(corr, upper=False):
    kept = np.tri(len(corr), dtype=bool)
    return corr.where(kept.T if upper else kept)


def ragged(text):
    return re.sub(r"(?m),+$", "", text)


FORMS = {
    "labelled": lambda c: c.to_csv(),
    "header only": lambda c: c.to_csv(index=False),
    "row names only": lambda c: c.to_csv(header=False),
    "numbered columns": lambda c: c.set_axis(range(1, 7), axis=1).to_csv(index_label="Variable"),
    "short header": lambda c: c.to_csv(index_label=False),
    "decimal commas": lambda c: c.to_csv(sep=";", decimal=","),
    "rows in another order": lambda c: c.iloc[::-1].to_csv(),
    "lower": lambda c: half(c).to_csv(),
    "upper": lambda c: half(c, upper=True).to_csv(),
    "lower with NA": lambda c: half(c).to_csv(na_rep="NA"),
    "upper with dashes": lambda c: half(c, upper=True).to_csv(na_rep="-"),
    "lower, ragged": lambda c: ragged(half(c).to_csv()),
    "lower, ragged, short header": lambda c: ragged(half(c).to_csv(index_label=False)),
    "lower, ragged, header only": lambda c: ragged(half(c).to_csv(index=False)),
    "lower, ragged, row names only": lambda c: ragged(half(c).to_csv(header=False)),
    "lower under a title": lambda c: "Table 2. Correlations\n" + half(c).to_csv() + "Note: N = 12\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form, corr, write):
    instance = load(write(FORMS[form](corr)))
    assert instance.source.kind == "matrix"
    assert instance.feature_names == tuple(corr.columns)
    assert instance.matrix.digest(2) == Instance.from_matrix(corr).matrix.digest(2)


@pytest.mark.parametrize("upper", [False, True])
def test_a_bare_triangle(upper, corr, write):
    instance = load(write(ragged(half(corr, upper).to_csv(header=False, index=False))))
    assert np.array_equal(instance.dense(), corr)
    assert instance.source.notes == (f"Mirrored the {'upper' if upper else 'lower'} triangle.",)


def test_a_large_triangle(write):
    A = np.cov(np.random.default_rng(0).normal(size=(300, 9)))
    text = "\n".join(",".join(map(repr, row[: i + 1])) for i, row in enumerate(A.tolist()))
    assert np.array_equal(load(write(text)).dense(), np.tril(A) + np.tril(A, -1).T)


def test_a_hole_in_a_triangle_is_named(corr, write):
    corr.iloc[3, 1] = np.nan
    with pytest.raises(InputError, match=r"Line 5, column 3 .Größe. is empty"):
        load(write(half(corr).to_csv()))


def test_symmetric_up_to_rounding_is_a_matrix(tmp_path):
    A = np.corrcoef(np.random.default_rng(0).normal(size=(30, 50)))
    assert not np.array_equal(A, A.T)
    np.savetxt(tmp_path / "a.txt", A)
    assert load(tmp_path / "a.txt").source.kind == "matrix"


@pytest.mark.parametrize("labels", [True, False])
def test_a_mistyped_cell_is_refused_unless_the_table_is_data(labels, corr, write):
    corr.iloc[1, 4] = 0.777
    path = write(corr.to_csv(header=labels, index=labels))
    with pytest.raises(InputError, match=r"row 1, column 4 .* is 0.777, but row 4, column 1 .*--input data"):
        load(path)
    assert load(path, input="data").matrix.digest(2) == Instance.from_data(corr).matrix.digest(2)


def test_a_triangle_filled_with_zeros_is_not_taken_for_data(corr, write):
    with pytest.raises(InputError, match="not symmetric"):
        load(write(half(corr).fillna(0).to_csv(header=False, index=False)))


def test_a_matrix_with_a_row_of_means_is_not_taken_for_data(corr, write):
    corr.loc["SD"] = 2.5
    with pytest.raises(InputError, match=r"7 x 6. On one side only: 'SD'"):
        load(write(corr.to_csv()))


def test_square_data_is_data(frame, write):
    path = write(frame[:6].to_csv())
    assert load(path).source.kind == "data"
    assert "far from symmetric" in load(path).source.notes[-1]
    with pytest.raises(InputError, match="not symmetric"):
        load(path, input="matrix")


def test_a_square_sparse_array(tmp_path):
    X = sparse.random_array((40, 40), density=0.1, format="csr", rng=0)
    for array, kind in (X, "data"), (X + X.T, "matrix"):
        sparse.save_npz(tmp_path / "a.npz", array)
        assert load(tmp_path / "a.npz").source.kind == kind


def test_a_first_column_that_counts_is_kept_in_a_matrix(write):
    A = np.add.outer(np.arange(12), np.arange(12)) + 1
    assert np.array_equal(load(write("\n".join(" ".join(map(str, row)) for row in A))).dense(), A)
