"""The likelihood of probabilistic PCA: a Gaussian with covariance V diag(lambda) V' + sigma^2 (I - VV')."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.core.matrix.base import Covariance
from certpca.core.matrix.checks import is_sparse
from certpca.primal.solution import Solution

_LEAST_NOISE = 1e-12  # of the mean variance, so that data that lies in the span has a finite likelihood


@dataclass(frozen=True)
class Training:
    """What is kept of the samples that a model was fitted to.

    A feature that is constant has no scale, so standardising leaves it out: its weight is 0.
    """

    mean: Floats
    weight: Floats  # what a centred feature is multiplied by
    trace: float

    @staticmethod
    def of(matrix: Covariance) -> "Training":
        weight = np.ones(len(matrix.mean))
        weight[matrix.constant] = 0
        return Training(matrix.mean, weight / matrix.deviation, float(matrix.diagonal.sum()))

    def noise(self, variances: Floats) -> float:
        """The sigma^2 of greatest likelihood. A component with less variance than that counts as noise."""
        d, ranked = int(np.count_nonzero(self.weight)), np.sort(variances)[::-1]
        if self.trace <= 0:
            return 1.0
        for r in range(min(len(ranked), d - 1), -1, -1):
            noise = (self.trace - ranked[:r].sum()) / (d - r)
            if not r or ranked[r - 1] > noise:
                break
        return float(max(noise, _LEAST_NOISE * self.trace / d))


class HeldOut:
    """Dense or sparse samples, centred and scaled as the training samples were. Sparse ones stay sparse."""

    def __init__(self, X: Any, training: Training) -> None:
        if is_sparse(X):
            from scipy.sparse import csc_array

            X = csc_array(X)
        self._training, self._X = training, X
        self._squares = self._squared_lengths()

    def log_likelihoods(self, solution: Solution | None) -> Floats:
        """Of each sample. With no solution, the model is noise alone."""
        variances = np.empty(0) if solution is None else solution.explained_variance
        noise, d = self._training.noise(variances), np.count_nonzero(self._training.weight)
        # -2 log p(x) = d log(2 pi sigma^2) + |x|^2 / sigma^2
        #               + the sum over t of  log(lambda_t / sigma^2) - (v_t'x)^2 (1 / sigma^2 - 1 / lambda_t)
        deviance = d * np.log(2 * np.pi * noise) + self._squares / noise
        if solution is not None:
            ratios = np.maximum(variances / noise, 1)
            deviance += np.log(ratios).sum() - self._scores(solution) ** 2 / noise @ (1 - 1 / ratios)
        return -deviance / 2

    def cross_terms(self, solution: Solution) -> Floats:
        """Each sample's x'V diag(lambda) V'x / trace^2, less the terms that hold one feature alone.

        The mean is 0 if the features are independent, whatever their variances.
        """
        trace = self._training.trace or 1.0
        shares, chosen = solution.explained_variance / trace, solution.support
        own = self._squared_lengths(chosen, solution.loadings**2 @ shares)
        return (self._scores(solution) ** 2 @ shares - own) / trace

    def _parts(self, features: Any) -> tuple[Floats, Any, Any]:
        """These columns as (dense ones, ready for use; sparse ones, as they are; which ones are sparse).

        A column that is mostly stored may have a mean far above its spread, so it is centred first.
        """
        X, mean, weight = self._X[:, features], self._training.mean[features], self._training.weight[features]
        if not is_sparse(X):
            return (X - mean) * weight, np.empty((len(X), 0)), np.zeros(len(mean), bool)
        thin = 2 * np.diff(X.indptr) <= X.shape[0]
        return (X[:, ~thin].toarray() - mean[~thin]) * weight[~thin], X[:, thin].multiply(weight[thin]), thin

    def _scores(self, solution: Solution) -> Floats:
        (dense, sparse, thin), V = self._parts(solution.support), solution.loadings
        shift = (self._training.mean * self._training.weight)[solution.support][thin]
        return dense @ V[~thin] + sparse @ V[thin] - shift @ V[thin]

    def _squared_lengths(self, features: Any = slice(None), factors: Floats | None = None) -> Floats:
        """The sum over these features of the factor times the square."""
        dense, sparse, thin = self._parts(features)
        factors = np.ones(len(thin)) if factors is None else factors
        shift, own = (self._training.mean * self._training.weight)[features][thin], factors[thin]
        return dense**2 @ factors[~thin] + sparse**2 @ own - 2 * (sparse @ (shift * own)) + shift**2 @ own
