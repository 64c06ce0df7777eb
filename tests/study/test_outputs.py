import math
import re
import shutil
import subprocess
import sys

import pytest

from certpca import InputError
from certpca.report.study_plots import gap_cost, performance_ratios, time_cost, time_profile
from certpca.report.study_rows import comparable
from certpca.study import comparison, open_study, plan_study, run_study
from certpca.study.latex import latex
from certpca.study.records import Record
from certpca.study.results import collect
from certpca.study.runner import write_outputs
from tests.study.support import FIXTURE, table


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
    (own,) = comparable(study.rows)
    times, gaps = (performance_ratios(own, cost) for cost in (time_cost, gap_cost))
    assert (list(times["search"]), list(times["diagonal"])) == ([1, math.inf, math.inf], [math.inf] * 3)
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
    written = (tmp_path / "tables.tex").read_text()
    assert r"\input" not in written
    assert r"50\% \& more" in written


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("layout", ["10pt", "12pt", "twocolumn"])
def test_the_tables_compile_and_fit_the_page(write, tmp_path, layout):
    names = ["β-cells ≥ 5", "细胞 Ünïcödé ñ CD4⁺ 5µm 🙂", '[a]*--b `!` "~^\\#{}', "WM" * 40]
    instances = ", ".join(
        f"{{path = 'small.npz', name = '{n}', exclude = [{i}]}}" for i, n in enumerate(names)
    )
    grid = 'bounds = "socip"\noptions.N = [1, 2, 3, 4, 5, 6, 7, 8, 9]\nseeds = [0, 1]\n'
    path = write(f"{grid}k = [3, 4, 5, 6, 7]\nr = [1, 2, 3]", f"[{instances}]")
    outcomes = [
        ("time_limit", 1e-5 * (1 + i / 7), 1.0 + i, 60.0 + i) if i % 17 else None for i in range(1080)
    ]
    (tmp_path / "tables.tex").write_text(latex(made_up(path, *outcomes)), encoding="ascii")
    paper = rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs}}\begin{{document}}\input{{tables}}"
    (tmp_path / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "paper.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*", log)


def columns(table, *names):
    return [tuple(row[table.header.index(name)] for name in names) for row in table.rows]


def test_means_are_over_the_same_problems_and_one_time_limit(write):
    groups = "[[group]]\nk = [2, 3]\n[[group]]\nk = 4\ntime_limit = 5\n[[group]]\nk = 5\nbounds = 'search'"
    study = made_up(
        write(f'bounds = ["search", "diagonal"]\n{groups}'),
        *[("optimal", 2, 2, 1), ("finished", 1, 3, 1), ("time_limit", 1, 9, 60), None],
        *[("time_limit", 1, 1.5, 5), ("finished", 1, 2, 1), ("time_limit", 1, 5, 60)],
    )
    tables = comparison.summaries(study)
    assert [columns(table, "Runs", "Proved", "Gap") for table in tables] == [
        [("2", "1", "<0.001%"), ("2", "0", "200%")],
        [("1", "0", "50%"), ("1", "0", "100%")],
        [("1", "0", "400%")],
    ]
    assert "Gap: the mean, over the 1 problem " in tables[0].note
    assert len(time_profile(study.rows).axes) == 3


def test_seeds_are_summed_up_and_a_problem_counts_once(write):
    groups = "[[group]]\nk = 2\nseeds = [0, 1, 2]\n[[group]]\nk = 3"
    study = made_up(write(groups), *[("finished", value, 4, 1) for value in (1, 4, 1, 4)])
    (values,) = (table for table in comparison.by_problem(study) if table.title == "Value")
    assert columns(values, "search") == [("2 ± 1.7",), ("4",)]
    assert comparison.spread(study)[0].rows == [["small, k=2, r=1", "search", "1 of 3", "1", "1", "4"]]
    assert columns(comparison.summaries(study)[0], "Gap", "Loss") == [("100%", "25%")]


def test_methods_that_differ_have_different_names(write):
    path = write("""
        k = 3
        primals = ["portfolio", "tpm"]
        bounds = ["search", "socip"]
        primal_options.tpm = [{s = 2}, {s = "2"}]
        options = {N = [5, 40], without = [[], ["unit-norm"]]}
        group = [{}, {time_limit = 5}, {memory_limit = 1}]
    """)
    names = [row["method"] for row in made_up(path, *[None] * 45).rows]
    assert len(set(names)) == 45
    assert "socip pyomo scip N=5 without=unit-norm time_limit=5" in names


STORED = [(FIXTURE, 7), (FIXTURE.parents[1] / "v2/study", 5)]


@pytest.mark.parametrize(("fixture", "runs"), STORED)
def test_a_folder_of_each_format_opens_whole_and_imports_no_plug_in(tmp_path, monkeypatch, fixture, runs):
    monkeypatch.chdir(fixture)
    monkeypatch.delitem(sys.modules, "stored_method", raising=False)
    study = open_study(fixture)
    assert (len(study.rows), study.pending) == (runs, 0)
    assert (fixture / study.rows[-1]["log"]).read_text()
    write_outputs(study, tmp_path)
    for old, new in zip(table(fixture), table(tmp_path), strict=True):
        assert old.items() <= new.items()
    assert "stored_method" not in sys.modules


@pytest.mark.parametrize(("fixture", "runs"), STORED)
def test_a_folder_of_each_format_resumes_with_nothing_to_do(tmp_path, fixture, runs):
    folder, calls = shutil.copytree(fixture, tmp_path / "study"), []
    study = run_study(folder / "study.toml", folder, progress=lambda *call: calls.append(call))
    assert calls == [(runs, runs)]
    assert study.rows == open_study(fixture).rows
    assert [what for what, _ in study.skipped] == [what for what, _ in open_study(fixture).skipped]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("study.json", '"format_version":1', '"format_version":3', "format version 1 or 2"),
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
