"""Write paper/published.md and cuts/worth.md from the stored rows: python reports/studies/compare.py"""

import csv
import statistics
from pathlib import Path

from certpca.report import text
from certpca.report.parts import TextTable
from certpca.report.study_rows import Row, grouped
from certpca.study import open_study
from certpca.study.comparison import gap, seconds
from certpca.study.markdown import markdown_table

HERE = Path(__file__).parent
CASES = HERE.parents[1] / "benchmarks" / "tables" / "reference.csv"
BOUNDS = "paper_baseline1", "paper_baseline2", "paper_socip"
PRINTED = 0.0005  # the published figures have three decimals
CLOSE = 1.02  # our socip-impl counts as matching the published one up to this factor

PAPER_HEAD = """\
# Wang and Dey's Tables 1-4 beside ours

The columns marked "paper" are from G. Wang and S. Dey, *Upper bounds for Model-Free Row-Sparse Principal
Component Analysis*, ICML 2020, whose SOCIP-impl had 60 s on Gurobi. Ours had 60 s on one thread, socip-impl
with SCIP. Each gap is against the value of its own source. A star marks a stop at the time limit."""


def _shown(row: Row | None, column: str) -> str:
    if row is None or row["status"] == "failed":
        return "failed" if row else "not run"
    show = {"value": text.number, "upper_bound": text.bound, "gap": gap, "seconds": seconds}[column]
    return show(row[column]) + "*" * (column == "upper_bound" and row["status"] == "time_limit")


def published_beside(rows: list[Row]) -> str:
    """A table an instance, under a count of the rows on which each claim holds."""
    with CASES.open() as file:
        published: list[Row] = [case for case in csv.DictReader(file) if case["set"] == "paper"]
    ours = {(row["instance"], str(row["k"]), str(row["r"]), row["bound"]): row for row in rows}
    header = ["k", "r", "Value, paper", "Baseline-1, paper", "Baseline-2, paper", "SOCIP-impl, paper"]
    header += ["Gap, paper", "socip-impl", "Gap", "search: value", "search: bound", "Gap", "Seconds"]
    claims: dict[str, list[bool]] = {}
    tables = []
    for instance, cases in grouped(published, "instance").items():
        lines = []
        for case in cases:
            search, socip = (ours.get((instance, case["k"], case["r"], b)) for b in ("search", "socip-impl"))
            line = [case[c] or text.ABSENT for c in ("k", "r", "paper_value", *BOUNDS)]
            line += [gap(float(case["paper_socip"]) / float(case["paper_value"]) - 1)]
            line += [_shown(socip, column) for column in ("upper_bound", "gap")]
            line += [_shown(search, column) for column in ("value", "upper_bound", "gap", "seconds")]
            lines.append(line)
            for claim, holds in _claims(case, search, socip).items():
                claims.setdefault(claim, []).append(holds)
        tables.append(TextTable(instance, "", header, lines))
    counts = [[claim, f"{sum(held)} of {len(held)}"] for claim, held in claims.items()]
    summary = TextTable(
        "Summary", f"Of the rows run, out of {len(published)}.", ["Claim", "Rows"], counts, [0]
    )
    return "\n\n".join([PAPER_HEAD, *map(markdown_table, [summary, *tables])]) + "\n"


def _claims(case: Row, search: Row | None, socip: Row | None) -> dict[str, bool]:
    value = float(case["paper_value"])
    best_bound = min(float(case[c]) for c in BOUNDS if case[c])
    claims = {}
    if search:
        found, bound = search["value"] or float("-inf"), search["upper_bound"] or float("inf")
        claims["search proves its value optimal to 0.01%"] = search["status"] == "optimal"
        claims["search's bound is below every published bound"] = bound < best_bound - PRINTED
        claims["search's value reaches the published one"] = found >= value - PRINTED
        claims["search's value is above the published one"] = found > value + PRINTED
    if socip:
        close = (socip["upper_bound"] or float("inf")) <= CLOSE * float(case["paper_socip"])
        claims[f"socip-impl is at most {CLOSE - 1:.0%} above the published one: {case['instance']}"] = close
    return claims


def worth_of_cuts(rows: list[Row]) -> str:
    """The mean gap with each cut taken from the full model, and with it alone."""
    gaps: dict[frozenset[str], dict[str, float]] = {}
    for row in rows:
        if row["gap"] is not None:
            gaps.setdefault(frozenset(row["options"]["without"]), {})[row["problem"]] = row["gap"]
    cuts = frozenset().union(*gaps)
    shared = [name for name in grouped(rows, "problem") if all(name in own for own in gaps.values())]

    def mean(without: frozenset[str]) -> str:
        known = shared and without in gaps
        return gap(statistics.fmean(gaps[without][name] for name in shared) if known else None)

    lines = [[cut, mean(frozenset([cut])), mean(cuts - {cut})] for cut in sorted(cuts)]
    note = (
        f"Mean gap at the time limit over {text.count(len(shared), 'problem')}. "
        f"With every cut it is {mean(frozenset())}, and with none {mean(cuts)}."
    )
    header = ["Cut", "Gap without it", "Gap with it alone"]
    return markdown_table(TextTable("What each cut is worth", note, header, lines, [0])) + "\n"


def main() -> None:
    for folder, name, write in (
        ("paper", "published.md", published_beside),
        ("cuts", "worth.md", worth_of_cuts),
    ):
        if (HERE / folder).exists():
            (HERE / folder / name).write_text(write(open_study(HERE / folder).rows), encoding="utf-8")
            print(f"Wrote {folder}/{name}")


if __name__ == "__main__":
    main()
