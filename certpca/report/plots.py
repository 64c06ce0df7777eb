"""Matplotlib plots of results. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.findings import MOST_FEATURES, Audited, Curve, Solved, Surveyed, Tuned, heaviest
from certpca.report import margin, tuning
from certpca.report.cloud import Cloud
from certpca.report.text import shortened

_LONGEST_LABEL = 36
_MOST_SUPPORTS = 30
_VALUE, _BOUND = "#0072b2", "#d55e00"  # apart under every common colour blindness
_LINES = (_VALUE, "#e69f00", "#009e73", "#cc79a7", _BOUND, "#56b4e9", "#8c6d31", "#5d3a9b")


def size_for(rows: float = 0) -> tuple[float, float]:
    """The figure size, in inches, with room for this many labelled rows."""
    return 8.0, (1.3 + 0.24 * rows if rows else 3.6)


def loadings_rows(result: Solved) -> float:
    """The height of `plot_loadings`, in rows."""
    return min(result.k, MOST_FEATURES) * (1.0 if result.r > 3 else max(1.0, 0.6 * result.r))


def correlations_rows(result: Solved) -> float:
    """The height of `plot_correlations`, in rows."""
    return max(8, min(result.k, MOST_FEATURES) * 0.8, min(result.k, 18))


def selection_rows(path: Curve) -> float:
    """The height of `plot_selection`, in rows."""
    return min(len({i for result in path.results for i in result.support}), MOST_FEATURES)


def _axes(ax: Axes | None, rows: float = 0) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size_for(rows), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _heaviest(weights: Floats) -> Indices:
    return heaviest(weights)[:MOST_FEATURES]


def _label_rows(ax: Axes, names: list[str], total: int) -> None:
    ax.set_yticks(
        range(len(names)), [shortened(name, _LONGEST_LABEL) for name in names], parse_math=False, usetex=False
    )
    ax.set_ylim(len(names) - 0.5, -0.5)
    if total > len(names):
        ax.set_ylabel(f"The {len(names)} heaviest of {total:,} features")


def _legend(ax: Axes, columns: int = 3) -> None:
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False)


def plot_loadings(result: Solved, ax: Axes | None = None) -> Axes:
    """The loadings of the 40 heaviest features: bars, or a heat map for more than 3 components."""
    ax = _axes(ax, loadings_rows(result))
    rows = result.listed(MOST_FEATURES)
    V, r = result.loadings[rows], result.r
    if r > 3:
        limit = np.abs(V).max()
        extent = (0.5, r + 0.5, len(V) - 0.5, -0.5)
        image = ax.imshow(
            V, "RdBu", aspect="auto", vmin=-limit, vmax=limit, extent=extent, interpolation="none"
        )
        ax.figure.colorbar(image, ax=ax, label="Loading")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("Component")
    else:
        for j, colour in enumerate((_VALUE, "#e69f00", "#009e73")[:r]):
            places = np.arange(len(V)) + 0.8 * (j + 0.5) / r - 0.4
            ax.barh(places, V[:, j], 0.8 / r, color=colour, label=f"Component {j + 1}")
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.set_xlabel("Loading")
        _legend(ax)
    _label_rows(ax, [result.features[row] for row in rows], result.k)
    return ax


def plot_correlations(result: Solved, ax: Axes | None = None) -> Axes:
    """A heat map of the correlations of the 40 heaviest features, with similar ones side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if (C := result.feature_correlations) is None:
        raise InputError("A result from a file, or of an indefinite matrix, has no correlations to draw.")
    ax, order = _axes(ax, correlations_rows(result)), np.arange(len(C))
    if len(C) > 2:
        distances = 1 - np.abs(C[np.triu_indices(len(C), 1)])
        order = leaves_list(linkage(distances, "average", optimal_ordering=True))
    image = ax.imshow(C[np.ix_(order, order)], "RdBu", aspect="auto", vmin=-1, vmax=1, interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="Correlation")
    _label_rows(ax, [result.features[row] for row in result.by_weight[order]], result.k)
    ax.set_xticks([])
    ax.set_xlabel("The same features, in the same order")
    return ax


def plot_scores(result: Solved, ax: Axes | None = None, components: Sequence[int] = (1, 2)) -> Axes:
    """The samples on two components, counted from 1, and coloured by any labels. At r = 1, on that one."""
    cloud, ax = Cloud(result), _axes(ax)
    cloud.draw(ax, components[: result.r])
    cloud.explain(ax)
    return ax


def _interval(ax: Axes, x: list[Any], states: Any, *, step: bool) -> tuple[Floats, Floats]:
    """Draw and return the value and the bound of each state. The optimum lies in the band between them."""
    values, bounds = np.array([(state.value, state.upper_bound) for state in states], dtype=float).T
    style: dict[str, Any] = {"drawstyle": "steps-post" if step else "default", "markersize": 4}
    ax.plot(x, values, "o-", color=_VALUE, label="Best found", markevery=[-1] if step else None, **style)
    if np.isfinite(bounds).any():
        ax.plot(
            x, bounds, "_--", color=_BOUND, label="Upper bound", markevery=[-1] if step else None, **style
        )
        ax.fill_between(
            x, values, bounds, step="post" if step else None, color=_BOUND, alpha=0.12, linewidth=0
        )
    ax.set_ylabel("Variance explained")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.grid(axis="y", color="0.9")
    return values, bounds


def plot_progress(result: Solved, ax: Axes | None = None) -> Axes:
    """The value and the bound over the time of the solve, and an audit's given value."""
    ax = _axes(ax)
    values, bounds = _interval(ax, [state.seconds for state in result.history], result.history, step=True)
    if isinstance(result, Audited):
        ax.axhline(result.audited_value, color="0.3", linestyle=":", label="Audited solution")
    # The first bounds can be far off, and would flatten the part that matters.
    ceiling = max(values[-1] + abs(values[-1]), 2 * bounds[-1] - values[-1])
    floor = min(values.min(), getattr(result, "audited_value", np.inf))
    if (bounds > ceiling).any() and ceiling > floor:
        ax.set_ylim(floor - 0.05 * (ceiling - floor), ceiling)
    ax.set_xlabel("Seconds")
    _legend(ax)
    return ax


def alternatives_rows(result: Surveyed) -> float:
    """The height of `plot_alternatives`, in rows."""
    return min(len(np.union1d(result.support, result.supports[:_MOST_SUPPORTS])), MOST_FEATURES) + 1


def plot_alternatives(result: Surveyed, ax: Axes | None = None) -> Axes:
    """The features of the 30 best supports within the margin, or with none those of the best found."""
    ax = _axes(ax, alternatives_rows(result))
    supports = result.supports[:_MOST_SUPPORTS] if len(result.supports) else result.support[None]
    order, names = np.array(margin.in_order(result)), margin.names_of(result)
    order = order[np.isin(order, supports)]
    shown = order[max(result.k - MOST_FEATURES // 2, 0) :] if len(order) > MOST_FEATURES else order
    shown = shown[:MOST_FEATURES]
    has = np.array([np.isin(shown, support) for support in supports]).T
    for side, colour, marker in (
        ("always", _VALUE, "s"),
        ("sometimes", _BOUND, "o"),
        ("undecided", "0.5", "x"),
    ):
        rows, columns = np.nonzero(has & np.isin(shown, getattr(result, side))[:, None])
        if len(rows):
            ax.scatter(columns + 1, rows, 40, color=colour, marker=marker, label=side.capitalize())
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.set_xlim(0.4, len(supports) + 0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel("Choices of features, best first")
    _label_rows(ax, [names[i] for i in shown], len(shown))
    if len(shown) < len(order):
        ax.set_ylabel(f"{len(shown)} of their {len(order):,} features")
    _legend(ax)
    return ax


def _size_label(nonzeros: tuple[int, ...] | None) -> str:
    return "Features in each component" if nonzeros else "Number of features, k"


def _k_axis(ax: Axes, path: Curve) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(_size_label(path.results[0].nonzeros))


def plot_path(path: Curve, ax: Axes | None = None) -> Axes:
    """The value and the bound against k, with the share of the total variance on the right."""
    ax = _axes(ax)
    _interval(ax, [result.size for result in path.results], path.results, step=False)
    last = path.results[-1]
    if last.explained_variance_ratio is not None and last.value > 0:
        total = last.value / last.explained_variance_ratio.sum()
        shares = ax.secondary_yaxis("right", functions=(lambda y: y / total, lambda y: y * total))
        shares.yaxis.set_major_formatter(PercentFormatter(1))
        shares.set_ylabel("Share of the total")
    _k_axis(ax, path)
    _legend(ax)
    return ax


def plot_selection(path: Curve, ax: Axes | None = None) -> Axes:
    """Which features are chosen at each k. A dot's area is the feature's sum of squared loadings."""
    ax = _axes(ax, selection_rows(path))
    names = {i: name for one in path.results for i, name in zip(one.support, one.features, strict=True)}
    features = np.array(sorted(names))
    weights = np.full((len(features), len(path.results)), np.nan)
    for column, result in enumerate(path.results):
        weights[np.searchsorted(features, result.support), column] = (result.loadings**2).sum(axis=1)
    shown = _heaviest(np.nansum(weights, axis=1))
    shown = shown[np.argsort(np.isnan(weights[shown]).argmin(axis=1), kind="stable")]  # by order of entry
    rows, columns = np.nonzero(~np.isnan(weights[shown]))
    ks = np.array([result.size for result in path.results])
    ax.scatter(ks[columns], rows, 5 + 120 * weights[shown][rows, columns], color=_VALUE, linewidths=0)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    _k_axis(ax, path)
    _label_rows(ax, [names[i] for i in features[shown]], len(features))
    return ax


def plot_tuning(tuned: Tuned, ax: Axes | None = None) -> Axes:
    """Each pair's score less the highest, with the standard error of that difference: a line for each r.

    The scale is linear near 0 and logarithmic below, so that close rivals and poor pairs can both be read.
    """
    ax, best, top = _axes(ax), tuned.best, tuned.top.score
    sizes, ranks, scores, errors = np.array(
        [(trial.size, trial.r, trial.score - top, trial.difference_error or 0) for trial in tuned.results]
    ).T
    by_r = len(set(sizes)) == 1 < len(ranks)
    x, lines = (ranks, np.ones(len(ranks))) if by_r else (sizes, ranks)
    shades = ScalarMappable(Normalize(lines.min(), lines.max()), colormaps["viridis"])
    named = len(set(lines)) <= len(_LINES)
    for place, line in enumerate(np.unique(lines)):
        own, label = lines == line, f"r = {line:.0f}" if named and not by_r else None
        colour = _LINES[place] if named else shades.to_rgba(line)
        ax.errorbar(x[own], scores[own], errors[own], fmt="o-", ms=3.5, lw=1.2, color=colour, label=label)
    if not named:
        ax.figure.colorbar(shades, ax=ax, label="Components, r", ticks=MaxNLocator(integer=True))
    ax.plot(best.r if by_r else best.size, best.score - top, "o", ms=13, mfc="none", mec="k", label="Best")
    for label, score, style in (
        ("Ordinary PCA", tuned.pca_score, "--"),
        ("Noise alone", tuned.noise_score, ":"),
    ):
        if score is not None:
            ax.axhline(score - top, color="0.35", linestyle=style, linewidth=1.2, label=label)
            scores = np.append(scores, score - top)
    near = max(np.sort(np.abs(scores))[: 1 + len(scores) // 4].max(), 1e-4 * np.ptp(scores)) or 1.0
    if np.abs(scores).max() > 10 * (linear := 10 ** np.ceil(np.log10(near))):
        ax.set_yscale("symlog", linthresh=linear)
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.autoscale(axis="y")
    ax.grid(axis="y", color="0.9")
    ax.set_ylabel("Held-out score, less the highest")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel("Number of components, r" if by_r else _size_label(best.nonzeros))
    _legend(ax, 6 if len(ax.figure.axes) == 1 else 2)
    return ax


def stability_rows(tuned: Tuned) -> float:
    """The height of `plot_stability`, in rows."""
    return min(len(tuning.ranked(tuned)), MOST_FEATURES)


def plot_stability(tuned: Tuned, ax: Axes | None = None) -> Axes:
    """The share of the resamples that chose each feature, for the 40 that lead."""
    ax = _axes(ax, stability_rows(tuned))
    names, shares, chosen = zip(*tuning.ranked(tuned)[:MOST_FEATURES], strict=True)
    for inside, colour, label in (True, _VALUE, "In the best"), (False, "0.7", "Not in it"):
        if len(rows := np.flatnonzero(np.equal(chosen, inside))):
            ax.barh(rows, np.take(shares, rows), color=colour, label=label)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(f"Share of {tuning.resampled(tuned)}")
    _label_rows(ax, list(names), len(names))
    _legend(ax)
    return ax
