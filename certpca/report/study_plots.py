"""A study's figures. Each takes the rows of a `certpca.study.Study` and returns a Matplotlib figure."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from certpca.arrays import Floats
from certpca.findings import Row, ended_in_time, grouped
from certpca.report.text import printable

SHORTEST_SECONDS = 1e-3  # times and gaps below these are ties, and a logarithmic axis has no 0
SMALLEST_GAP = 1e-6
MOST_METHODS = 40  # as many as can be told apart
MOST_TRACES = 2000  # past this many runs, only their ends are drawn


def performance_ratios(rows: Sequence[Row], cost: Callable[[Row], float]) -> dict[str, Floats]:
    """Dolan and Moré's ratios: for each method, its cost on each of its problems over the least there."""
    least = {problem: min(map(cost, runs)) for problem, runs in grouped(rows, "problem").items()}
    return {
        method: np.sort(
            [cost(row) / least[row["problem"]] if cost(row) < math.inf else math.inf for row in runs]
        )
        for method, runs in grouped(rows, "method").items()
    }


def time_cost(row: Row) -> float:
    return max(row["seconds"], SHORTEST_SECONDS) if ended_in_time(row) else math.inf


def gap_cost(row: Row) -> float:
    if row["gap"] is None or row["contradicted"]:
        return math.inf
    return max(row["gap"], row["target_gap"], SMALLEST_GAP)


def time_profile(rows: Sequence[Row]) -> Figure:
    return _profile(performance_ratios(rows, time_cost), "Time, as a multiple of the fastest method's")


def gap_profile(rows: Sequence[Row]) -> Figure:
    return _profile(performance_ratios(rows, gap_cost), "Gap, as a multiple of the smallest")


def _profile(ratios: dict[str, Floats], label: str) -> Figure:
    figure, axes = _canvas(len(ratios), label, "Share of problems")
    end = 1.3 * max([1.5, *(x for own in ratios.values() for x in own if x < math.inf)])
    for (method, own), style in zip(ratios.items(), _styles(), strict=False):
        steps = np.unique([1.0, *own[np.isfinite(own)], end])
        shares = np.searchsorted(own, steps, side="right") / len(own)
        axes.step(steps, shares, where="post", label=method, markevery=[-1], clip_on=False, **style)
    axes.set(xlim=(1, end), ylim=(-0.02, 1.02))
    if end < 10:
        axes.xaxis.set_minor_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    return _with_legend(figure, axes)


def gap_against_time(rows: Sequence[Row]) -> Figure:
    """A mark where each run ended, and a line along the way for those that report their progress."""
    methods = grouped(rows, "method")
    figure, axes = _canvas(len(methods), "Seconds", "Gap")
    axes.set_yscale("log")
    floor = SHORTEST_SECONDS, SMALLEST_GAP
    reached = [np.maximum((row["seconds"], row["gap"]), floor) for row in rows if row["gap"] is not None]
    axes.update_datalim([factor * end for end in reached for factor in (0.8, 1.25)])  # even for one point
    for (method, runs), style in zip(methods.items(), _styles(), strict=False):
        bounded = [row for row in runs if row["gap"] is not None]
        paths = [np.maximum([*row["history"], (row["seconds"], row["gap"])], floor) for row in bounded]
        ends = np.reshape([path[-1] for path in paths], (-1, 2))
        if len(rows) <= MOST_TRACES:
            stairs = [np.column_stack([np.repeat(p[:, 0], 2)[1:], np.repeat(p[:, 1], 2)[:-1]]) for p in paths]
            axes.add_collection(LineCollection(stairs, color=style["color"], linewidth=0.6, alpha=0.3))
        style["linestyle"] = "none"
        axes.plot(*ends.T, label=method, **style)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{100 * y:g}%"))
    low, high = axes.get_ylim()
    axes.yaxis.set_minor_formatter(axes.yaxis.get_major_formatter() if high < 10 * low else NullFormatter())
    return _with_legend(figure, axes)


def _styles() -> Iterator[dict[str, Any]]:
    colours = [colormaps["tab10"](i) for i in range(10)]
    kinds = zip(itertools.cycle(colours), itertools.cycle(["-", "--", ":"]), itertools.cycle("os^Dv<>"))
    for colour, line, marker in itertools.islice(kinds, MOST_METHODS):
        yield {"color": colour, "linestyle": line, "marker": marker, "markersize": 5, "fillstyle": "none"}


def _canvas(methods: int, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((8.5, 3.8 + 0.11 * min(methods, MOST_METHODS)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel=across, ylabel=up)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    lines, methods = axes.get_legend_handles_labels()
    names = [f"({n}) {printable(name)[:60]}".replace("$", r"\$") for n, name in enumerate(methods, 1)]
    figure.legend(lines, names, loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure
