import csv

import pytest

from reports.reproduction import published
from reports.reproduction.__main__ import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduction")
    main(["--quick", "--output", str(folder)])
    return folder


def rows(folder, name):
    with (folder / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_every_table_and_figure_is_written(folder):
    assert sorted(path.stem for path in folder.glob("*.png")) == [f"figure{n}" for n in range(2, 8)]
    page = (folder / "tables.md").read_text()
    assert all(f"Table {n}" in page for n in (1, 2, 7))


def test_tables_1_and_2_are_within_sampling_error(folder):
    cells = published.TABLES[1] | published.TABLES[2]
    for row in rows(folder, "tables"):
        paper = cells[int(row["d"]), int(row["s"])]
        three_errors = 3 * (2 / 500) ** 0.5
        error = paper[0 if row["method"] == "Algorithm 1" else 1]
        assert float(row["error"]) == pytest.approx(error, abs=three_errors * float(row["error_sd"]))
        spread = (paper[2] * (1 - paper[2])) ** 0.5
        assert float(row["success"]) == pytest.approx(paper[2], abs=three_errors * spread)


def test_recovery_is_exact_above_the_threshold_and_fails_far_below(folder):
    found = {(row["strength"], row["success"]) for row in rows(folder, "thresholds")}
    assert found == {("2", "0"), ("7.5", "1")}


def test_table_7_bounds_its_values(folder):
    (row,) = rows(folder, "table7")
    assert float(row["local_search"]) <= float(row["upper_bound"]) <= float(row["baseline_1"])
