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
from certpca.report.study_rows import Comparable, Row, comparable, grouped, proved
from certpca.report.text import count, printable

SHORTEST_SECONDS = 1e-3  # times and gaps below these are ties, and a logarithmic axis has no 0
SMALLEST_GAP = 1e-6
MOST_METHODS = 40  # as many as can be told apart
MOST_PANELS = 6  # in a profile: the largest sets of runs that can be compared
MOST_TRACES = 2000  # past this many runs, only their ends are drawn


def performance_ratios(own: Comparable, cost: Callable[[Row], float]) -> dict[str, Floats]:
    """Dolan and Moré's ratios: each method's median cost over seeds on each problem, over the least there."""
    costs = np.array([[np.median(list(map(cost, runs))) for runs in cases] for cases in own.runs.values()])
    ratios = np.divide(costs, costs.min(axis=0), out=np.full(costs.shape, math.inf), where=costs < math.inf)
    return dict(zip(own.runs, np.sort(ratios), strict=True))


def time_cost(row: Row) -> float:
    return max(row["seconds"], SHORTEST_SECONDS) if proved(row) else math.inf


def model_cost(row: Row) -> float:
    solved = row["status"] in ("optimal", "finished") and not row["contradicted"]
    return max(row["seconds"], SHORTEST_SECONDS) if solved else math.inf


def gap_cost(row: Row) -> float:
    if row["gap"] is None or row["contradicted"]:
        return math.inf
    return max(row["gap"], row["target_gap"], SMALLEST_GAP)


def time_profile(rows: Sequence[Row]) -> Figure:
    """The performance profile of the time to reach the target gap."""
    return _profile(rows, _bounding_sets(rows), time_cost, "Time to a proof, as a multiple of the least")


def gap_profile(rows: Sequence[Row]) -> Figure:
    """The performance profile of the final gap."""
    return _profile(rows, _bounding_sets(rows), gap_cost, "Gap, as a multiple of the smallest")


def model_profile(rows: Sequence[Row]) -> Figure:
    """The profile of the time to solve a relaxation, whatever gap is left, among methods that share it."""
    return _profile(rows, model_sets(rows), model_cost, "Time to solve the model, as a multiple of the least")


def _bounding_sets(rows: Sequence[Row]) -> list[Comparable]:
    return comparable([row for row in rows if row["bound"] != "none"])


def model_sets(rows: Sequence[Row]) -> list[Comparable]:
    bounds = grouped([row for row in rows if row["solver"]], "bound").values()
    return [own for runs in bounds for own in comparable(runs) if len(own.runs) > 1]


def _profile(rows: Sequence[Row], sets: list[Comparable], cost: Callable[[Row], float], label: str) -> Figure:
    """A panel for each set. A method has the same look in every figure of these rows."""
    styles = dict(zip(grouped(rows, "method"), _styles(), strict=False))
    sets = sorted(sets, key=lambda own: -len(own.cases) * len(own.runs))[:MOST_PANELS]
    figure, panels = _canvas(len(styles), label, "Share of problems", max(1, len(sets)))
    for axes, own in zip(panels, sets, strict=False):
        ratios = {method: each for method, each in performance_ratios(own, cost).items() if method in styles}
        end = 1.3 * max([1.5, *(x for each in ratios.values() for x in each if x < math.inf)])
        for method, each in ratios.items():
            steps = np.unique([1.0, *each[np.isfinite(each)], end])
            shares = np.searchsorted(each, steps, side="right") / len(each)
            axes.step(
                steps, shares, where="post", label=method, markevery=[-1], clip_on=False, **styles[method]
            )
        axes.set(xlim=(1, end), ylim=(-0.02, 1.02))
        title = f"{count(len(own.cases), 'problem')} with {own.time_limit:g} s"
        axes.set_title(title + f", from {_literal(own.cases[0])}" * (len(sets) > 1), fontsize="medium")
        if end < 10:
            axes.xaxis.set_minor_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    return _with_legend(figure, list(styles))


def gap_against_time(rows: Sequence[Row]) -> Figure:
    """A mark where each run ended, and a line along the way for those that report their progress."""
    methods = grouped(rows, "method")
    figure, (axes,) = _canvas(len(methods), "Seconds", "Gap")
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
    return _with_legend(figure, list(methods))


def _styles() -> Iterator[dict[str, Any]]:
    colours = [colormaps["tab10"](i) for i in range(10)]
    kinds = zip(itertools.cycle(colours), itertools.cycle(["-", "--", ":"]), itertools.cycle("os^Dv<>"))
    for colour, line, marker in itertools.islice(kinds, MOST_METHODS):
        yield {"color": colour, "linestyle": line, "marker": marker, "markersize": 5, "fillstyle": "none"}


def _canvas(methods: int, across: str, up: str, panels: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((8.5, 1.2 + 2.6 * panels + 0.11 * min(methods, MOST_METHODS)), layout="constrained")
    for place in range(1, panels + 1):
        axes = figure.add_subplot(panels, 1, place, xscale="log", xlabel=across, ylabel=up)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, figure.axes


def _literal(name: str) -> str:
    return printable(name)[:60].replace("$", r"\$")


def _with_legend(figure: Figure, methods: list[str]) -> Figure:
    drawn = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    names = {f"({n}) {_literal(name)}": drawn[name] for n, name in enumerate(methods, 1) if name in drawn}
    figure.legend(names.values(), names, loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure
