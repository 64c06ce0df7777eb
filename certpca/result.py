"""What `solve` and the other jobs return: their findings, which a notebook displays as a report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from certpca.budget import Budget
from certpca.findings import (
    EMPTY,
    Audited,
    Curve,
    Solved,
    Surveyed,
    Tuned,
    component_names,
    correlations,
    heaviest,
)
from certpca.primal.solution import with_stable_signs
from certpca.report import notebook_html
from certpca.rotation import Rotation, check_rotation, varimax

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Solved):
    """value <= optimum <= upper_bound. The attributes are the JSON keys, described in docs/json.md."""

    def rotated(self, rotate: Rotation | None = "varimax", budget: Budget | None = None) -> Self:
        """The same solution in a basis that is easier to read. Value, bound and certificate are unchanged."""
        check_rotation(rotate, self.nonzeros is not None)
        if rotate is None:
            return self
        variances, C = self.explained_variance, self.score_correlations
        H = np.diag(variances)  # V'AV
        if C is not None:
            root = np.sqrt(variances.clip(0))
            H += (C - np.eye(self.r)) * root * root[:, None]
        T, converged = varimax(self.loadings, budget or Budget())
        T = T[:, heaviest(np.einsum("ij,ij->j", T, H @ T) / (np.abs(variances).max() or 1))]
        V = with_stable_signs(self.loadings @ T)
        T = self.loadings.T @ V
        H = T.T @ H @ T
        rotated, ratios = H.diagonal().copy(), self.explained_variance_ratio
        return replace(
            self,
            rotation=rotate,
            rotation_converged=converged,
            loadings=V,
            explained_variance=rotated,
            explained_variance_ratio=None
            if ratios is None
            else rotated / (rotated.sum() or 1) * ratios.sum(),
            score_correlations=None if ratios is None else correlations((H + H.T) / 2, EMPTY).clip(-1, 1),
        )

    def loadings_frame(self) -> "DataFrame":
        """The loadings as a pandas DataFrame: a row for each feature, by name, and columns PC1, PC2, ..."""
        from pandas import DataFrame, Index

        return DataFrame(
            self.loadings, Index(self.features, name="feature"), component_names(self.r), copy=True
        )

    def scores_frame(self) -> "DataFrame":
        """The scores as a pandas DataFrame: a row for each sample, by name, with any labels before PC1."""
        from pandas import DataFrame

        names, labels = self.data.sample_names, self.data.labels
        frame = DataFrame(
            self.scores, None if names is None else list(names), component_names(self.r), copy=True
        )
        if labels is not None:
            frame.insert(0, self.label_name, list(labels))
        return frame.rename_axis("sample")

    def _repr_html_(self) -> str:
        return notebook_html(self)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult(Result, Audited):
    """The best known solution and its bound, as in `Result`, beside the audited one. See docs/audit.md."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AlternativesResult(Result, Surveyed):
    """A `Result`, and which features the supports near the optimum have. See docs/alternatives.md."""


@dataclass(frozen=True, eq=False)
class PathResult(Curve):
    """One result for each k, in increasing order of k. It also iterates and indexes as that list."""

    results: list[Result]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    def _repr_html_(self) -> str:
        return notebook_html(self)


@dataclass(frozen=True, eq=False, kw_only=True)
class TuneResult(Tuned):
    """The k and r that `tune` chose. The attributes are the JSON keys, described in docs/json.md."""

    def _repr_html_(self) -> str:
        return notebook_html(self)
