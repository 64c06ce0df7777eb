"""A study's rows as tables of text, which the page, Markdown and LaTeX then lay out."""

import math
import statistics
from collections import Counter
from collections.abc import Callable
from typing import Any

from certpca.findings import Row, ended_in_time, grouped
from certpca.report import text
from certpca.report.table import TextTable
from certpca.study.results import Study

METHODS_ACROSS = 8  # columns that fit a printed page
LONGEST_HEADING = 60  # letters of methods' names across a table, past which they go by number
SHIFT_SECONDS = 1.0  # keeps runs of a few milliseconds from ruling the geometric mean


def tally(study: Study) -> str:
    """'12 runs: 9 optimal, 3 time_limit. 2 still to run.'"""
    counts = Counter(row["status"] for row in study.rows).most_common()
    statuses = ": " + ", ".join(f"{n:,} {status}" for status, n in counts) if counts else ""
    pending = f" {study.pending:,} still to run." if study.pending else ""
    return f"{text.count(len(study.rows), 'run')}{statuses}.{pending}"


def seconds(x: float | None) -> str:
    return text.ABSENT if x is None else f"{x:.2f}"


def gap(fraction: float | None) -> str:
    return "<0.001%" if fraction is not None and 0 <= fraction < 1e-5 else text.gap(fraction)


def contradictions(study: Study) -> list[TextTable]:
    """A table of the bounds that a value disproves, if there are any."""
    finders = {(row["problem"], row["value"]): row["method"] for row in study.rows}
    rows = []
    for row in study.contradicted:
        finder = finders.get((row["problem"], row["best_value"]), "another run")
        rows.append(
            [row["problem"], row["method"], finder, repr(row["upper_bound"]), repr(row["best_value"])]
        )
    note = "Each of these bounds lies below a value found on the same problem, so it is wrong."
    header = ["Problem", "Method", "Value found by", "Upper bound", "Value"]
    return [TextTable("Contradicted bounds", note, header, rows, words=range(3))] if rows else []


def summary(study: Study) -> TextTable:
    header = ["No.", "Method", "Runs", "In time", "Failed", "Bounds", "Mean gap", "Seconds", "Build"]
    rows = []
    for number, (method, runs) in enumerate(grouped(study.rows, "method").items(), 1):
        gaps, times, builds = (
            [row[column] for row in runs if row[column] is not None]
            for column in ("gap", "seconds", "build_seconds")
        )
        times += [row["time_limit"] for row in runs if row["status"] == "failed"]
        counts = len(runs), sum(map(ended_in_time, runs)), sum(row["status"] == "failed" for row in runs)
        typical = statistics.geometric_mean([t + SHIFT_SECONDS for t in times]) - SHIFT_SECONDS
        means = [gap(_mean(gaps)), seconds(typical), seconds(_mean(builds))]
        rows.append([f"({number})", method, *map(str, (*counts, len(gaps))), *means])
    note = (
        "In time: ended before the time limit. Bounds: runs with a finite gap, over which the mean is taken. "
        f"Seconds: geometric mean, shifted by {SHIFT_SECONDS:g} s, a failed run counting as its time limit. "
        "Build: mean seconds to build the model."
    )
    return TextTable("Methods", note, header, rows, words=range(2))


def _mean(numbers: list[float]) -> float | None:
    return math.fsum(numbers) / len(numbers) if numbers else None


def by_problem(study: Study) -> list[TextTable]:
    """A table for each measure, with a row a problem and a column a method."""
    marks = "*: stopped by the time limit. !: a contradicted bound."
    measures: list[tuple[str, str, Callable[[Any], str], str]] = [
        ("Gap", "gap", gap, f"(upper bound - value) / value, rounded up. {marks}"),
        ("Upper bound", "upper_bound", text.bound, f"Rounded up. {marks}"),
        ("Value", "value", text.number, "The variance that the run's own solution explains."),
        ("Seconds", "seconds", seconds, "Wall time of the solve, without loading libraries or the instance."),
    ]
    methods = list(grouped(study.rows, "method"))
    problems = {
        problem: {row["method"]: row for row in rows}
        for problem, rows in grouped(study.rows, "problem").items()
    }
    numbered = sum(map(len, methods)) > LONGEST_HEADING
    headings = [f"({n})" for n in range(1, len(methods) + 1)] if numbered else methods
    tables = []
    for title, column, show, note in measures:
        for first in range(0, len(methods), METHODS_ACROSS):
            across = slice(first, first + METHODS_ACROSS)
            rows = [
                [problem, *(_cell(runs.get(method), column, show) for method in methods[across])]
                for problem, runs in problems.items()
                if not runs.keys().isdisjoint(methods[across])
            ]
            name = f"{title}, continued" if first else title
            tables.append(TextTable(name, note, ["Problem", *headings[across]], rows, words=range(1)))
    return tables


def _cell(row: Row | None, column: str, show: Callable[[Any], str]) -> str:
    if row is None or row["status"] == "failed":
        return "failed" if row else ""
    marks = "*" * (row["status"] == "time_limit") + "!" * row["contradicted"]
    return show(row[column]) + (marks if column in ("gap", "upper_bound") else "")


def omissions(study: Study) -> list[TextTable]:
    """The failed runs and the skipped combinations, if there are any."""
    failed = [[row["problem"], row["method"], row["error"] or "", row["log"] or ""] for row in study.failed]
    tables = [
        TextTable("Failed runs", "", ["Problem", "Method", "Error", "Log"], failed, words=range(4)),
        TextTable(
            "Skipped", "", ["Combination", "Reason"], [list(skip) for skip in study.skipped], words=range(2)
        ),
    ]
    return [table for table in tables if table.rows]


def setting(study: Study) -> list[TextTable]:
    """The hardware, limits and versions that the runs had."""
    seen: dict[str, dict[str, None]] = {}
    for row in study.rows:
        facts = {"Time limit": f"{row['time_limit']:g} s", "Threads a run": row["threads"]}
        if row.get("cpu"):
            facts["Hardware"] = f"{row['cpu']}, {row['cores']} cores, {row['memory_gb']} GB, {row['system']}"
        facts |= {
            name: row.get(f"{name}_version") for name in ("certpca", "python", "numpy", "scipy", "numba")
        }
        facts |= {row[role]: row.get(f"{role}_version") for role in ("builder", "solver")}
        for name, fact in facts.items():
            if name and fact:
                seen.setdefault(name, {})[str(fact)] = None
    rows = [[name, "; ".join(facts)] for name, facts in seen.items()]
    return [TextTable("Setting", "", ["What", "In these runs"], rows, words=range(2))] if rows else []


def all_tables(study: Study) -> list[TextTable]:
    return [*contradictions(study), summary(study), *by_problem(study), *omissions(study), *setting(study)]
