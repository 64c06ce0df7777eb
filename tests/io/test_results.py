import csv
import json
from pathlib import Path

import numpy as np
import pytest

from certpca import InputError, Instance, path, solve
from certpca.audit import audit
from certpca.io import check_output, csv_text, load_result, save

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.fixture
def instance(frame):
    return Instance.from_data(frame, standardize=True)


def rows_of(file):
    with open(file, encoding="utf-8-sig", newline="") as lines:
        return list(csv.reader(lines))


@pytest.mark.parametrize("name", ["r.json", "r.npz", "R.NPZ"])
@pytest.mark.parametrize("bound", ["search", "none"])
def test_a_result_comes_back_whole(name, bound, instance, tmp_path):
    result = solve(instance, 3, 2, include=["NA"], bound=bound)
    save(result, tmp_path / name)
    back = load_result(tmp_path / name)
    assert back.to_dict() == result.to_dict()
    assert (back.input, back.history, back.include) == (result.input, result.history, (2,))
    assert np.array_equal(back.loadings, result.loadings)


def test_an_npz_opens_in_plain_numpy(instance, tmp_path):
    result = audit(instance, ["NA", "count"])
    save(result, tmp_path / "r.npz")
    with np.load(tmp_path / "r.npz") as arrays:
        assert np.array_equal(arrays["loadings"], result.loadings)
        assert arrays["features"].tolist() == result.features
        assert arrays["audited_value"] == result.audited_value
    assert load_result(tmp_path / "r.npz").value == result.value


def test_the_csv_has_exact_loadings_and_no_formula(instance, tmp_path):
    result = solve(instance, 6, 2)
    save(result, tmp_path / "r.csv")
    header, *rows = rows_of(tmp_path / "r.csv")
    assert header == ["feature", "index", "PC1", "PC2"]
    assert [row[0] for row in rows] == ["height", "Größe", "NA", "x y", "'=1+1", "count"]
    assert np.array_equal(np.array([row[2:] for row in rows], dtype=float), result.loadings)


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_formulas_are_quoted(cell):
    assert csv_text(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["TP53", "<script>", "a=b", ""])
def test_other_text_is_untouched(cell):
    assert csv_text(cell) == cell


def test_a_path(instance, tmp_path):
    curve = path(instance, [2, 3], 2)
    for name in "p.json", "p.npz", "p.csv":
        save(curve, tmp_path / name)
    assert json.loads((tmp_path / "p.json").read_text()) == curve.to_dict()
    with np.load(tmp_path / "p.npz") as arrays:
        assert arrays["value"].tolist() == [result.value for result in curve.results]
        assert np.array_equal(arrays["loadings_3"], curve.results[1].loadings)
    assert [row[0] for row in rows_of(tmp_path / "p.csv")] == ["k", *"22333"]
    for name in "p.json", "p.npz", "p.csv":
        with pytest.raises(InputError, match="path over k"):
            audit(instance, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "message"), [("r.xlsx", ".json, .npz or .csv"), ("absent/r.json", "Cannot write")]
)
def test_a_bad_output_is_found_early(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)


def test_a_failed_write_keeps_the_earlier_file(instance, write, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    file = write("earlier", "r.npz")
    monkeypatch.setattr(np, "savez_compressed", full)
    with pytest.raises(InputError, match="No space"):
        save(solve(instance, 2), file)
    assert (file.read_text(), list(file.parent.iterdir())) == ("earlier", [file])


@pytest.mark.parametrize("name", ["result.json", "result.npz"])
def test_format_1_still_opens(name):
    result = load_result(V1 / name)
    assert (result.k, result.r, result.status, result.features) == (2, 1, "optimal", ["a", "b"])
    assert result.value <= 3 <= result.upper_bound
    assert result.loadings == pytest.approx(np.full((2, 1), 0.5**0.5))
    assert (result.input.kind, result.input.shape) == ("matrix", (3, 3))


@pytest.mark.parametrize("name", ["separate.json", "alternatives.json", "tune.json"])
def test_the_other_kinds_of_stored_result_open_whole(name):
    stored = V1.with_name("v2") / name
    assert load_result(stored).to_dict().items() >= json.loads(stored.read_text()).items()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "format 2"), ({"support": [0]}, "do not match"), ({"input": 3}, "Cannot read")],
)
def test_a_changed_result_is_one_message(change, message, write):
    record = json.loads((V1 / "result.json").read_text()) | change
    with pytest.raises(InputError, match=message):
        load_result(write(json.dumps(record), "r.json"))
