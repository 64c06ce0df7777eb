import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import certpca
from certpca import InputError, Instance, load
from certpca.certificate import reading_of
from certpca.instance import generators

COUNTS = np.random.default_rng(0).poisson(0.7, (30, 6)).astype(np.float32)
MARKS = np.array([True, False, True, True, False, True])


@pytest.fixture(params=[np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def path(request, tmp_path):
    var = pd.DataFrame({"highly_variable": MARKS, "size": np.arange(6)}, list("abcdef"))
    layers = {"counts": request.param(COUNTS)}
    anndata.AnnData(request.param(np.log1p(COUNTS)), var=var, layers=layers).write_h5ad(tmp_path / "a.h5ad")
    return tmp_path / "a.h5ad"


@pytest.fixture(params=["file", "memory", "backed"])
def read(request, path):
    if request.param == "file":
        return lambda **options: load(path, **options)
    data = anndata.read_h5ad(path, backed="r" if request.param == "backed" else None)
    return lambda **options: Instance.from_data(data, **options)


@pytest.mark.parametrize("mask", ["highly_variable", MARKS])
def test_a_layer_and_a_mask(read, mask):
    instance = read(layer="counts", mask=mask, drop=["b", "c"])
    assert instance.feature_names == ("a", "d", "f")
    assert instance.matrix.digest(2) == Instance.from_data(COUNTS[:, [0, 3, 5]]).matrix.digest(2)
    assert "raw counts" in instance.notes[-1]
    assert not read().notes


def test_a_certificate_records_them(path):
    made = Instance.from_data(anndata.read_h5ad(path), layer="counts", mask=MARKS)
    certificate = certpca.solve(made, 2, certificate=True).certificate
    assert certpca.verify(load(path, **reading_of(certificate)), certificate)


def test_wrong_layers_and_masks(read):
    for options, message in [
        ({"layer": "count"}, "nearest: 'counts'"),
        ({"layer": "counts", "key": "X"}, "not both"),
        ({"mask": "highly"}, "nearest: 'highly_variable'"),
        ({"mask": "size"}, "true or false"),
        ({"mask": MARKS[1:]}, "5 entries, for 6"),
        ({"mask": MARKS & False}, "keeps no feature"),
        ({"mask": [0, 2]}, "True or False for each"),
    ]:
        with pytest.raises(InputError, match=message):
            read(**options)


def test_other_data_has_no_mask():
    with pytest.raises(InputError, match="for AnnData"):
        Instance.from_data(COUNTS, mask=MARKS)


def test_generated_instances_are_of_the_public_class():
    assert isinstance(generators.wigner(20, 3, 5), Instance)
    assert isinstance(generators.block_spiked(40, 5, 30), Instance)
