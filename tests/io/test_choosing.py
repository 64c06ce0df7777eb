"""--drop, --columns, --labels, --missing and --na, and the refusals that lead to them."""

import io
import json
from fractions import Fraction

import numpy as np
import pandas as pd
import polars
import pytest
from click.testing import CliRunner
from scipy import sparse

from certpca import InputError, Instance, load, solve, verify
from certpca.cli.solve import solve as solve_command
from certpca.cli.verify import verify as verify_command
from certpca.io.identity import identifying, written_out
from certpca.report import phrases
from tests.io.published import GENES, GROUPS, SAMPLES, TEXTS, X, by_gene, lines, same

FRAME = pd.DataFrame(X, SAMPLES, GENES)
NOISE = np.random.default_rng(0).normal(size=(30, 4)).round(2)


@pytest.fixture(params=["csv", "parquet", "npz", "pandas", "polars", "array", "sparse"])
def read(request, tmp_path):
    """Each way in which a frame's numbers and names can arrive."""

    def read(frame, **options):
        path, kind = tmp_path / f"a.{request.param}", request.param
        if kind in ("csv", "parquet"):
            getattr(frame, f"to_{kind}")(path)
        elif kind == "npz":
            np.savez(path, X=frame.to_numpy(), feature_names=list(frame))
        elif kind in ("pandas", "polars"):
            return Instance.from_data(frame if kind == "pandas" else polars.from_pandas(frame), **options)
        else:
            values = frame.to_numpy() if kind == "array" else sparse.coo_array(frame.to_numpy())
            return Instance.from_data(values, feature_names=frame.columns, **options)
        return load(path, **options)

    return read


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"drop": "g0"}, range(1, 9)),
        ({"drop": ["g0, g1", "g[4-8]"]}, [2, 3]),
        ({"columns": ["g7", "g2"]}, [2, 7]),
        ({"columns": "g[0-3]", "drop": "g1", "labels": "g0"}, [2, 3]),
    ],
)
def test_choosing_columns(options, kept, read):
    instance = read(FRAME, **options)
    assert same(instance, X[:, kept])
    assert instance.feature_names == tuple(GENES[j] for j in kept)
    assert instance.labels == (list(map(str, X[:, 0])) if "labels" in options else None)


@pytest.mark.parametrize("option", ["drop", "columns", "labels"])
def test_a_name_that_matches_nothing(option, read):
    with pytest.raises(InputError, match=rf"--{option} 'G3' matches nothing. The nearest: 'g3'"):
        read(FRAME, **{option: "G3"})


@pytest.mark.parametrize("how", ["refuse", "drop-samples", "drop-features", "mean"])
def test_missing_cells(how, read):
    values = NOISE.copy()
    values[3, 1], values[7, 1], values[7, 2] = np.nan, -5.5, np.nan
    frame = pd.DataFrame(values, columns=list("abcd"))
    if how == "refuse":
        with pytest.raises(InputError, match=r"--missing drop-samples|NaN"):
            read(frame)
        return
    instance, filled = read(frame, missing=how, na=-5.5), NOISE.copy()
    for rows, j in ([3, 7], 1), ([7], 2):
        others = np.delete(NOISE[:, j], rows).tolist()
        filled[rows, j] = float(sum(map(Fraction, others))) / len(others)
    expected, counts = {
        "drop-samples": (np.delete(NOISE, [3, 7], axis=0), (2, 0, 0)),
        "drop-features": (NOISE[:, [0, 3]], (0, 2, 0)),
        "mean": (filled, (0, 0, 3)),
    }[how]
    assert same(instance, expected)
    source = instance.source
    assert (source.dropped_samples, source.dropped_features, source.filled_cells) == counts
    assert np.isnan(frame.iloc[3, 1])


def test_columns_go_before_their_cells_are_checked(write):
    path = write("a,bad,b\n1.5,oops,2\n3,9007199254740993,1\n4,,7\n0,2,2\n")
    assert load(path, drop="bad").feature_names == ("a", "b")


@pytest.mark.parametrize("cell", ["<0.1", "Inf", "n.d."])
def test_only_missing_cells_are_filled(cell, write):
    path = write(f"a,b\n1.5,{cell}\n3,1\n4,7\n")
    with pytest.raises(InputError, match="--na"):
        load(path, missing="mean")
    assert same(load(path, missing="mean", na=cell), [[1.5, 4], [3, 1], [4, 7]])


def test_features_in_rows_are_chosen_by_name_too(write):
    instance = load(write(by_gene("gene")), transpose=True, drop=["GSM0", "g[0-5]"])
    assert same(instance, X[1:, 6:])


@pytest.mark.parametrize(
    "labels", [{}, {"index": False}, {"header": False}, {"index": False, "header": False}]
)
def test_a_matrix_loses_the_row_with_the_column(labels, write):
    A = pd.DataFrame(NOISE, columns=list("abcd")).corr().round(3)
    instance = load(write(A.to_csv(**labels)), drop="x1" if len(labels) == 2 else "b")
    assert np.array_equal(instance.dense(), A.drop(index="b", columns="b"))
    assert instance.feature_names == (("x0", "x2", "x3") if len(labels) == 2 else ("a", "c", "d"))


def test_patterns_and_lists_name_features(write):
    instance = Instance.from_data(FRAME)
    assert instance.indices_of("g[13]") == [1, 3]
    assert instance.indices_of("@" + str(write("g2\r\n\r\ng[78]\r\n", "list.txt"))) == [2, 7, 8]
    with pytest.raises(InputError, match="The nearest: 'g1'"):
        instance.indices_of("G1")


@pytest.mark.parametrize(
    "text",
    [
        by_gene("Gene_symbol", samples="abcdef"),
        by_gene("probeset", samples="abcdef").replace("\ng", "\n77"),
        by_gene("", samples="abcdef").replace("\ng", "\nENSG0000000000"),
        by_gene(""),
        by_gene("", samples="abcdef").replace("\n", "\n" + lines([["Group", *GROUPS]]), 1),
        by_gene("", samples=range(70, 10, -10)).replace("\n", "\n" + lines([["Site", *GROUPS]]), 1),
        by_gene("Sample", samples="abcdef").replace("\n", "\nLabel\t0\t0\t0\t1\t1\t1\n", 1),
        by_gene("gene_id", [("gene_length", "{}")], samples="abcdef"),
    ],
)
def test_the_orientation_is_asked_for(text, write):
    with pytest.raises(InputError, match="--transpose"):
        load(write(text))
    assert same(load(write(text), transpose=True), X)


def test_a_feature_with_no_name_gets_its_position(write):
    assert load(write(by_gene("gene").replace("g1\t", "\t")), transpose=True).feature_names[:2] == (
        "g0",
        "x1",
    )


@pytest.mark.parametrize("code", [-99.99, -999, 9999])
def test_a_missing_code_is_asked_about(code, write):
    values = NOISE.copy()
    values[:4, 2] = code
    path = write(lines([list("abcd"), *values]))
    with pytest.raises(InputError, match=rf"{code} looks like a code.*--na {code} with --missing.*--na none"):
        load(path)
    assert same(load(path, na="none"), values)
    assert same(load(path, na=code, missing="drop-samples"), NOISE[4:])


def test_counts_that_reach_a_code_are_data(write):
    counts = np.random.default_rng(0).geometric(0.02, size=(6, 5000))
    assert same(load(write(pd.DataFrame(counts).add_prefix("g").to_csv())), counts)


def test_class_codes(write):
    rows = [[*row, i % 3] for i, row in enumerate(NOISE)]
    assert same(load(write(lines([[*"abcd", "Class"], *rows]))), NOISE)
    for header, name in ([], "column:5"), ([[*"abcd", "target"]], "target"):
        path = write(lines(header + rows))
        with pytest.raises(InputError, match=f"class code.*--drop {name}"):
            load(path)
        assert same(load(path, drop=name), NOISE)
        assert load(path, labels=name).labels[:3] == ["0", "1", "2"]
        assert same(load(path, columns="*"), rows)


def test_a_second_table(write):
    first, second = (
        lines([["", *"abcd"], *([1990 + i, *row] for i, row in enumerate(part))], ",")
        for part in (NOISE[:20], NOISE[20:])
    )
    path = write(f"Returns\n\n{first}\n Yearly\n{second}\nA closing remark here\n")
    with pytest.raises(InputError, match=r"second table starts at line 25.*--key"):
        load(path)
    assert same(load(path, key="1"), NOISE[:20])
    assert same(load(path, key="2"), NOISE[20:])


def test_a_header_of_two_rows(write):
    columns = pd.MultiIndex.from_product([["Close", "Open"], ["A", "B"]], names=["Price", "Ticker"])
    frame = pd.DataFrame(NOISE, pd.date_range("2024-01-01", periods=30, name="Date"), columns)
    for instance in load(write(frame.to_csv())), Instance.from_data(frame):
        assert instance.feature_names == ("Close A", "Close B", "Open A", "Open B")
        assert same(instance, NOISE)


def test_a_file_and_its_frame_agree(write):
    text = "sample_id,IL-1β,IDS,NO,ok,site\n" + lines(
        [[7 * i % 6, *X[i, :3], i < 2, "north"] for i in range(6)], ","
    )
    for instance in load(write(text)), Instance.from_data(pd.read_csv(io.StringIO(text))):
        assert instance.feature_names == ("IL-1β", "IDS", "NO", "ok")
        assert same(instance, np.column_stack([X[:, :3], np.arange(6) < 2]))


def test_an_encoding_can_be_named(write):
    assert (
        load(write("рост,вес\n1,2\n3,5\n4,4\n".encode("cp1251")), encoding="cp1251").feature_names[1] == "вес"
    )
    with pytest.raises(InputError, match="no encoding called"):
        load(write("1,2\n"), encoding="runes")


def test_an_object_that_is_no_array_is_refused_at_once():
    class Endless:
        def __len__(self):
            return 10**6

        def __getitem__(self, index):
            return self

    with pytest.raises(InputError, match="Endless"):
        Instance.from_data(Endless())


def test_a_summary_names_the_format_the_first_names_and_the_rank(write):
    result = solve(load(write(TEXTS["GCT 1.2"][1]), drop="GSM[345]"), 4, 4)
    facts = dict(phrases.reading(result.input))
    assert "format: gct" in facts["Read as"]
    assert (facts["First features"], facts["First samples"]) == ("g0, g1, g2, g3, ...", "GSM0, GSM1, GSM2")
    assert "3 samples hold at most 2 components" in dict(phrases.effort(result))["Note"]


def test_a_stored_run_is_known_again_only_for_the_same_array(write, tmp_path):
    plain, counted = write(FRAME.to_csv()), write(TEXTS["HTSeq"][1], "counts.tsv")
    assert identifying(plain, {"transpose": False}, load(plain)) == {}
    assert identifying(counted, {}, load(counted)) == {"format": "htseq"}
    assert same(load(counted, format="htseq"), X)
    write("g1\ng2\n", "list.txt")
    assert written_out({"drop": "@list.txt", "key": "a"}, tmp_path) == {"drop": ["g1", "g2"], "key": "a"}


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_a_certificate_brings_its_options_back(write, tmp_path):
    path, names = write(FRAME.assign(state=GROUPS).to_csv().encode("cp1251")), write("g1\ng2\n", "list.txt")
    flags = [
        "--drop",
        f"@{names}",
        "--columns",
        "g[0-6]",
        "--labels",
        "state",
        "--na",
        0,
        "--missing",
        "mean",
    ]
    flags += ["--no-transpose", "--format", "text", "--encoding", "cp1251"]
    assert run(solve_command, path, "--k", 2, "--certificate", tmp_path / "c", *flags).exit_code == 0
    names.unlink()
    verdict = json.loads(run(verify_command, path, tmp_path / "c", "--json").stdout)
    assert verdict["valid"]
    assert verdict["reading"]["drop"] == ["g1", "g2"]


def test_a_certificate_of_the_plain_reading(write, tmp_path):
    path = write(TEXTS["HTSeq"][1])
    plain = Instance.from_data(pd.read_csv(path, sep="\t", index_col=0).to_numpy())
    solve(plain, 2, certificate=tmp_path / "c")
    rejected = run(verify_command, path, tmp_path / "c", "--json")
    assert rejected.exit_code == 1
    assert "--format table" in json.loads(rejected.stdout)["reason"]
    assert 'format="table"' in verify(load(path), tmp_path / "c").reason
    assert "format" not in verify(load(write(TEXTS["GCT 1.2"][1], "other.gct")), tmp_path / "c").reason
    assert run(verify_command, path, tmp_path / "c", "--format", "table").exit_code == 0
