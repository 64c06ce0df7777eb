"""A file that is streamed gives what it gives when loaded: the same hash, names, notes and refusals."""

import gzip
import pickle

import anndata
import dask.array
import dask.dataframe
import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from scipy import sparse

from certpca import InputError, Instance, load
from certpca.io import facts, limits, stream
from certpca.io.readers import numpy_files, parquet, tall

N = 1200
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(N, 4)).round(6), columns=list("abcd"))
ROWS = np.arange(N)
GROUPS = np.where(ROWS < 900, "early", "late")


def changed(cells, frame=FRAME):
    frame = frame.copy()
    for (i, name), value in cells.items():
        frame.loc[i, name] = value
    return frame


HOLED = changed({(5, "b"): np.nan, (700, "c"): np.nan, (N - 1, "b"): np.nan})
LATE = changed({(850, "c"): np.nan, (870, "a"): np.nan})
CODED = changed({(600, "d"): -999, (800, "d"): -999})
NAMED = {"index": "s{}".format}

# What the first rows suggest is often not what holds for all of them.
TABLES = {
    "plain": (FRAME, {"standardize": True}),
    "chosen": (FRAME.assign(site=GROUPS), {"drop": "b", "labels": "site"}),
    "numbers as labels": (FRAME.assign(dose=ROWS % 3), {"columns": "a,c", "labels": "dose"}),
    "named rows": (FRAME.rename(**NAMED), {}),
    "filtered rows": (FRAME[ROWS % 7 > 0], {}),
    "genes in rows": (FRAME.rename(index="ENSG{:011}".format), {}),
    "transposed": (FRAME.rename(**NAMED), {"transpose": True}),
    "two texts": (FRAME.assign(site=GROUPS, who=[f"p{i}" for i in ROWS]), {}),
    "other types": (
        FRAME.assign(
            when=pd.date_range("2020", periods=N, freq="h"),
            ok=ROWS % 3 == 0,
            dose=pd.Categorical(ROWS // 500),
            count=pd.array(np.where(ROWS == 900, None, ROWS % 4), "Int64"),
        ),
        {"labels": "when", "missing": "drop-samples"},
    ),
    "row numbers": (FRAME.assign(t=ROWS), {}),
    "row numbers at first": (FRAME.assign(t=ROWS % 700), {}),
    "ids": (FRAME.assign(user_id=rng.permutation(N)), {}),
    "ids at first": (FRAME.assign(user_id=ROWS % 500), {}),
    "rising": (FRAME.assign(a=3 * ROWS), {}),
    "rising at first": (FRAME.assign(a=3 * ROWS % 2000), {}),
    "swamping": (FRAME.assign(a=rng.permutation(N)), {}),
    "sorted classes": (FRAME.assign(target=ROWS // 700), {}),
    "whole at first": (FRAME.assign(Label=np.where(ROWS < 700, 1, 0.5)), {}),
    "empty at first": (FRAME.assign(e=np.where(ROWS < 700, np.nan, 0.5)), {"missing": "mean"}),
    "empty": (FRAME.assign(e=np.nan), {}),
    "late gaps": (LATE, {}),
    "late gaps, dropped": (LATE, {"drop": "a,c"}),
    "infinity": (changed({(850, "c"): np.inf}), {"missing": "drop-samples"}),
    "rounded": (FRAME.assign(e=np.where(ROWS == 850, 2**53 + 1, ROWS % 5)), {}),
    "word": (FRAME.assign(e=np.where(ROWS == 850, "oops", "1.5")), {}),
    "words at first": (FRAME.assign(e=np.where(ROWS < 400, "none yet", "1.5")), {}),
    "code": (CODED, {}),
    "code as data": (CODED, {"na": "none"}),
    "code as missing": (CODED, {"na": -999, "missing": "mean"}),
    "code refused": (CODED, {"na": -999}),
    **{
        f"{how}, {which}": (frame.rename(**NAMED).assign(site=GROUPS), {"missing": how, "labels": "site"})
        for how in ("drop-samples", "drop-features", "mean")
        for which, frame in (("early", HOLED), ("late", LATE))
    },
}


def outcome(read, **options):
    try:
        found = read(**options)
    except InputError as error:
        return str(error)
    texts = [names and list(names) for names in (found.sample_names, found.labels)]
    return found.matrix.digest(2), found.feature_names, texts, vars(found.source), found.reading


@pytest.fixture
def streaming(monkeypatch):
    """Makes every file stream from now on, in small blocks. The list gains an item for each pass."""

    def start():
        passes, fold = [], stream.Stream.fold
        monkeypatch.setattr(stream.Stream, "fold", lambda *given: passes.append(1) or fold(*given))
        monkeypatch.setattr(stream, "LEAST_CELLS", 0)
        monkeypatch.setattr(stream, "BLOCK_CELLS", 1300)
        monkeypatch.setattr(parquet, "_LEAST_ROWS", 1)
        monkeypatch.setattr(numpy_files, "_LEAST_ROWS", 1)
        monkeypatch.setattr(tall, "LEAST_BYTES", 0)
        monkeypatch.setattr(tall, "BLOCK_BYTES", 2**13)
        monkeypatch.setattr(tall, "_PIECE", 2**12)
        return passes

    return start


def as_folder(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, top in (2, 0), (10, 500), (11, len(frame)):
        frame.iloc[top : top + 500 * (1 + (top > 0))].to_parquet(path / f"part.{number}.parquet")


def as_text(frame, path):
    frame.to_csv(path, index=frame.index.dtype == object)


WRITERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=500),
    "parts": as_folder,
    "a.csv": as_text,
}


@pytest.mark.parametrize("case", TABLES)
@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_tables(case, name, tmp_path, streaming):
    frame, options = TABLES[case]
    WRITERS[name](frame, path := tmp_path / name)
    expected = outcome(load, path=path, **options)
    passes = streaming()
    assert outcome(load, path=path, **options) == expected
    assert passes or case == "transposed"


@pytest.mark.parametrize("case", ["plain", "filtered rows", "late gaps", "drop-samples, late", "mean, early"])
def test_a_folder_and_a_dask_frame_are_read_as_the_frame(case, tmp_path, streaming):
    frame, options = TABLES[case]
    as_folder(frame, tmp_path / "parts")
    frame.to_parquet(tmp_path / "a.parquet")
    in_memory = outcome(Instance.from_data, X=frame, **options)
    expected = outcome(load, path=tmp_path / "a.parquet", **options)
    for _ in "loaded", "streamed":
        found = outcome(load, path=tmp_path / "parts", **options)
        assert found == (expected.replace("a.parquet", "parts") if isinstance(found, str) else expected)
        streaming()
    assert outcome(load, path=dask.dataframe.from_pandas(frame, 3, sort=False), **options) == in_memory


def test_folders_that_stand_for_a_column(tmp_path, streaming):
    FRAME.assign(site=GROUPS).to_parquet(tmp_path / "parts", partition_cols=["site"])
    for _ in "loaded", "streamed":
        instance = load(tmp_path / "parts", labels="site")
        assert instance.labels == list(GROUPS)
        assert instance.matrix.digest(2) == Instance.from_data(FRAME).matrix.digest(2)
        streaming()
    FRAME.rename(columns={"a": "e"}).to_parquet(tmp_path / "parts" / "z.parquet")
    with pytest.raises(InputError, match="differ in a, e"):
        load(tmp_path / "parts")


def test_a_factor_from_arrow_is_no_feature_though_its_classes_are_digits(tmp_path, streaming):
    digits = pyarrow.array((ROWS % 3).astype(str))
    columns = dict(FRAME.items()) | {"factor": digits.dictionary_encode(), "typed": digits}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    for _ in "loaded", "streamed":
        assert load(tmp_path / "a.parquet").feature_names == (*"abcd", "typed")
        streaming()


TEXT = FRAME.rename(**NAMED).to_csv()
TEXTS = {
    "no header": FRAME.to_csv(index=False, header=False),
    "a class at the end": FRAME.assign(e=ROWS // 700).to_csv(index=False, header=False),
    "a header of numbers": FRAME.set_axis([4.5, 5.5, 6.5, 7.5], axis=1).to_csv(),
    "a total": "A title\n\n" + TEXT + "Total," + ",".join(map(str, FRAME.sum())) + "\nSource: ours\n",
    "a sample called Total": TEXT + "Total,1e3,1e3,1e3,1e3\n",
    "spaces": FRAME.to_csv(sep=" ", index=False).replace(" -1.2", "  -1.2").replace("\n2.1", "\n 2.1"),
    "NA": LATE.to_csv(na_rep="NA"),
    "two tables": TEXT.replace("\ns600,", "\n,a,b,c,d\ns600,"),
    "a blank line": TEXT.replace("\ns600,", "\n\ns600,"),
    "a long line": TEXT.replace("\ns600,", "\ns600,1,"),
    "counters": TEXT + "__no_feature,1,2,3,4\n",
}


@pytest.mark.parametrize("case", TEXTS)
def test_layouts_of_text(case, write, streaming):
    path = write(gzip.compress(TEXTS[case].encode()), "a.csv.gz")
    expected = outcome(load, path=path)
    streaming()
    assert outcome(load, path=path) == expected


def as_anndata(form):
    def save(X, path):
        obs, var = FRAME[[]].assign(site=GROUPS), FRAME.T[[]].assign(varies=[True, True, True, False])
        anndata.AnnData(form(X), obs.rename(**NAMED), var).write_h5ad(path, compression="gzip")

    return save


def as_10x(X, path):
    with h5py.File(path, "w") as file:
        counts, group = sparse.csr_array(X), file.create_group("matrix")
        group.update({part: getattr(counts, part) for part in ("data", "indices", "indptr")})
        group.update({"shape": X.shape[::-1], "barcodes": [f"s{i}" for i in ROWS]})
        group.update(
            {"features/name": list("abcd"), "features/feature_type": ["Gene Expression"] * 3 + ["x"]}
        )


ARRAYS = {
    "rows.npy": (lambda X, path: np.save(path, np.ascontiguousarray(X)), {"drop": "x1", "labels": "x3"}),
    "columns.npy": (lambda X, path: np.save(path, np.asfortranarray(X)), {}),
    "transposed.npy": (lambda X, path: np.save(path, X.T), {"transpose": True, "labels": "x3"}),
    "dense.h5ad": (as_anndata(np.asarray), {"labels": "site"}),
    "csr.h5ad": (as_anndata(sparse.csr_matrix), {"mask": "varies", "labels": "site"}),
    "csc.h5ad": (as_anndata(sparse.csc_matrix), {}),
    "10x.h5": (as_10x, {"drop": "b"}),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(name, tmp_path, streaming):
    save, options = ARRAYS[name]
    save(LATE.where(~(LATE < 0.3), 0).to_numpy(np.float32), path := tmp_path / name)
    cases = [options | {"missing": how} for how in ("refuse", "drop-samples", "drop-features", "mean")]
    expected = [outcome(load, path=path, **case) for case in cases]
    passes = streaming()
    assert [outcome(load, path=path, **case) for case in cases] == expected
    assert "850" in expected[0] or "870" in expected[0]
    assert passes or name == "csc.h5ad"
    if name.endswith("h5ad"):
        assert outcome(load, path=anndata.read_h5ad(path, backed="r"), **cases[1]) == expected[1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_dask_arrays(form):
    X = LATE.where(~(LATE < 0.3), 0).to_numpy()
    lazy = dask.array.from_array(X, (500, 3 if form is np.asarray else 4)).map_blocks(form)
    for options in {}, {"missing": "drop-samples"}, {"drop": "x0,x2"}:
        expected = outcome(Instance.from_data, X=form(X), input="data", **options)
        found = outcome(Instance.from_data, X=lazy, **options)
        assert found == expected or (not options and "Row 850, column 2" in found)
    unknown = dask.array.from_array(X[:800], (300, 4))
    found = load(unknown[unknown[:, 0] > 0]).matrix.digest(2)
    assert found == Instance.from_data(X[:800][X[:800, 0] > 0]).matrix.digest(2)


@pytest.mark.parametrize("name", WRITERS)
def test_a_regular_table_takes_one_pass_and_has_no_limit_on_its_size(name, tmp_path, streaming, monkeypatch):
    WRITERS[name](FRAME.assign(id=ROWS, site=GROUPS), tmp_path / name)
    passes = streaming()
    for limit in "MAX_SIDE", "MAX_CELLS", "MAX_BYTES":
        monkeypatch.setattr(limits, limit, 1100 if limit == "MAX_SIDE" else 2500 * 2)
    instance = load(tmp_path / name, labels="site")
    assert (instance.source.shape, len(passes)) == ((N, 4), 1)
    assert pickle.loads(pickle.dumps(instance)).labels == list(GROUPS)
    with pytest.raises(InputError, match=r"limit.* cannot be streamed, since its features are in rows"):
        load(tmp_path / name, transpose=True)


def test_many_distinct_numbers_are_estimated(monkeypatch):
    monkeypatch.setattr(facts, "MAX_SIDE", 10_000)
    values = np.arange(200_000.0)[:, None] // 2
    assert facts.distinct(values[:20_000], 0) == 10_000
    assert facts.distinct(values, 0) == pytest.approx(100_000, rel=0.04)
