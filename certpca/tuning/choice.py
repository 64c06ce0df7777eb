"""From held-out likelihoods to a choice. Models are compared sample by sample, on the same samples."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.findings import Structure
from certpca.tuning.fits import Fit, Pair, Rivals

_CLEAR = 2.5  # standard errors from which a difference is taken for real; folds overlap, so 2 is too few
_CLEAR_CROSS = 3.5  # for the cross terms, since a chance correlation shows in every fold at once
_CLIPPED = 0.025  # share of the samples at each end, whose extremes may not decide if there is structure
_FAR = 25  # times the range of the middle 80%; the worst of 50,000 Gaussian samples is at about 8
_TIE = 1e-9  # relative: what rounding may leave between equal models


class Comparison:
    """Of the pairs that these folds have. `groups` has the number of each held-out sample, fold by fold."""

    def __init__(self, fits: Sequence[Mapping[Pair, Fit]], rivals: Sequence[Rivals], groups: Indices) -> None:
        self._fits, self._groups = fits, np.unique(groups, return_inverse=True)[1]
        self.pairs = sorted(fits[0])
        self.scores = {pair: float(self._held(pair).mean()) for pair in self.pairs}
        self._top = max(self.pairs, key=self.scores.__getitem__)
        self._tie = _TIE * (1 + abs(self.scores[self._top]))
        self.noise = np.concatenate([fold.noise for fold in rivals]) if rivals else None
        dense = (
            [np.concatenate([fold.dense[r] for fold in rivals]) for r in rivals[0].dense] if rivals else []
        )
        self.dense = max(dense, key=lambda held: held.mean(), default=None)

    def score_error(self, pair: Pair) -> float | None:
        return self._error(self._held(pair))

    def difference_error(self, pair: Pair) -> float | None:
        """Of the difference from the highest score."""
        return self._error(self._held(pair) - self._held(self._top))

    def best(self) -> Pair:
        """The pair with the fewest loadings, of those within one standard error of the highest score."""
        least = self.scores[self._top] - self._tie
        near = [
            pair for pair in self.pairs if self.scores[pair] + (self.difference_error(pair) or 0) >= least
        ]
        return min(near, key=lambda pair: (pair.size * pair.r, -self.scores[pair]))

    def structure(self, best: Pair, takes_all: bool) -> Structure:
        """`takes_all` says that `best` leaves no feature out."""
        if self.noise is None or self.dense is None:
            return "unknown"
        top, cross = self._held(self._top), np.concatenate([fold[best].cross_terms for fold in self._fits])
        if self._is_positive(self.dense - self.noise) and self._is_positive(self.dense - top):
            return "dense"
        # However strong a factor is, the cross terms of n samples reach only about sqrt(n / 2) errors.
        correlated = self._is_positive(cross, min(_CLEAR_CROSS, math.sqrt(len(cross)) / 2), _TIE**2)
        if not (correlated and self._is_positive(top - self.noise)):
            return "none"
        return "dense" if takes_all else "sparse"

    def outliers(self) -> Indices:
        """The places, among the held-out samples, of those whose gain over noise is far from the others'."""
        if self.noise is None or self.dense is None:
            return np.empty(0, np.intp)
        far = np.zeros(len(self._groups), bool)
        for held in self._held(self._top), self.dense:
            low, middle, high = np.quantile(gains := held - self.noise, [0.1, 0.5, 0.9])
            far |= np.abs(gains - middle) > _FAR * (high - low) + self._tie
        return np.flatnonzero(far)

    def _held(self, pair: Pair) -> Floats:
        return np.concatenate([fold[pair].log_likelihoods for fold in self._fits])

    def _is_positive(self, differences: Floats, errors: float = _CLEAR, tie: float | None = None) -> bool:
        differences = differences.clip(*np.quantile(differences, [_CLIPPED, 1 - _CLIPPED]))
        error = self._error(differences)
        return error is not None and bool(differences.mean() > errors * error + (tie or self._tie))

    def _error(self, numbers: Floats) -> float | None:
        """The standard error of their mean. The copies of a sample count as one."""
        sums = np.bincount(self._groups, numbers - numbers.mean())
        if len(sums) < 2:
            return None
        return math.hypot(*sums) * math.sqrt(len(sums) / (len(sums) - 1)) / len(numbers)
