"""A study's rows, and the sets of them that can be compared."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]  # one run of a study, by the columns of its results.csv


def grouped(rows: Sequence[Row], column: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


class Comparable(NamedTuple):
    """The problems on which just these methods ran, all with one time limit. A list has a row a seed."""

    time_limit: float
    runs: dict[str, list[list[Row]]]  # by method, and then in the order of `cases`
    cases: list[str]


def comparable(rows: Sequence[Row]) -> list[Comparable]:
    """The rows in the sets within which a mean or a profile is fair."""
    sets: dict[tuple[float, frozenset[str]], Comparable] = {}
    for case, of_case in grouped(rows, "case").items():
        for limit, of_limit in grouped(of_case, "time_limit").items():
            methods = grouped(of_limit, "method")
            own = sets.setdefault((limit, frozenset(methods)), Comparable(limit, {}, []))
            own.cases.append(case)
            for method, runs in methods.items():
                own.runs.setdefault(method, []).append(runs)
    return list(sets.values())


def proved(row: Row) -> bool:
    """Whether the run reached the gap that was asked for."""
    return row["status"] == "optimal" and not row["contradicted"]
