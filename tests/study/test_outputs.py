import math
import shutil
from pathlib import Path

import pytest

from certpca import InputError
from certpca.report.study_plots import gap_cost, performance_ratios, time_cost
from certpca.study import open_study, plan_study, run_study
from certpca.study.records import Record
from certpca.study.results import collect
from certpca.study.runner import write_outputs
from tests.study.support import table

FIXTURE = Path(__file__).parents[1] / "fixtures/v1/study"


def made_up(path, *outcomes):
    """The study of this file, had its runs ended with these (status, value, upper bound, seconds)."""
    manifest, records = plan_study(path).manifest, {}
    for run, outcome in zip(manifest.runs, outcomes, strict=True):
        records[run.key] = Record(key=run.key, error="<script>50% & more")
        if outcome:
            result = dict(zip(("status", "value", "upper_bound", "seconds"), outcome, strict=True))
            records[run.key] = Record(key=run.key, result=result | {"gap": outcome[2] / outcome[1] - 1})
    return collect(manifest, records)


def test_profiles_are_ratios_to_the_best_method_on_each_problem(write):
    study = made_up(
        write('k = [2, 3, 4]\nbounds = ["search", "diagonal"]'),
        *[("optimal", 1, 1, 2.0), ("finished", 1, 1.5, 0.5)],
        *[("time_limit", 1, 1.25, 60), ("finished", 1, 2, 1.0)],
        *[None, None],
    )
    times, gaps = (performance_ratios(study.rows, cost) for cost in (time_cost, gap_cost))
    assert (list(times["search"]), list(times["diagonal"])) == ([4, math.inf, math.inf], [1, 1, math.inf])
    assert (list(gaps["search"]), list(gaps["diagonal"])) == ([1, 1, math.inf], [4, 5000, math.inf])


def test_a_bound_below_a_value_of_the_same_problem_is_flagged_first(write, tmp_path):
    study = made_up(
        write('k = [2, 3]\nbounds = ["search", "diagonal"]'),
        *[("optimal", 5, 5, 1), ("finished", 4, math.nextafter(5, 0), 1)],
        *[("optimal", 9, 9, 1), ("finished", 8, 9, 1)],
    )
    assert [(row["k"], row["bound"]) for row in study.contradicted] == [(2, "diagonal")]
    write_outputs(study, tmp_path)
    assert [row["contradicted"] for row in table(tmp_path)] == ["False", "True", "False", "False"]
    for name in "report.html", "tables.md", "tables.tex":
        content = (tmp_path / name).read_text()
        assert content.index("Contradicted bounds") < content.index("4.999999999") < content.index("Methods")


def test_names_and_errors_stay_text(write, tmp_path):
    instances = """[{path = "small.npz", name = '=1|<script>\\input_$'}]"""
    path = write('title = "<script>"\nk = [2, 3]', instances)
    write_outputs(made_up(path, ("optimal", 1, 1, 1), None), tmp_path)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert not any(cell.startswith("=") for row in table(tmp_path) for cell in row.values())
    assert r"| =1\|\<script\>\\input\_\$, k=2, r=1 |" in (tmp_path / "tables.md").read_text()
    latex = (tmp_path / "tables.tex").read_text()
    assert r"=1\textbar{}\textless{}script\textgreater{}\textbackslash{}input\_\$" in latex
    assert r"50\% \& more" in latex


def test_methods_that_differ_have_different_names(write):
    path = write("""
        k = 3
        primals = ["portfolio", "tpm"]
        bounds = ["search", "socip"]
        options = {N = [5, 40], without = [[], ["unit-norm"]]}
        group = [{}, {time_limit = 5}, {memory_limit = 1}]
    """)
    names = [row["method"] for row in made_up(path, *[None] * 30).rows]
    assert len(set(names)) == 30
    assert "socip pyomo scip N=5 without=unit-norm primal=tpm time_limit=5" in names


def test_a_folder_of_format_version_1_opens_whole(tmp_path):
    study = open_study(FIXTURE)
    assert (len(study.rows), study.pending, len(study.skipped)) == (7, 0, 1)
    assert "hard limit" in (FIXTURE / study.failed[0]["log"]).read_text()
    write_outputs(study, tmp_path)
    for old, new in zip(table(FIXTURE), table(tmp_path), strict=True):
        assert old.items() <= new.items()


def test_a_folder_of_format_version_1_resumes_with_nothing_to_do(tmp_path):
    folder, calls = shutil.copytree(FIXTURE, tmp_path / "study"), []
    study = run_study(folder / "study.toml", folder, progress=lambda *call: calls.append(call))
    assert calls == [(7, 7)]
    assert study == open_study(FIXTURE)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("study.json", '"format_version":1', '"format_version":2', "format version 1"),
        ("runs.jsonl", '{"key"', "{", "Line 1 of"),
    ],
)
def test_a_folder_that_cannot_be_read_is_left_alone(tmp_path, name, old, new, message):
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    damaged = (folder / name).read_text().replace(old, new, 1)
    (folder / name).write_text(damaged)
    with pytest.raises(InputError, match=message):
        run_study(folder / "study.toml", folder)
    assert (folder / name).read_text() == damaged
