"""The page on a solve, an audit or a path, and the fragment of it that a notebook shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from certpca.findings import Curve, Reportable, Solved, Surveyed
from certpca.report.html import inline_image, render
from certpca.report.summary import summarise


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


def _pictures(result: Reportable) -> tuple[Picture, Picture]:
    """The picture to show before the tables, and the one for after them."""
    from certpca.report import plots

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
    if isinstance(result, Surveyed):
        near = "Each column is a choice of features, and a mark is a feature that it has."
        rows, loadings = plots.alternatives_rows(result), _pictures_of_solve(result)[0]
        return _picture(
            "The best choices side by side", near, plots.plot_alternatives, result, rows
        ), loadings
    return _pictures_of_solve(result)


def _pictures_of_solve(result: Solved) -> tuple[Picture, Picture]:
    from certpca.report import plots

    weights = "How much each feature weighs in each component. The weights can be negative."
    progress = "The best possible result lies between the best found and the upper bound at every moment."
    return (
        _picture(
            "The best components found", weights, plots.plot_loadings, result, plots.loadings_rows(result)
        ),
        _picture("Value and bound over time", progress, plots.plot_progress, result),
    )


def page(result: Reportable, name: str | None = None) -> str:
    summary = summarise(result)
    title = summary.title if name is None else f"{summary.title}: {name}"
    return render("result.html", title=title, summary=summary, pictures=_pictures(result))


def fragment(result: Reportable) -> str:
    return render("notebook.html", summary=summarise(result))
