"""The samples' scores as a cloud of points, of a bounded size whatever the numbers of samples and labels."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from certpca.arrays import Floats, Indices, largest
from certpca.errors import InputError
from certpca.findings import Solved
from certpca.report import text

_POINTS = 5000  # drawn at random, over all panels
_RARE = 25  # drawn of each colour at least, and of the most extreme samples
_VECTOR = 300  # points up to which a panel is smaller as shapes than as pixels
_LONGEST_LABEL = 26
_GREY = "#b0b0b0"  # for labels past the last colour, and for missing numbers
# Okabe and Ito's colours first, which stay apart under colour blindness.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#d9cb2b"),
    *("#882255", "#332288", "#8c564b", "#98df8a", "#ff9896", "#9467bd", "#666600", "#17e0d0"),
)
_MISSING = ("", "na", "nan", "none", "null", "<na>")


def _number(label: str) -> float:
    return np.nan if label.lower() in _MISSING else float(label)


def _natural(label: str) -> str:
    """A key by which "day 2" comes before "day 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)


def _measured(labels: Sequence[str]) -> Floats | None:
    """The labels as numbers, with NaN for the missing ones, unless some are words."""
    try:
        numbers = np.fromiter(map(_number, labels), float)
    except ValueError:
        return None
    return np.where(np.isfinite(numbers), numbers, np.nan) if np.isfinite(numbers).any() else None


class Cloud:
    """The samples to draw, and their colours: one a label, or a scale for many labels that are numbers."""

    def __init__(self, result: Solved, panels: int = 1) -> None:
        self._result = result
        labels = None if result.data.labels is None else list(result.data.labels)  # a stream's are read once
        self._names: list[str] = []  # of the classes
        self._classes: Indices = np.zeros(len(result.scores), np.intp)
        counts = Counter(() if labels is None else labels)
        many = len(counts) > len(_COLOURS)
        self._numbers = _measured(labels) if labels is not None and many else None
        if labels is not None and self._numbers is None:
            named = sorted((label for label, _ in counts.most_common(len(_COLOURS))), key=_natural)
            if (values := _measured(named)) is not None:
                named = [named[i] for i in np.argsort(values, kind="stable")]
            places = dict.fromkeys(counts, len(named)) | {label: i for i, label in enumerate(named)}
            self._classes = np.fromiter(map(places.__getitem__, labels), np.intp)
            self._names = [text.shortened(label, _LONGEST_LABEL) or "(none)" for label in named]
            self._names += [text.count(len(counts) - len(named), "other label")] * many
        self._palette = to_rgba_array([*_COLOURS, _GREY])
        self.rows = self._chosen(_POINTS // panels)
        self._colours = self._palette[self._classes[self.rows]]
        if self._numbers is not None:
            span = Normalize(float(np.nanmin(self._numbers)), float(np.nanmax(self._numbers)))
            self._scale = ScalarMappable(span, colormaps["viridis"].with_extremes(bad=_GREY))
            self._colours = self._scale.to_rgba(self._numbers[self.rows])

    def _chosen(self, count: int) -> Indices:
        """In random order, so that no label covers another, but with the grey ones behind."""
        scores = self._result.scores
        order = np.random.default_rng(0).permutation(len(scores))
        drawn, classes = np.arange(len(order)) < count, self._classes[order]
        for place in range(len(self._names)):
            drawn[np.flatnonzero(classes == place)[:_RARE]] = True
        reach = np.abs(scores / np.where((spread := scores.std(axis=0)) > 0, spread, 1)).max(axis=1)
        drawn[largest(reach[order], min(_RARE, len(order)))] = True
        return order[drawn][np.argsort(classes[drawn] < len(_COLOURS), kind="stable")]

    def draw(self, ax: Axes, components: Sequence[int]) -> None:
        """One or two components, counted from 1. One is drawn against the labels, or else the row numbers."""
        result, rows = self._result, self.rows
        if not (1 <= len(components) <= 2 and set(components) <= set(range(1, result.r + 1))):
            raise InputError(f"Choose one or two components from 1 to {result.r}, not {components!r}.")
        shares = result.explained_variance_ratio
        for j, axis in zip(components, (ax.xaxis, ax.yaxis), strict=False):
            axis.set_label_text(
                f"Component {j}" + ("" if shares is None else f" ({text.share(shares[j - 1])} of the total)")
            )
        x = result.scores[rows, components[0] - 1]
        y = result.scores[rows, components[1] - 1] if len(components) == 2 else self._heights(ax)
        size, few = float(np.clip(6000 / len(rows), 5, 30)), len(rows) <= _VECTOR
        ax.scatter(x, y, size, self._colours, linewidths=0, alpha=0.8 if few else None, rasterized=not few)
        ax.spines[["top", "right"]].set_visible(False)

    def _heights(self, ax: Axes) -> Floats | Indices:
        if self._names:
            ax.set_yticks(range(len(self._names)), self._names, parse_math=False, usetex=False)
            ax.set_ylim(len(self._names) - 0.5, -0.5)
            return self._classes[self.rows] + np.random.default_rng(0).uniform(-0.3, 0.3, len(self.rows))
        ax.set_ylabel(
            "Sample number" if self._numbers is None else self._title, parse_math=False, usetex=False
        )
        return self.rows if self._numbers is None else self._numbers[self.rows]

    @property
    def _title(self) -> str:
        return text.shortened(self._result.data.reading.labels or "Label", _LONGEST_LABEL)

    def explain(self, where: Axes | Figure) -> None:
        """Add the key to the colours, beside one panel or all. At r = 1 the axis already is that."""
        if self._result.r == 1:
            return
        whole = isinstance(where, Figure)
        if self._numbers is not None:
            bar = where.figure.colorbar(self._scale, ax=where.axes if isinstance(where, Figure) else where)
            bar.set_label(self._title, parse_math=False, usetex=False)
        elif self._names:
            dots = [
                Line2D([], [], marker="o", linewidth=0, color=tuple(c))
                for c in self._palette[: len(self._names)]
            ]
            place: dict[str, Any] = (
                {"loc": "outside right upper"} if whole else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            )
            legend = where.legend(
                dots, ["-"] * len(dots), frameon=False, fontsize="small", labelspacing=0.3, **place
            )
            legend.set_title(self._title)
            # Named afterwards, since Matplotlib hides a label that starts with an underscore.
            for entry, name in zip(
                [legend.get_title(), *legend.texts], [self._title, *self._names], strict=True
            ):
                entry.set(text=name, parse_math=False, usetex=False)
