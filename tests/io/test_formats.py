"""The binary formats, written by their own libraries."""

import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from certpca import InputError, Instance
from certpca.io import load

FROM_R = Path(__file__).parents[1] / "fixtures" / "r"


def save_v73(path, X, names=None):
    """The layout of MATLAB's save -v7.3."""
    with h5py.File(path, "w", userblock_size=512) as file:
        if sparse.issparse(X):
            item = file.create_group("X")
            item.update(data=X.data, ir=X.indices.astype("u8"), jc=X.indptr.astype("u8"))
            item.attrs["MATLAB_sparse"] = np.uint64(X.shape[0])
        else:
            item = file.create_dataset("X", data=X.T)
        item.attrs["MATLAB_class"] = np.bytes_("double")
        if names is not None:
            codes = [np.frombuffer(name.encode("utf-16-le"), "<u2")[:, None] for name in names]
            cells = [[file.create_dataset(f"#refs#/{i}", data=code).ref] for i, code in enumerate(codes)]
            file.create_dataset("feature_names", data=cells, dtype=h5py.ref_dtype)
            file["feature_names"].attrs["MATLAB_class"] = np.bytes_("cell")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_h5ad(path, frame, X):
    anndata.AnnData(X, frame[[]], frame.T[[]], layers={"double": 2 * X}).write_h5ad(path)


NAMED = {
    "X.npz": lambda p, f: np.savez(p, X=f, feature_names=list(f)),
    "any name.npz": lambda p, f: np.savez_compressed(p, counts=f, y=np.ones(12), feature_names=list(f)),
    "v5.mat": lambda p, f: scipy.io.savemat(
        p, {"X": f.values, "Y": np.ones((12, 1)), "feature_names": f.columns.values}
    ),
    "sparse.mat": lambda p, f: scipy.io.savemat(p, {"M": sparse.csc_array(f), "feature_names": list(f)}),
    "v73.mat": lambda p, f: save_v73(p, f.values, f.columns),
    "sparse v73.mat": lambda p, f: save_v73(p, sparse.csc_array(f), f.columns),
    "plain.xlsx": lambda p, f: f.to_excel(p, engine="openpyxl"),
    "offset.xlsx": lambda p, f: f.assign(day=pd.Timestamp(2024, 1, 2)).to_excel(
        p, startrow=3, startcol=2, engine="openpyxl"
    ),
    "plain.parquet": lambda p, f: f.to_parquet(p),
    "mixed.parquet": lambda p, f: (
        f.astype({"count": "Int8"}).assign(id=range(12), t="a", c=pd.Categorical([1, 2] * 6)).to_parquet(p)
    ),
    "dense.h5ad": lambda p, f: save_h5ad(p, f, f.values),
    "sparse.h5ad": lambda p, f: save_h5ad(p, f, sparse.csr_matrix(f)),
}
UNNAMED = {
    "a.npy": np.save,
    "columns first.npy": lambda p, f: np.save(p, np.asfortranarray(f).astype(">f8")),
    "arr_0.npz": np.savez,
    "csr.npz": lambda p, f: sparse.save_npz(p, sparse.csr_array(f)),
    "coo.npz": lambda p, f: sparse.save_npz(p, sparse.coo_matrix(f)),
    "dense.mtx": lambda p, f: scipy.io.mmwrite(p, f.values),
    "sparse.mtx": lambda p, f: scipy.io.mmwrite(p, sparse.coo_array(f)),
}


@pytest.mark.parametrize("name", NAMED | UNNAMED)
def test_every_format_gives_the_same_data(name, frame, tmp_path):
    frame = frame.rename(columns={"=1+1": "sum"})
    (NAMED | UNNAMED)[name](tmp_path / name, frame)
    instance = load(tmp_path / name)
    assert instance.matrix.digest(2) == Instance.from_data(frame).matrix.digest(2)
    assert instance.feature_names == tuple(frame.columns if name in NAMED else (f"x{i}" for i in range(6)))


@pytest.mark.parametrize("name", ["plain.xlsx", "plain.parquet", "dense.h5ad"])
def test_names_follow_a_transposition(name, frame, tmp_path):
    NAMED[name](tmp_path / name, frame)
    assert load(tmp_path / name, transpose=True).feature_names == tuple(frame.index)


@pytest.mark.parametrize("name", ["matrix.rds", "frame.rds", "sparse.rds", "both.RData"])
def test_files_from_r(name):
    X = np.array([[1.5, 0, 2], [0, 3, -1], [4, 1, 0], [2.25, 0, 7]])
    key = "m" if name == "both.RData" else None
    instance = load(FROM_R / name, key=key)
    assert instance.dense() == pytest.approx(np.cov(X.T))
    assert instance.feature_names == ("TP53", "NA", "a b")
    assert load(FROM_R / name, key=key, transpose=True).feature_names == ("s1", "s2", "s3", "s4")


def test_a_symmetric_sparse_matrix_from_r():
    assert load(FROM_R / "symmetric.rds").dense().tolist() == [[2, 1], [1, 3]]


def test_a_missing_integer_from_r():
    with pytest.raises(InputError, match=r"Row 1, column 0 .* is nan"):
        load(FROM_R / "missing.rds")


def test_the_key_says_matrix_or_data(frame, tmp_path):
    A, path = frame.cov().values, tmp_path / "a.npz"
    np.savez(path, A=A, X=A, truth=np.eye(6, 2))
    with pytest.raises(InputError, match=r"several arrays: A \(6 x 6\), X \(6 x 6\). Pick one with --key"):
        load(path)
    with pytest.raises(InputError, match="no array of numbers called 'B'"):
        load(path, key="B")
    assert [load(path, key=key).source.kind for key in "AX"] == ["matrix", "data"]
    assert load(path, key="A").source.key == "A"
    assert np.array_equal(load(path, key="A").truth, np.eye(6, 2))


@pytest.mark.parametrize("truth", [np.zeros(2), [np.nan, 1], np.ones(3), ["a", "b"]])
def test_a_truth_that_is_no_component_is_ignored(truth, tmp_path):
    np.savez(tmp_path / "a.npz", A=np.eye(2), truth=truth)
    assert load(tmp_path / "a.npz").truth is None


def test_sheets_and_layers_are_picked_by_key(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"about": ["words"]}).to_excel(book, sheet_name="about", index=False)
        frame.to_excel(book, sheet_name="raw")
        frame.corr().to_excel(book, sheet_name="corr")
    with pytest.raises(InputError, match=r"several sheets: raw .*, corr "):
        load(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx", key="raw").source.shape == (12, 6)
    save_h5ad(tmp_path / "a.h5ad", frame, frame.values)
    assert load(tmp_path / "a.h5ad", key="double").matrix.digest(2) == Instance.from_data(
        2 * frame
    ).matrix.digest(2)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([Trap(tmp_path / "sprung")] * 2)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", X=objects)
    np.savez(tmp_path / "names.npz", A=np.eye(2), feature_names=objects)
    for name in "a.npy", "a.npz":
        with pytest.raises(InputError, match="never unpickled"):
            load(tmp_path / name)
    assert "pickled" in load(tmp_path / "names.npz").source.notes[0]
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["X.npz", "v5.mat", "plain.xlsx", "plain.parquet", "sparse.h5ad"])
def test_a_missing_value_is_named(name, frame, tmp_path):
    frame.iloc[4, 1] = np.nan
    NAMED[name](tmp_path / name, frame.rename(columns={"=1+1": "sum"}))
    with pytest.raises(InputError, match=r"Row \d, column \d .*Größe"):
        load(tmp_path / name)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(3), "2-D"),
        (np.ones((2, 2, 2)), "2-D"),
        (np.ones((0, 3)), "2-D"),
        (np.eye(2) * 1j, "real"),
        ([["a"]], "real"),
    ],
)
def test_arrays_that_are_no_table(array, message, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.npy")


def test_sparse_indices_are_checked(tmp_path):
    np.savez(tmp_path / "a.npz", format="csr", shape=[2, 3], data=[1.0], indices=[10**8], indptr=[0, 1, 1])
    with pytest.raises(InputError, match="indices"):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize("name", NAMED | UNNAMED)
def test_a_file_cut_short_is_one_message(name, frame, tmp_path):
    path = tmp_path / name
    (NAMED | UNNAMED)[name](path, frame)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        load(path)


def test_bad_paths_and_options(write, tmp_path):
    path = write("a,b\n1,2\n3,5\n")
    for keywords, message in ({"key": "X"}, "--key does not apply"), ({"input": "cov"}, "'matrix' or 'data'"):
        with pytest.raises(InputError, match=message):
            load(path, **keywords)
    for target, message in (tmp_path / "absent.csv", "no such file"), (tmp_path, "not a regular file"):
        with pytest.raises(InputError, match=message):
            load(target)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.xlsx", "python_calamine", "excel"),
        ("a.parquet", "pyarrow.parquet", "parquet"),
        ("a.parquet", "pandas", "parquet"),
        ("a.h5ad", "anndata.io", "h5ad"),
        ("a.mat", "h5py", "hdf5"),
        ("a.rds", "rdata", "r"),
    ],
)
def test_a_missing_extra_is_named(name, module, extra, tmp_path, monkeypatch):
    save_v73(tmp_path / name, np.eye(2))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        load(tmp_path / name)
    assert f"\n{extra} = [" in (Path(__file__).parents[2] / "pyproject.toml").read_text()


def test_npz_and_csv_import_nothing_heavy(tmp_path, write):
    np.savez(tmp_path / "a.npz", A=np.eye(2))
    code = "import sys, certpca.io; [certpca.io.load(p) for p in sys.argv[1:]]; print(*sys.modules)"
    command = [sys.executable, "-c", code, tmp_path / "a.npz", write("a,b\n1,2\n3,5\n4,4\n")]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "scipy.sparse", "scipy.io", "pyarrow", "h5py", "sklearn"} & set(modules)
