"""Formats that announce themselves are read as they specify, with no option."""

import csv
import gzip
import io
import random

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
import scipy.io
import xlwt

from certpca import InputError, Instance, load
from tests.io.published import GENES, GROUPS, SAMPLES, TEXTS, X, same, save_10x, save_10x_hdf5
from tests.io.test_fuzz import mutated

FRAME = pd.DataFrame(X, SAMPLES, GENES)
TABLES = ["series matrix", "GCT 1.2", "GCT 1.3", "featureCounts", "HTSeq", "MaxQuant", "BIOM"]


def cells_of(name):
    rows = [line.split("\t") for line in TEXTS[name][1].splitlines()]
    return [[cell.strip('"') for cell in row] + [""] * (max(map(len, rows)) - len(row)) for row in rows]


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("saved", ["plain", "Windows", "UTF-16", "gzip"])
def test_each_text_format(name, saved, write):
    kind, text = TEXTS[name]
    content = {
        "plain": text,
        "Windows": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "UTF-16": text.encode("utf-16"),
        "gzip": gzip.compress(text.encode()),
    }[saved]
    instance = load(write(content, "a.txt" + ".gz" * (saved == "gzip")))
    assert same(instance, X)
    assert instance.source.format == kind
    assert kind == "libsvm" or instance.feature_names == tuple(GENES)
    assert kind in ("arff", "libsvm") or [name[-4:] for name in instance.sample_names] == SAMPLES


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("delimiter", [",", ";", "sheet"])
def test_saved_again_by_a_spreadsheet(name, delimiter, write, tmp_path):
    if delimiter == "sheet":
        book = openpyxl.Workbook()
        for row in cells_of(name):
            book.active.append([int(cell) if cell.isdecimal() else cell for cell in row])
        book.save(path := tmp_path / "a.xlsx")
    else:
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(cells_of(name))
        path = write(text.getvalue())
    assert same(load(path), X)
    assert load(path).feature_names == tuple(GENES)


@pytest.mark.parametrize("name", ["featureCounts", "HTSeq", "MaxQuant"])
@pytest.mark.parametrize("index", [None, 0])
def test_a_frame_is_read_as_its_file(name, index):
    frame = pd.read_csv(io.StringIO(TEXTS[name][1]), sep="\t", comment="#", index_col=index)
    assert same(Instance.from_data(frame), X)


@pytest.mark.parametrize("name", ["featureCounts", "HTSeq", "MaxQuant"])
def test_headings_in_another_order_and_case(name, write):
    frame = pd.read_csv(io.StringIO(TEXTS[name][1]), sep="\t", comment="#")
    assert same(load(write(frame.iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False))), X[::-1])


@pytest.mark.parametrize("name", ["series matrix", "data set", "family", "GCT 1.3"])
def test_labels_from_the_description_of_the_samples(name, write):
    instance = load(write(TEXTS[name][1]), labels="state", drop="GSM1")
    assert instance.labels == GROUPS[1:]
    assert same(instance, np.delete(X, 1, axis=0))


def test_transpose_is_no_toggle(write):
    path = write(TEXTS["featureCounts"][1])
    assert same(load(path, transpose=True), X)
    assert same(load(path, transpose=False), X.T)
    assert load(path).source.transpose


def test_columns_overrule_a_format(write):
    path = write(TEXTS["Qualtrics"][1])
    assert load(path, columns=["Progress", "g[12]"]).feature_names == ("Progress", "g1", "g2")
    assert load(path, columns="*").feature_names == tuple(GENES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXTS["GCT 1.2"][1].replace("9\t6", "10\t6"), r"10 x 6 values, but it has 9 x 6.*--format text"),
        (
            "!Series_title\tx\n!series_matrix_table_begin\nID_REF\tGSM1\n!series_matrix_table_end\n",
            "no values",
        ),
        (TEXTS["family"][1].removesuffix("!sample_table_end\n"), "cut short"),
        (TEXTS["ARFF"][1] + "1,2\n", "Line 21 does not have one value"),
    ],
)
def test_damaged_files(text, message, write):
    with pytest.raises(InputError, match=message):
        load(write(text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TEXTS)
def test_mutated_files_end_in_a_result_or_a_message(name, write):
    rng, messages = random.Random(0), []
    choices = [{}, {}, {"missing": "mean"}, {"labels": "state"}, {"drop": "g1"}, {"format": TEXTS[name][0]}]
    for _ in range(80):
        try:
            assert np.isfinite(load(write(mutated(TEXTS[name][1], rng)), **rng.choice(choices)).dense()).all()
        except InputError as error:
            messages.append(str(error))
    assert not [message for message in messages if "Cannot read" in message]


@pytest.mark.parametrize("prefix", ["", "GSM1_liver_"])
def test_10x_as_a_folder_or_by_its_matrix(prefix, tmp_path):
    save_10x(tmp_path, prefix)
    for path in tmp_path, tmp_path / f"{prefix}matrix.mtx":
        instance = load(path)
        assert same(instance, X)
        assert (instance.feature_names, instance.sample_names) == (tuple(GENES), SAMPLES)
    assert same(load(path, format="table"), X.T)


def test_10x_antibodies_are_kept_apart_from_genes(tmp_path):
    save_10x(tmp_path, types=["Gene Expression"] * 7 + ["Antibody Capture"] * 2)
    assert same(load(tmp_path), X[:, :7])
    assert same(load(tmp_path, key="Antibody Capture"), X[:, 7:])


@pytest.mark.parametrize(("group", "names"), [("matrix", "features/name"), ("mm10", "gene_names")])
def test_10x_as_hdf5(group, names, tmp_path):
    save_10x_hdf5(tmp_path / "a.h5", group, names)
    assert same(load(tmp_path / "a.h5"), X)
    assert load(tmp_path / "a.h5").feature_names == tuple(GENES)


@pytest.mark.parametrize(("name", "save"), [("a.sav", pyreadstat.write_sav), ("a.dta", pyreadstat.write_dta)])
def test_spss_and_stata(name, save, tmp_path):
    save(FRAME.assign(site="north", day=pd.date_range("2024-01-01", periods=6)), tmp_path / name)
    assert same(load(tmp_path / name), X)


def test_the_missing_codes_that_spss_declares(tmp_path):
    pyreadstat.write_sav(FRAME.astype(float), tmp_path / "a.sav", missing_ranges={"g0": [float(X[2, 0])]})
    assert same(load(tmp_path / "a.sav", missing="drop-samples"), X[X[:, 0] != X[2, 0]])


def test_xls_and_text_that_is_called_xls(tmp_path, write):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for i, row in enumerate([GENES, *X.tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
        sheet.write(i, 9, 45000 + 9 * i * i if i else "visit", xlwt.easyxf(num_format_str="YYYY-MM-DD"))
    book.save(tmp_path / "a.xls")
    assert same(load(tmp_path / "a.xls"), X)
    assert same(load(write(FRAME.to_csv(sep="\t"), "b.xls")), X)


def test_styles_take_no_room_and_errors_are_named(tmp_path):
    FRAME.to_excel(path := tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(path)
    book.active.row_dimensions[1048576].height = 20
    book.active["XFD1048570"].number_format = "0.0"
    book.save(path)
    assert same(load(path), X)
    book.active["C3"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match=r"Row 3, column 3 \(g1\) is '#DIV/0!', a spreadsheet error"):
        load(path)


def test_a_matrix_in_a_struct(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"Problem": {"name": "x", "inner": {"X": X}, "b": np.ones(3)}})
    assert same(load(tmp_path / "a.mat"), X)
    assert load(tmp_path / "a.mat").source.key == "Problem.inner.X"


def test_an_opaque_matlab_variable_spoils_no_other(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"X": X})
    tag = lambda *words: np.array(words, "<u4").tobytes()  # noqa: E731
    small = lambda text: tag(1, len(text)) + text.ljust(8, b"\0")  # noqa: E731
    string = tag(6, 8, 17, 0) + small(b"s") + small(b"MCOS") + small(b"string") + tag(14, 0)
    path.write_bytes(path.read_bytes() + tag(14, len(string)) + string)
    assert same(load(path), X)


def test_r_frames_with_dates_matrices_and_repeated_names(tmp_path):
    converter = rdata.conversion.ConverterFromPythonToR()
    frame = pd.DataFrame({"a": X[:, 0] * 1.0, "b": X[:, 1] * 1.0, "m": 0.0, "visit": 18000.0 + X[:, 0]})
    stored = rdata.conversion.convert_python_to_r_data(frame)
    stored.object.value[2] = converter.convert_to_r_object(X[:, 2:] * 1.0)
    visit = stored.object.value[3]
    visit.attributes = converter.convert_to_r_attributes({"class": np.array(["Date"])})
    visit.info.attributes = visit.info.object = True
    node = stored.object.attributes
    while node.tag.value.value != b"names":
        node = node.value[1]
    node.value[0].value[1].value = b"a"
    rdata.unparser.unparse_file(tmp_path / "a.rds", stored, file_type="rds")
    instance = load(tmp_path / "a.rds")
    assert same(instance, X)
    assert instance.feature_names[:3] == ("a", "a", "m.1")


def test_a_matrix_in_an_r_list(tmp_path):
    rdata.write_rda(tmp_path / "a.rda", {"study": {"x": X * 1.0, "y": np.arange(6.0)}, "title": "words"})
    assert same(load(tmp_path / "a.rda"), X)


def test_anndata_in_memory_and_in_a_file(tmp_path):
    data = anndata.AnnData(X * 1.0, FRAME[[]].assign(state=GROUPS), FRAME.T[[]], layers={"raw": X * 2.0})
    data.raw = anndata.AnnData(X * 3.0, var=FRAME.T[[]])
    data.write_h5ad(tmp_path / "a.h5ad")
    for read in lambda **o: load(tmp_path / "a.h5ad", **o), lambda **o: Instance.from_data(data, **o):
        for key, factor in (None, 1), ("layers/raw", 2), ("raw/X", 3):
            instance = read(key=key, labels="state", drop="g0")
            assert same(instance, factor * X[:, 1:])
            assert (instance.labels, instance.sample_names) == (GROUPS, SAMPLES)
        with pytest.raises(InputError, match="--key raw/X or --key layers/raw"):
            read(key="raw")
