import json
import os
import sys

import anndata
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from scipy import sparse

from certpca import CertifiedSparsePCA, InputError, Instance, load, solve, verify
from certpca.cli import main
from certpca.instance import Instance as CoreInstance
from certpca.report import live

rng = np.random.default_rng(0)
X = rng.normal(size=(4000, 6)) @ rng.normal(size=(6, 6)) + 1e9
FRAME = pd.DataFrame(X, columns=list("abcdef"))


def test_a_cluster_outlives_a_worker(tmp_path, monkeypatch):
    path, mark, certificate = tmp_path / "a.parquet", tmp_path / "killed", tmp_path / "proof"
    FRAME.to_parquet(path, row_group_size=300)
    FRAME.mask(FRAME.index.to_series() == 3999).to_parquet(tmp_path / "bad.parquet", row_group_size=300)
    local = load(path)

    def doom():
        """The worker that first takes the seventh row group dies."""
        from certpca.io.readers.parquet import _Reader

        def blocks(self, groups, read=_Reader.blocks):
            if groups[0].number == 6 and not mark.exists():
                mark.touch()
                os._exit(1)
            return read(self, groups)

        _Reader.blocks = blocks

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster:
        with Client(address := cluster.scheduler_address, set_as_default=False) as client:
            client.run(doom)
        arguments = path, "--k", 3, "--scheduler", address, "--certificate", certificate, "--json"
        result = json.loads(CliRunner().invoke(main, ["solve", *map(str, arguments)]).stdout)
        lazy = load(dask.array.from_array(X, (700, 6)), scheduler=address)
        with pytest.raises(InputError, match=r"Row 4000, column 1 \(a\) is empty"):
            load(tmp_path / "bad.parquet", scheduler=address)
        dropped = load(tmp_path / "bad.parquet", scheduler=address, missing="drop-samples")
        assert "this machine" in load(path, scheduler=address, transpose=True).notes[-1]
    assert mark.exists()
    assert lazy.matrix.digest(2) == local.matrix.digest(2)
    assert np.array_equal(lazy.dense(), local.dense())
    assert dropped.matrix.digest(2) == Instance.from_data(X[:-1]).matrix.digest(2)
    assert result["support"] == solve(local, 3).support.tolist()
    for name in "dask", "distributed":
        monkeypatch.setitem(sys.modules, name, None)
    assert verify(load(path), certificate)


def test_an_address_is_checked_before_the_file_is_read():
    with pytest.raises(InputError, match="tcp://HOST:PORT"):
        load("absent.csv", scheduler="threads")


def backed(path):
    anndata.AnnData(sparse.csr_matrix(X), var=FRAME.T[[]]).write_h5ad(path / "a.h5ad")
    return anndata.read_h5ad(path / "a.h5ad", backed="r")


FORMS = {
    "array": lambda _: dask.array.from_array(X, (700, 4)),
    "frame": lambda _: dask.dataframe.from_pandas(FRAME, 3),
    "backed": backed,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_estimator(form, tmp_path):
    data, expected = FORMS[form](tmp_path), CertifiedSparsePCA(2, 3).fit(X)
    fitted = CertifiedSparsePCA(2, 3).fit(data)
    scores = fitted.transform(data)
    assert isinstance(scores, np.ndarray if form == "backed" else dask.array.Array)
    assert np.array_equal(fitted.get_support(), expected.get_support())
    assert np.allclose(np.asarray(scores), expected.transform(X), atol=1e-5)
    assert fitted.score(data) == pytest.approx(expected.score(X))
    with pytest.raises(ValueError, match="features"):
        expected.transform(dask.array.zeros((5, 3)))


@pytest.mark.parametrize("kind", [np.float32, np.int32])
def test_the_estimator_leaves_sparse_data_in_its_type(kind, monkeypatch):
    counts, seen, make = sparse.csr_array(rng.poisson(0.3, (50, 6)).astype(kind)), [], CoreInstance.from_data
    monkeypatch.setattr(CoreInstance, "from_data", lambda X, *rest, **names: seen.append(X) or make(X, *rest))
    CertifiedSparsePCA(1, 3).fit(counts)
    assert seen[0] is counts


def test_a_pass_moves_the_bar(tmp_path, monkeypatch):
    FRAME.to_parquet(tmp_path / "a.parquet", row_group_size=1000)
    drawn = []

    class Line(live.Line):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            drawn.extend([self.__rich__().plain] if name == "read" else [])

    monkeypatch.setattr("certpca.io.stream.LEAST_CELLS", 0)
    monkeypatch.setattr(live, "_PATIENCE", -1)
    monkeypatch.setattr(live, "_shown", [Line()])
    load(tmp_path / "a.parquet")
    assert f"[{'#' * 12}{'-' * 12}]  50%  reading" in drawn[-3]
    assert "[" not in drawn[-1]
