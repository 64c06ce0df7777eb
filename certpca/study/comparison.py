"""A study's rows as tables of text, which the page, Markdown and LaTeX then lay out."""

import itertools
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from certpca.report import text
from certpca.report.parts import TextTable
from certpca.report.study_rows import Comparable, Row, comparable, grouped, proved
from certpca.study.results import Study

METHODS_ACROSS = 8  # columns that fit a screen
LONGEST_HEADING = 60  # letters of methods' names across a table, past which they go by number
SHIFT_SECONDS = 1.0  # keeps runs of a few milliseconds from ruling the geometric mean
_MARKS: list[tuple[str, Callable[[Row], bool], str]] = [
    ("*", lambda row: row["status"] == "time_limit", "*: stopped by the time limit."),
    (
        "†",
        lambda row: bool(row["at_ceiling"]),
        "†: only the model's ceiling, on which the solver gained nothing.",
    ),
    ("!", lambda row: row["contradicted"], "!: a contradicted bound."),
]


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
    finders = {(row["case"], row["value"]): row["method"] for row in study.rows}
    rows = []
    for row in study.contradicted:
        finder = finders.get((row["case"], row["best_value"]), "another run")
        rows.append(
            [row["problem"], row["method"], finder, repr(row["upper_bound"]), repr(row["best_value"])]
        )
    note = "Each of these bounds lies below a value found on the same problem, so it is wrong."
    header = ["Problem", "Method", "Value found by", "Upper bound", "Value"]
    return [TextTable("Contradicted bounds", note, header, rows, words=range(3))] if rows else []


def summaries(study: Study) -> list[TextTable]:
    """A table of methods for each set of problems on which they can be compared."""
    sets, tables = comparable(study.rows), []
    numbers = _numbers(study)
    for place, own in enumerate(sets, 1):
        title = f"Methods, set {place} of {len(sets)}" if len(sets) > 1 else "Methods"
        cases = f": {'; '.join(own.cases[:4])}{'; ...' * (len(own.cases) > 4)}" * (len(sets) > 1)
        notes = [f"With {own.time_limit:g} s on {text.count(len(own.cases), 'problem')}{cases}."]
        columns = {"No.": [numbers[method] for method in own.runs], "Method": list(own.runs)}
        for name, meaning, cells in _summary_columns(own):
            if set(cells) != {text.ABSENT} and (name, set(cells)) != ("Loss", {gap(0)}):
                columns[name] = cells
                notes += [f"{name}: {meaning}."] * bool(meaning)
        rows = [list(cells) for cells in zip(*columns.values(), strict=True)]
        tables.append(TextTable(title, " ".join(notes), list(columns), rows, words=range(2)))
    return tables


def _numbers(study: Study) -> dict[str, str]:
    return {method: f"({n})" for n, method in enumerate(grouped(study.rows, "method"), 1)}


def _summary_columns(own: Comparable) -> Iterator[tuple[str, str, list[str]]]:
    """Each column's heading, meaning and cells. A problem weighs the same whatever its number of seeds."""
    every = [list(itertools.chain(*cases)) for cases in own.runs.values()]
    counted: list[tuple[str, str, Callable[[Row], bool]]] = [
        ("Runs", "", bool),
        ("Proved", "runs that reached the target gap", proved),
        ("Limit", "runs that the time limit stopped", lambda row: row["status"] == "time_limit"),
        ("Failed", "", lambda row: row["status"] == "failed"),
    ]
    for name, meaning, counts in counted:
        yield name, meaning, [str(sum(map(counts, runs))) for runs in every]
    for name, meaning, measure in (
        ("Gap", "the mean", _sound_gap),
        ("Loss", "the mean shortfall from the best value found", _loss),
    ):
        means, over = _fair_means(own, measure)
        fewer = f", over the {text.count(over, 'problem')} on which no run lacks one" * (
            over < len(own.cases)
        )
        yield name, meaning + fewer, [gap(means.get(method)) for method in own.runs]
    shifted = f"the geometric mean, shifted by {SHIFT_SECONDS:g} s, a failed run counting as its time limit"
    yield "Seconds", shifted, [seconds(_typical_time(cases)) for cases in own.runs.values()]
    builds = ([row["build_seconds"] for row in runs if row["build_seconds"] is not None] for runs in every)
    yield "Build", "the mean seconds to build the model", [seconds(_mean(times)) for times in builds]


def _sound_gap(row: Row) -> float | None:
    return None if row["contradicted"] else row["gap"]


def _loss(row: Row) -> float | None:
    return None if row["value"] is None or row["best_value"] <= 0 else 1 - row["value"] / row["best_value"]


def _fair_means(
    own: Comparable, measure: Callable[[Row], float | None]
) -> tuple[dict[str, float | None], int]:
    """Each method's mean over the same problems, and their number. A method with no measure is left out."""
    measured = {method: [_mean(map(measure, runs)) for runs in cases] for method, cases in own.runs.items()}
    measured = {method: means for method, means in measured.items() if set(means) != {None}}
    shared = [i for i in range(len(own.cases)) if all(means[i] is not None for means in measured.values())]
    return {method: _mean(means[i] for i in shared) for method, means in measured.items()}, len(shared)


def _mean(numbers: Iterable[Any]) -> float | None:
    """None if any is missing."""
    listed = list(numbers)
    return statistics.fmean(listed) if listed and None not in listed else None


def _typical_time(cases: list[list[Row]]) -> float:
    def shifted(row: Row) -> float:
        return row["time_limit" if row["status"] == "failed" else "seconds"] + SHIFT_SECONDS

    means = (statistics.geometric_mean(map(shifted, runs)) for runs in cases)
    return max(0.0, statistics.geometric_mean(means) - SHIFT_SECONDS)


def _cells(study: Study) -> dict[str, dict[str, list[Row]]]:
    """The rows, a seed each, by problem and method."""
    return {case: grouped(rows, "method") for case, rows in grouped(study.rows, "case").items()}


def by_problem(study: Study, most_across: int = METHODS_ACROSS) -> list[TextTable]:
    """A table for each measure that any run has, with a row a problem and a column a method."""
    marks = " ".join(meaning for _, applies, meaning in _MARKS if any(map(applies, study.rows)))
    measures: list[tuple[str, str, Callable[[Any], str], str]] = [
        ("Gap", "gap", gap, f"(upper bound - value) / value, rounded up. {marks}"),
        ("Upper bound", "upper_bound", text.bound, f"Rounded up. {marks}"),
        ("Value", "value", text.number, "The variance that the run's own solution explains."),
        ("Seconds", "seconds", seconds, "Wall time of the solve, without loading libraries or the instance."),
    ]
    numbers, cases, tables = _numbers(study), _cells(study), []
    for title, column, show, note in measures:
        having = {row["method"] for row in study.rows if row[column] is not None}
        methods = [method for method in numbers if method in having]
        numbered = sum(map(len, methods)) > LONGEST_HEADING
        seeded = any(len(cells.get(method, ())) > 1 for cells in cases.values() for method in methods)
        note = note.strip() + " Over seeds: mean ± standard deviation." * seeded
        note += " Methods are numbered as in their own table." * numbered
        for first in range(0, len(methods), most_across):
            across = methods[first : first + most_across]
            rows = [
                [case, *(_cell(cells.get(method, []), column, show) for method in across)]
                for case, cells in cases.items()
                if not cells.keys().isdisjoint(across)
            ]
            header = ["Problem", *(numbers[method] if numbered else method for method in across)]
            tables.append(TextTable(title + ", continued" * bool(first), note, header, rows, words=range(1)))
    return tables


def _cell(runs: list[Row], column: str, show: Callable[[Any], str]) -> str:
    ended = [row for row in runs if row["status"] != "failed"]
    if not ended:
        return "failed" if runs else ""
    numbers = [row[column] for row in ended]
    shown = show(_mean(numbers))
    if None not in numbers and len(set(map(show, numbers))) > 1:
        shown += f" ± {show(float(f'{statistics.stdev(numbers):.2g}'))}"
    if column in ("gap", "upper_bound"):
        shown += "".join(mark for mark, applies, _ in _MARKS if any(map(applies, ended)))
    return shown + f" ({len(runs) - len(ended)} failed)" * (len(ended) < len(runs))


def spread(study: Study) -> list[TextTable]:
    """The values that each method reached on each problem, where it had several seeds."""
    rows = []
    for case, cells in _cells(study).items():
        for method, runs in cells.items():
            values = sorted(row["value"] for row in runs if row["value"] is not None)
            if len(runs) > 1 and values:
                best = runs[0]["best_value"]
                hits = sum(best - value <= runs[0]["target_gap"] * abs(best) for value in values)
                levels = map(text.number, (values[0], statistics.median(values), values[-1]))
                rows.append([case, method, f"{hits} of {len(runs)}", *levels])
    note = "The value over seeds. At best: seeds within the target gap of the best value that any run found."
    header = ["Problem", "Method", "At best", "Least", "Median", "Most"]
    return [TextTable("Spread over seeds", note, header, rows, words=range(2))] if rows else []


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


def details(study: Study, most_across: int = METHODS_ACROSS) -> list[TextTable]:
    return [*by_problem(study, most_across), *spread(study), *omissions(study), *setting(study)]


def all_tables(study: Study, most_across: int = METHODS_ACROSS) -> list[TextTable]:
    return [*contradictions(study), *summaries(study), *details(study, most_across)]
