"""Figures 2 to 7 of the column-thresholding paper."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from certpca.instance import generators
from reports.reproduction.experiments import Row

_LABELS = {
    "strength": r"$\beta\,/\sqrt{s \log d}$",
    "beta": r"Signal strength $\beta$",
    "d": "Dimension d",
    "error": "Estimation error",
    "success": "Share of exact recoveries",
    "milliseconds": "Milliseconds on a ready matrix",
}


def _figure(title: str, rows: int = 1, columns: int = 2, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9.5, 1.2 + 2.4 * rows), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, **shared).ravel()


def _curves(axes: Any, rows: list[Row], x: str, y: str, by: str = "method") -> None:
    for key, marker in zip(dict.fromkeys(row[by] for row in rows), cycle("os^vD")):
        own = [row for row in rows if row[by] == key]
        label = key if by == "method" else f"{by} = {key:,.0f}"
        axes.plot([row[x] for row in own], [row[y] for row in own], marker=marker, mfc="none", label=label)
    axes.set(xlabel=_LABELS[x], ylabel=_LABELS[y], yscale="log" if y == "milliseconds" else "linear")
    axes.grid(alpha=0.3)


def _threshold_figure(rows: list[Row], number: int, y: str, claimed: float) -> Figure:
    figure, panels = _figure(f"Figure {number}: Algorithm 1 on the one-peak spike", sharey=True)
    for axes, by, fixed, value in zip(panels, "ds", "sd", (20, 10000), strict=True):
        _curves(axes, [row for row in rows if row[fixed] == value], "strength", y, by)
        axes.axvline(claimed, color="grey", linestyle="--", label="Paper's threshold")
        axes.set_title(f"{fixed} = {value:,}")
        axes.legend(fontsize=9)
    return figure


def _comparison_figure(number: int, *panels: tuple[list[Row], str, str]) -> Figure:
    figure, grid = _figure(f"Figure {number}: the methods on the flat spike")
    for axes, (rows, x, y) in zip(grid, panels, strict=True):
        _curves(axes, rows, x, y)
        fixed = f"d = {rows[0]['d']:,.0f}" if x == "beta" else rf"$\beta$ = {rows[0]['beta']:.0f}"
        axes.set_title(f"{fixed}, s = {rows[0]['s']:.0f}")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def _peak_figure(rows: list[Row]) -> Figure:
    shown = {row["method"]: row for row in rows if row["support"]}
    d, k = int(shown["DT"]["d"]), int(shown["DT"]["k"])
    title = f"Figure 6: the three-peak spike (black) and its estimates (red), d = {d:,}, k = {k:,}"
    figure, panels = _figure(title, 2, sharex=True, sharey=True)
    for axes, name in zip(panels, ("DT", "CT soft", "SP", "TPM"), strict=True):
        row = shown[name]
        axes.plot(*(np.array(row[key].split(), float) for key in ("support", "loadings")), "r.", markersize=2)
        axes.plot(generators.three_peak(d).truth, "k", linewidth=1)
        axes.set_title(f"{name}: error {row['distance']:.2f}, F-score {row['f_score']:.2f}")
        axes.set(xlabel="Feature", ylabel="Loading")
        axes.label_outer()
    return figure


def drawn(results: dict[str, list[Row]]) -> Iterator[tuple[str, Figure]]:
    """Each figure whose experiments have results."""
    by_beta, by_d = results.get("strength"), results.get("dimension")
    if rows := results.get("thresholds"):
        yield "figure2", _threshold_figure(rows, 2, "error", 10)
        yield "figure3", _threshold_figure(rows, 3, "success", 7.5)
    if by_beta:
        yield "figure4", _comparison_figure(4, (by_beta, "beta", "error"), (by_beta, "beta", "success"))
    if by_d:
        yield "figure5", _comparison_figure(5, (by_d, "d", "error"), (by_d, "d", "milliseconds"))
    if rows := results.get("peaks"):
        yield "figure6", _peak_figure(rows)
    if by_beta and by_d:
        yield "figure7", _comparison_figure(7, (by_beta, "beta", "milliseconds"), (by_d, "d", "success"))
