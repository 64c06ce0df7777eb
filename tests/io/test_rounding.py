"""No reader hands on a whole number that float64 has changed."""

import re
import zipfile
from decimal import Decimal

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
import scipy.io
from scipy import sparse

from certpca import InputError
from certpca.io import load
from certpca.options import Reading

BASE = 1_700_000_000_000_000_000
X = np.column_stack([np.arange(50) % 2, BASE + np.arange(50)])  # the second column has the variance 212.5
FRAME = pd.DataFrame({"half": X[:, 0] / 2, "time": X[:, 1]})
REFUSED = r"past 2\^53"


def excel(frame, path):
    """openpyxl rounds what it writes, so the digits are put in afterwards."""
    frame.assign(time=7_000_000 + np.arange(50)).to_excel(draft := path.with_stem("draft"), index=False)
    with zipfile.ZipFile(draft) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(
                name, re.sub(rb"<v>70000(\d\d)<", b"<v>%d\\1<" % (BASE // 100), source.read(name))
            )


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["X"] = X.T
        file["X"].attrs["MATLAB_class"] = "int64"
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def integer64(path, values):
    """A data frame as data.table saves it, with 64-bit integers in the bits of doubles."""
    frame = pd.DataFrame({"half": X[:, 0] / 2, "time": values.view(np.float64)})
    stored = rdata.conversion.convert_python_to_r_data(frame)
    column = stored.object.value[1]
    column.attributes = rdata.conversion.ConverterFromPythonToR().convert_to_r_attributes(
        {"class": np.array(["integer64"])}
    )
    column.info.attributes = column.info.object = True
    rdata.unparser.unparse_file(path, stored, file_type="rds")


WRITERS = {
    "plain.csv": lambda p: FRAME.to_csv(p, index=False),
    "negative.csv": lambda p: (-FRAME).to_csv(p, index=False),
    "grouped.tsv": lambda p: FRAME.assign(time=[f"{t:,}" for t in X[:, 1]]).to_csv(p, sep="\t", index=False),
    "decimals.csv": lambda p: FRAME.assign(time=[f"{t},00" for t in X[:, 1]]).to_csv(p, sep=";", decimal=","),
    "late.csv": lambda p: p.write_text("a,b\n" + "0.5,1\n1.5,2\n" * 40_000 + f"2.5,{2**53 + 1}\n"),
    "a.xlsx": lambda p: excel(FRAME, p),
    "a.parquet": FRAME.to_parquet,
    "nullable.parquet": FRAME.astype({"time": "UInt64"}).to_parquet,
    "decimal.parquet": FRAME.assign(time=list(map(Decimal, X[:, 1].tolist()))).to_parquet,
    "a.npy": lambda p: np.save(p, X),
    "sparse.npz": lambda p: sparse.save_npz(p, sparse.csr_array(X)),
    "a.mat": lambda p: scipy.io.savemat(p, {"X": X}),
    "v73.mat": matlab_73,
    "integer.mtx": lambda p: scipy.io.mmwrite(p, sparse.coo_array(X)),
    "real.mtx": lambda p: p.write_text(
        f"%%MatrixMarket matrix array real general\n2 1\n{BASE}\n{BASE + 1}\n"
    ),
    "a.h5ad": lambda p: anndata.AnnData(X).write_h5ad(p),
    "a.rds": lambda p: integer64(p, X[:, 1].copy()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_rounded_whole_number_is_refused(name, tmp_path):
    WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match=REFUSED):
        load(tmp_path / name)


def test_the_message_names_the_column_and_the_number(write):
    with pytest.raises(InputError, match=rf"Column 2 \(time\) has {BASE + 1}\."):
        load(write(FRAME.to_csv(index=False)))


@pytest.mark.parametrize("cell", ["1.7e18", "1.2345e20", "1.700000000000000001E+18", str(BASE), str(2**53)])
def test_floats_and_exact_whole_numbers_are_read(write, cell):
    instance = load(write(f"a,b\n0.5,0\n1.5,{cell}\n2,0\n"))
    assert instance.diagonal[1] == pytest.approx(float(cell) ** 2 / 3)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_long_numbers_may_label_the_rows(suffix, tmp_path):
    frame, path = FRAME[["time", "half"]], tmp_path / f"a{suffix}"
    save = {".csv": lambda p: frame.to_csv(p, index=False), ".parquet": frame.to_parquet}
    save.get(suffix, lambda p: excel(frame, p))(path)
    assert load(path, row_names=True).feature_names == ("half",)


def test_integer64_from_r_is_read_as_integers(tmp_path):
    integer64(tmp_path / "a.rds", 3 * np.arange(50, dtype=np.int64))
    assert load(tmp_path / "a.rds").diagonal[1] == pytest.approx(9 * 212.5)


def test_an_instance_keeps_every_reading_option(write):
    options = {"standardize": True, "transpose": True, "header": True, "row_names": False, "decimal": ","}
    instance = load(write("1;2;3\n1,5;2;7\n4;0,5;1\n"), **options)
    assert instance.reading == Reading(**options, input="data")
    with pytest.raises(InputError, match="header must be True or False"):
        load(write("1,2\n3,5\n1,1\n"), header="no")
