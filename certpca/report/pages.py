"""The page on a solve, an audit or a path, and the fragment of it that a notebook shows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from certpca.findings import Curve, Reportable, Solved, Surveyed, Tuned
from certpca.report import text
from certpca.report.html import inline_image, render
from certpca.report.summary import summarise

_PANELS = 4  # of scores


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str


def _picture(
    title: str, caption: str, plot: Callable[..., Any], result: Reportable, rows: float = 0
) -> Picture:
    from matplotlib.figure import Figure

    from certpca.report.plots import size_for

    figure = Figure(size_for(rows), layout="constrained")
    plot(result, figure.subplots())
    return Picture(title, caption, inline_image(figure))


def _scores(result: Solved) -> Picture:
    """The first components, two to a panel."""
    from matplotlib.figure import Figure

    from certpca.report.cloud import Cloud

    last = min(result.r, 2 * _PANELS)
    pairs = [(min(j, last - 1), min(j + 1, last)) for j in range(1, last + 1, 2)] if last > 1 else [(1,)]
    rows, columns = math.ceil(len(pairs) / 2), min(len(pairs), 2)
    figure = Figure((8.0, 4.8 if len(pairs) == 1 else 0.6 + 3.0 * rows), layout="constrained")
    cloud = Cloud(result, len(pairs))
    for place, pair in enumerate(pairs, 1):
        cloud.draw(figure.add_subplot(rows, columns, place), pair)
    cloud.explain(figure)
    caption = "Each dot is a sample. Its score on a component is the weighted sum of its features."
    if (drawn := len(cloud.rows)) < (n := len(result.scores)):
        caption += f" {drawn:,} of the {n:,} samples are drawn: "
        caption += "a random choice, the most extreme, and some of each colour."
    if last < result.r:
        caption += f" These are the first {last} of {text.count(result.r, 'component')}."
    return Picture("The samples' scores", caption, inline_image(figure))


def _of_samples(result: Reportable) -> list[Picture]:
    """The scores and the correlations, as far as the result has them."""
    if not isinstance(result, Solved) or isinstance(result, Surveyed):
        return []
    from certpca.report import plots

    pictures = [] if result.instance is None else [_scores(result)]
    if result.feature_correlations is not None and result.k > 1:
        caption = (
            "A dark block is a group of features that say much the same. The method rewards such groups, "
            "so the chosen features may cover less than their number suggests."
        )
        title, rows = "Correlations of the chosen features", plots.correlations_rows(result)
        pictures.append(_picture(title, caption, plots.plot_correlations, result, rows))
    return pictures


def _pictures(result: Reportable) -> tuple[Picture, ...]:
    """The pictures to show before the tables, and last the one for after them."""
    from certpca.report import plots

    if isinstance(result, Tuned):
        scores = (
            "Higher is better. A bar is one standard error of the difference from the highest score. The "
            "ring marks the smallest model whose bar reaches 0."
        )
        shares = (
            "Features that few resamples choose would change with new samples. "
            f"At most {plots.MOST_FEATURES} are drawn."
        )
        rows = plots.stability_rows(result)
        return (
            _picture("How well each pair predicts", scores, plots.plot_tuning, result),
            _picture("How stable the features are", shares, plots.plot_stability, result, rows),
        )
    if isinstance(result, Curve):
        curve = (
            "The best possible result lies between the two lines, which overlap where it is proven optimal. "
            "Where the curve flattens, more features add little."
        )
        varied = "the features in each component" if result.results[0].nonzeros else "k"
        dots = "A dot marks a chosen feature. The larger the dot, the more it weighs in the components."
        return (
            _picture(f"Variance explained against {varied}", curve, plots.plot_path, result),
            _picture(
                "Which features are chosen", dots, plots.plot_selection, result, plots.selection_rows(result)
            ),
        )
    weights = "How much each feature weighs in each component. The weights can be negative."
    loadings = _picture(
        "The best components found", weights, plots.plot_loadings, result, plots.loadings_rows(result)
    )
    if isinstance(result, Surveyed):
        near = "Each column is a choice of features, and a mark is a feature that it has."
        title, rows = "The best choices side by side", plots.alternatives_rows(result)
        return _picture(title, near, plots.plot_alternatives, result, rows), loadings
    progress = "The best possible result lies between the best found and the upper bound at every moment."
    return (
        loadings,
        *_of_samples(result),
        _picture("Value and bound over time", progress, plots.plot_progress, result),
    )


def page(result: Reportable, name: str | None = None) -> str:
    summary = summarise(result)
    title = summary.title if name is None else f"{summary.title}: {name}"
    template = "tune.html" if isinstance(result, Tuned) else "result.html"
    return render(template, title=title, summary=summary, pictures=_pictures(result))


def fragment(result: Reportable) -> str:
    pictures = _pictures(result) if isinstance(result, Tuned) else _of_samples(result)
    return render("notebook.html", summary=summarise(result), pictures=pictures)
