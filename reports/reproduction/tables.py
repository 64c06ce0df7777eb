"""The tables, as Markdown, with the published numbers beside ours."""

import math
from collections.abc import Iterable, Iterator

from reports.reproduction import published
from reports.reproduction.experiments import COMPARED, Row

_RECOVERED = 1  # the error of an estimate at 60 degrees to the spike; an unrelated one has about 1.41


def _table(title: str, header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [header, " | ".join("---" for _ in header.split("|")), *(" | ".join(row) for row in rows)]
    return "\n".join([f"## {title}\n", *(f"| {line} |" for line in lines)])


def differences(first: Row, second: Row, paper: tuple[float, ...]) -> list[float]:
    """Ours less the paper's two errors and success rate, in standard errors of that difference."""
    share = 1 / first["trials"] + 1 / published.TRIALS
    pooled = (first["success"] / published.TRIALS + paper[2] / first["trials"]) / share
    spreads = first["error_sd"], second["error_sd"], math.sqrt(max(0, pooled * (1 - pooled)))
    ours = first["error"], second["error"], first["success"]
    return [
        (a - b) / (spread * math.sqrt(share)) if a != b else 0.0
        for a, b, spread in zip(ours, paper[:3], spreads, strict=True)
    ]


def _thresholding_rows(rows: list[Row], number: int) -> Iterator[list[str]]:
    for (d, s), paper in published.TABLES[number].items():
        if cell := [row for row in rows if (row["d"], row["s"]) == (d, s)]:
            first, second = cell
            ours = first["error"], second["error"], first["success"]
            compared = zip(ours, paper[:3], differences(first, second, paper), strict=True)
            yield [
                *(f"{d:,}", str(s), f"{first['trials']:,.0f}"),
                *(f"{a:.4f} ({b:.4f}; {z:+.1f})" for a, b, z in compared),
                *(f"{row['milliseconds']:.3f} ({ms})" for row, ms in zip(cell, paper[3:], strict=True)),
            ]


def _peak_rows(rows: list[Row]) -> Iterator[list[str]]:
    for name in COMPARED:
        own = [row for row in rows if row["method"] == name]
        found = f"{sum(row['distance'] < _RECOVERED for row in own)} of {len(own)}"
        yield [name, found, *(", ".join(f"{row[key]:.2f}" for row in own) for key in ("distance", "f_score"))]


def _block_rows(rows: list[Row], size: float) -> Iterator[list[str]]:
    for row in rows:
        if row["block_size"] == size:
            low, baseline, socip = published.TABLE_7[row["k"], row["r"]]
            ours = math.inf if row["socip"] == "" else row["socip"]  # the solver had no bound in time
            yield [
                f"{row['k']:.0f}, {row['r']:.0f}",
                f"{row['local_search']:.3f} ({low:.3f})",
                f"{row['baseline_1']:.3f} ({baseline:.3f})",
                f"{ours:.3f} ({socip:.3f})",
                f"{ours / row['local_search'] - 1:.3%} ({socip / low - 1:.3%})",
                f"{row['value']:.3f}",
                f"{row['upper_bound']:.3f}",
                f"{row['upper_bound'] / row['value'] - 1:.3%}",
                f"{row['seconds']:.1f}",
            ]


def page(results: dict[str, list[Row]]) -> str:
    parts = [
        "# Reproduced tables",
        "Written by `python -m reports.reproduction`, and discussed in its README. The published number is\n"
        "in brackets. After a semicolon comes ours less the paper's, in standard errors of the difference.",
    ]
    header = "d | s | Trials | Error, Alg. 1 | Error, Alg. 2 | Success rate | ms, Alg. 1 | ms, Alg. 2"
    for number in published.TABLES if "tables" in results else ():
        rows = _thresholding_rows(results["tables"], number)
        parts.append(_table(f"Column thresholding, Table {number}", header, rows))
    if "peaks" in results:
        title = "Column thresholding, Figure 6, on each instance drawn"
        header = f"Method | Error below {_RECOVERED} | Error | F-score"
        parts.append(_table(title, header, _peak_rows(results["peaks"])))
    header = "k, r | Local search | Baseline-1 | SOCIP-impl | Gap | Default | Bound | Gap | Seconds"
    for size in sorted({row["block_size"] for row in results.get("table7", [])}):
        title = f"Wang and Dey, Table 7, with blocks of {size:.0f}"
        parts.append(_table(title, header, _block_rows(results["table7"], size)))
    return "\n\n".join(parts) + "\n"
