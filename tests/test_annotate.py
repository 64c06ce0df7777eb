import anndata
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import certpca
from certpca import InputError, Instance


@pytest.fixture
def X():
    """Genes 0 and 1 vary most, and then the pairs 4, 5 and 8, 9."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 12))
    X[:, [0, 1, 4, 5, 8, 9]] += np.repeat(rng.normal(size=(60, 3)) * [9, 4, 3], 2, axis=1)
    return X


@pytest.fixture
def adata(X):
    adata = anndata.AnnData(sparse.csr_matrix(X), layers={"reversed": X[:, ::-1].copy()})
    adata.var_names = ["g0", "g1", "ID", "Class", *(f"g{i}" for i in range(4, 12))]
    adata.var["highly_variable"] = np.arange(12) > 1
    return adata


def chosen(adata, key="pca"):
    return np.flatnonzero(adata.var[f"{key}_selected"]).tolist()


@pytest.mark.parametrize("backed", [None, "r"])
def test_the_result_is_stored_as_scanpy_stores_a_pca(X, adata, backed, tmp_path):
    adata.write_h5ad(tmp_path / "in.h5ad")
    source = anndata.read_h5ad(tmp_path / "in.h5ad", backed=backed)
    certpca.annotate(source, 4, 2, rotate="varimax", certificate=True, copy=True).write_h5ad(
        tmp_path / "out.h5ad"
    )
    assert not source.obsm
    assert certpca.annotate(source, 4, 2, rotate="varimax") is None
    back = anndata.read_h5ad(tmp_path / "out.h5ad")
    for stored in source, back:
        record = stored.uns["pca"]
        assert chosen(stored) == [4, 5, 8, 9]
        assert list(record["features"]) == ["g4", "g5", "g8", "g9"]
        assert_allclose(stored.obsm["X_pca"], (X - X.mean(axis=0)) @ stored.varm["PCs"], atol=1e-10)
        assert_allclose(record["variance"], stored.obsm["X_pca"].var(axis=0, ddof=1))
        assert_allclose(record["variance_ratio"], record["variance"] / X[:, 2:].var(axis=0, ddof=1).sum())
    verdict = certpca.verify(
        Instance.from_data(back, mask="highly_variable"), record["certificate"].tobytes()
    )
    assert verdict.upper_bound == pytest.approx(record["upper_bound"])


@pytest.mark.parametrize(
    ("keywords", "genes"),
    [
        ({"mask_var": None}, [0, 1]),
        ({"mask_var": list(np.arange(12) > 5)}, [8, 9]),
        ({"layer": "reversed"}, [10, 11]),
    ],
)
def test_masks_and_layers(adata, keywords, genes, tmp_path):
    certpca.annotate(adata, 2, **keywords)
    assert chosen(adata) == genes
    adata.write_h5ad(tmp_path / "out.h5ad")


def test_another_pca_is_kept(adata):
    adata.obsm["X_pca"] = np.ones((60, 5))
    with pytest.raises(InputError, match=r"already has obsm\['X_pca'\]"):
        certpca.annotate(adata, 2)
    for k in 4, 2:  # our own entry may be replaced
        certpca.annotate(adata, k, key_added="spca")
    assert (chosen(adata, "spca"), adata.obsm["X_pca"].shape) == ([4, 5], (60, 5))
    certpca.annotate(adata, 2, overwrite=True)
    assert_allclose(adata.obsm["X_pca"], adata.obsm["spca"])


def test_raw_counts_and_an_open_gap_are_warnings(X):
    with pytest.warns(UserWarning, match="raw counts"):
        certpca.annotate(anndata.AnnData(np.abs(X).round()), 2)
    with pytest.warns(UserWarning, match="nothing is proven"):
        certpca.annotate(anndata.AnnData(X), 2, bound="none")
