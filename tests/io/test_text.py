"""One clean table, saved as text in many ways, is one array with one set of names."""

import bz2
import gzip
import re

import numpy as np
import pandas as pd
import pytest

from certpca import InputError, Instance
from certpca.io import load
from certpca.io.decoding import decoded


def short_header(frame, **keywords):
    return frame.to_csv(index_label=False, **keywords)


def grouped(frame, marks):
    return frame.map(lambda x: f"{x:,.3f}".translate(str.maketrans(",.", marks)))


FORMS = {
    "no row names": lambda f: f.to_csv(index=False),
    "empty corner": lambda f: f.to_csv(),
    "named corner": lambda f: f.to_csv(index_label="sample"),
    "write.csv": lambda f: f.set_axis(map(str, range(1, 13))).to_csv(quoting=2),
    "write.table": lambda f: short_header(f, sep=" ", quoting=2),
    "short header": lambda f: short_header(f, sep="\t"),
    "short header, numbered": lambda f: short_header(f.reset_index(drop=True)),
    "tabs": lambda f: f.to_csv(sep="\t"),
    "bars": lambda f: f.to_csv(sep="|"),
    "semicolons": lambda f: f.to_csv(sep=";"),
    "decimal commas": lambda f: f.to_csv(sep=";", decimal=",", index=False),
    "decimal commas, tabs": lambda f: f.to_csv(sep="\t", decimal=","),
    "decimal commas, quoted": lambda f: f.to_csv(decimal=","),
    "thousands commas": lambda f: grouped(f, ",.").to_csv(),
    "thousands points": lambda f: grouped(f, ".,").to_csv(sep=";"),
    "thousands spaces": lambda f: grouped(f, "\u00a0,").to_csv(sep=";"),
    "typeset minus": lambda f: f.to_csv().replace("-", "\u2212"),
    "exponents": lambda f: f.to_csv(float_format="%.18e"),
    "spaces after commas": lambda f: f.to_csv().replace(",", ", "),
    "BOM": lambda f: f.to_csv(index=False).encode("utf-8-sig"),
    "UTF-16": lambda f: f.to_csv(sep="\t").encode("utf-16"),
    "Windows-1252": lambda f: f.to_csv(lineterminator="\r\n").encode("cp1252"),
    "old Mac lines": lambda f: f.to_csv(lineterminator="\r"),
    "title": lambda f: "Table 1\n" + f.to_csv(index=False),
    "padded title": lambda f: "Table 1,,,,,,\n,,,,,,\n" + f.to_csv(),
    "title with commas": lambda f: "Size, shape, and more\nExported,2024\n\n" + f.to_csv(),
    "Excel's sep line": lambda f: "sep=;\n" + f.to_csv(sep=";", decimal=","),
    "comments": lambda f: "# made by a script\n# rows: 12\n" + f.to_csv() + "# end\n",
    "GEO": lambda f: "!Sample_count" + "\t1" * 6 + "\n" + f.to_csv(sep="\t") + "!series_matrix_table_end\n",
    "savetxt header": lambda f: "# " + f.to_csv(index=False),
    "units": lambda f: f.to_csv().replace("\n", "\n,cm,cm,-,kg,kg,-\n", 1),
    "blank rows": lambda f: f.to_csv().replace("\n", "\n\n,,,,,,\n"),
    "trailing delimiters": lambda f: f.to_csv().replace("\n", ",\n"),
    "trailing delimiters below the header": lambda f: (
        f.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "blank first column": lambda f: re.sub(r"(?m)^(?=.)", ",", f.to_csv()),
    "totals and a remark": lambda f: (
        pd.concat([f, f.sum().to_frame("Total").T]).to_csv() + "\nSource: ours\n"
    ),
    "row numbers": lambda f: f.reset_index(drop=True).to_csv(),
    "row numbers twice": lambda f: f.reset_index(drop=True).rename_axis("Unnamed: 0").reset_index().to_csv(),
    "row numbers under any name": lambda f: f.set_axis(range(101, 113)).to_csv(index_label="lfd"),
    "row numbers last": lambda f: f.assign(n=range(1, 13)).to_csv(),
    "IDs": lambda f: f.set_axis(np.arange(12) * 7919 % 1000 + 5000).to_csv(index_label="PatientID"),
    "IDs in the middle": lambda f: (
        f.assign(sample_id=np.arange(12) * 7 % 12).iloc[:, [0, 6, 1, 2, 3, 4, 5]].to_csv()
    ),
    "text columns": lambda f: f.assign(kind=["a;b", "c, d"] * 6, day="2024-01-02", notes=None).to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits_and_names(form, frame, write):
    instance = load(write(FORMS[form](frame)))
    assert instance.source.kind == "data"
    assert instance.feature_names == tuple(frame.columns)
    assert instance.matrix.digest(2) == Instance.from_data(frame).matrix.digest(2)


@pytest.mark.parametrize(("name", "compress"), [("t.csv.gz", gzip.compress), ("T.TSV.BZ2", bz2.compress)])
def test_compressed(name, compress, frame, write):
    assert load(write(compress(frame.to_csv().encode()), name)).matrix.digest(2) == Instance.from_data(
        frame
    ).matrix.digest(2)


@pytest.mark.parametrize("style", ["%r", "%.18e", "%.40g"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_numbers_are_rounded_correctly(style, decimal, write):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 200)) * 10.0 ** rng.integers(-30, 30, size=(400, 200))
    X[0, :2] = 2.0**53 + 2, 5e-324
    text = "\n".join(";".join(style % x for x in row) for row in X.tolist())
    assert load(write(text.replace(".", decimal))).matrix.digest(2) == Instance.from_data(X).matrix.digest(2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_text_is_decoded_as_it_was_written(encoding):
    rng = np.random.default_rng(0)
    letters = list("#%!,1a \né°µß€" + "βж建😀" * (encoding != "cp1252"))
    for length in [*range(40)] * 5 + [100_000]:
        text = "".join(rng.choice(letters, length)) + "é,"
        assert decoded(text.encode(encoding)) == text


def test_percent_currency_and_stars(write):
    instance = load(write('a,b,c\n12.3%,"$1,200.50",.45**\n7%,-$3.00,-.2\n1%,$4,.1*\n'))
    assert instance.matrix.digest(2) == Instance.from_data(
        [[0.123, 1200.5, 0.45], [0.07, -3, -0.2], [0.01, 4, 0.1]]
    ).matrix.digest(2)


def test_what_is_left_out_is_named(frame, write):
    text = "A title\n" + frame.assign(tissue="liver").reset_index(drop=True).to_csv(index_label="id")
    notes = " ".join(load(write(text)).source.notes)
    assert "1 (A title)" in notes
    assert "as text: tissue" in notes
    assert "IDs: id" in notes


def test_genes_in_rows(frame, write):
    genes = frame.T.set_axis(["TP53", "NA", "nan", "007", "2310009E13", "Total"])
    instance = load(write(genes.to_csv(index_label="gene")), transpose=True)
    assert instance.feature_names == tuple(genes.index)
    assert instance.matrix.digest(2) == Instance.from_data(frame).matrix.digest(2)
    assert (instance.source.transpose, instance.source.shape) == (True, (12, 6))


@pytest.mark.parametrize("keywords", [{"index": False}, {}, {"index_label": "sample"}])
def test_the_default_header_of_pandas_is_no_sample(keywords, frame, write):
    instance = load(write(frame.set_axis(range(6), axis=1).to_csv(**keywords)))
    assert instance.matrix.digest(2) == Instance.from_data(frame).matrix.digest(2)


@pytest.mark.parametrize("index", [True, False])
def test_no_header(index, frame, write):
    instance = load(write(frame.to_csv(header=False, index=index)))
    assert instance.matrix.digest(2) == Instance.from_data(frame).matrix.digest(2)
    assert instance.feature_names[0] == "x0"


def test_small_whole_numbers_are_all_data(write):
    X = [[1, 2, 3], [2, 7, 1], [3, 0, 8], [4, 4, 4]]
    assert load(write("\n".join(",".join(map(str, row)) for row in X))).matrix.digest(
        2
    ) == Instance.from_data(X).matrix.digest(2)


def test_spaces_and_tabs_mixed(write):
    assert load(write("1 2.5\n  3   4.5\n 7\t1\n")).matrix.digest(2) == Instance.from_data(
        [[1, 2.5], [3, 4.5], [7, 1]]
    ).matrix.digest(2)


def test_one_column(write):
    assert load(write("a\n1.5\n2.5\n7\n")).matrix.digest(2) == Instance.from_data(
        [[1.5], [2.5], [7]]
    ).matrix.digest(2)


@pytest.mark.parametrize("cell", ["", "NA", "nan", "Inf", "-inf", "#DIV/0!", "1e999", "<0.1", "oops", "1_0"])
@pytest.mark.parametrize("row", [0, 5, 11])
def test_a_bad_cell_is_named(cell, row, frame, write):
    frame = frame.astype(object)
    frame.iloc[row, 1] = cell
    content = re.escape(repr(cell)) if cell else "empty"
    with pytest.raises(InputError, match=rf"Line {row + 2}, column 3 \(Größe\) is {content}"):
        load(write(frame.to_csv()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no numbers"),
        ("a,b\n1.5,2\n3\n4,5\n", "Line 3, column 2 .b. is empty"),
        ("a,b\n1.5,2\n3,4,5\n4,5\n7,1\n", "Line 3, column 3 is '5', but the header ends"),
        ("n,a,b\nu,1.5,2\nv,3,1\nw,,\n", "Line 4, column 2 .a. is empty"),
        ("n,a,b\nu,,\nv,3.5,1\nw,2,7\n", "Line 2, column 2 .a. is empty"),
        ("n,a,b\nu,NA,NA\nv,3.5,1\nw,2,7\n", "Line 2, column 2 .a. is 'NA'"),
        ("1.5,oops,2\n3,4,5.5\n1,1,2\n0,3,3\n", "Line 1, column 2 is 'oops'.*--header"),
        ("oops,1.5,2\n3.5,4,5.5\n1,1,2\n0,3,3\n", "Line 1, column 1 is 'oops'"),
        ("NA,1.5,2\n3,4,5.5\n1,1,2\n0,3,3\n", "Line 1, column 1 is 'NA'"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,1,z\n', "Line 2 has a misplaced quote"),
        ("a;b\n0,5;1.5\n2,25;2.5\n0,1;3,5\n4,5;1\n", "Line 2, column 2 .b. is '1.5'"),
        ("a,b\n1.5,2\n3,1\na,b\n4,5\n", "second table starts at line 4"),
        (b"PK\x03\x04\x00\x00\x81", "not text"),
    ],
)
def test_damaged_tables(text, message, write):
    with pytest.raises(InputError, match=message):
        load(write(text))


def test_an_ambiguous_mark_needs_the_option(write):
    path = write("a\tb\n1,234\t2,500\n3,100\t17\n5\t1\n")
    with pytest.raises(InputError, match=r"Line 2 has '1,234'.*--decimal"):
        load(path)
    assert load(path, decimal=",").matrix.digest(2) == Instance.from_data(
        [[1.234, 2.5], [3.1, 17], [5, 1]]
    ).matrix.digest(2)
    assert load(path, decimal=".").matrix.digest(2) == Instance.from_data(
        [[1234, 2500], [3100, 17], [5, 1]]
    ).matrix.digest(2)


def test_points_that_may_group_thousands_need_the_option(write):
    path = write("a\tb\n133\t786\n189\t1.032\n139\t804\n63\t58\n")
    with pytest.raises(InputError, match=r"1\.032.*--decimal"):
        load(path)
    assert load(path, decimal=",").diagonal[1] == pytest.approx(np.var([786, 1032, 804, 58], ddof=1))


def test_an_ambiguous_header_needs_the_option(frame, write):
    path = write(frame.set_axis([400, 410, 420, 430, 440, 450], axis=1).to_csv(index=False))
    with pytest.raises(InputError, match=r"Line 1 .400, 410.*--header.*--no-header"):
        load(path)
    assert load(path, header=True).feature_names[:2] == ("400", "410")
    assert load(path, header=False).source.shape == (13, 6)


def test_an_ambiguous_first_column_needs_the_option(frame, write):
    path = write(frame.set_axis(np.arange(12) ** 2).to_csv(index_label="tag"))
    with pytest.raises(InputError, match=r"Column 1 .tag.*--row-names.*--no-row-names"):
        load(path)
    assert load(path, row_names=True).matrix.digest(2) == Instance.from_data(frame).matrix.digest(2)
    assert load(path, row_names=False).feature_names[0] == "tag"


def test_a_first_column_that_swamps_the_rest_is_pointed_out(frame, write):
    path = write(frame.set_axis(np.arange(12) * 7 % 12 * 10**6).to_csv(index_label="tag"))
    assert "Nearly all the variance is in tag" in load(path).source.notes[0]


@pytest.mark.parametrize(("delimiter", "group"), [("\t", ","), ("|", ","), (";", " "), ("\t", " ")])
def test_the_marks_in_millions_are_no_delimiters(write, delimiter, group):
    X = np.random.default_rng(0).integers(10**6, 10**12, size=(6, 3))
    lines = [delimiter.join(f"{x:,}".replace(",", group) for x in row) for row in X.tolist()]
    assert load(write("\n".join(lines))).diagonal == pytest.approx(X.var(axis=0, ddof=1))
