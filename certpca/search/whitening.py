"""A flat node's matrix in float32 strips, and the first L, which leaves A - LL' white: small and even."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Evaluation
from certpca.instance import Instance
from certpca.search.case import Case
from certpca.search.settings import Whitening

STRIP = 256  # rows; lower strips slow the products, and higher ones leave the cache


@dataclass(frozen=True, eq=False)
class Strips:
    """The upper triangle of A / unit on the features: for each top row, its strip from the diagonal on."""

    instance: Instance
    features: Indices
    unit: float
    kept: dict[int, Floats]

    @staticmethod
    def of(case: Case) -> Strips:
        """In units of the residual, which is what a bound has to prove."""
        problem, node, settings = case.problem, case.node, case.settings.whitening
        variances = problem.instance.diagonal[node.features]
        residual = (Evaluation.of(problem, node, variances, 0.0).bound - case.best.value) / problem.k
        unit = max(residual, settings.least_unit * float(problem.instance.magnitude[node.features].max()))
        bare = Strips(problem.whole.instance, node.features, unit or 1.0, {})
        tops = bare.tops[: max(1, settings.memory // (4 * STRIP * node.size))]
        if 2 * node.size**2 <= settings.memory:
            tops = bare.tops

        def read(top: int) -> Floats:
            case.budget.check()
            return bare[top]

        return replace(bare, kept=dict(zip(tops, case.budget.map(read, tops), strict=True)))

    @property
    def tops(self) -> range:
        return range(0, len(self.features), STRIP)

    def __getitem__(self, top: int) -> Floats:
        if top in self.kept:
            return self.kept[top]
        block = self.instance.block(self.features[top : top + STRIP], self.features[top:])
        return np.divide(block, self.unit, out=np.empty(block.shape, np.float32))

    def rows(self, places: Indices) -> Floats:
        return self.instance.block(self.features[places], self.features) / self.unit


def whitened(case: Case, strips: Strips) -> tuple[Floats, float]:
    """L, and the level h at which LL' cuts off each direction's mean square mu: A - LL' keeps min(mu, h)."""
    settings, X = case.settings.whitening, _principal_factor(case, strips, case.settings.whitening)
    mu, variance = np.square(X).mean(axis=0), strips.instance.diagonal[strips.features].mean() / strips.unit
    total = min(settings.whitened, settings.most_whitened * abs(variance)) or 1.0
    wanted = max(total - (variance - mu.sum()), total / 4)  # what X misses of A stays whatever h is
    rising = np.sort(mu)
    # The sum of min(mu, h) is the least, over m, of the m smallest mu and h for each of the others.
    levels = (wanted - np.cumsum(rising) + rising) / np.arange(len(mu), 0, -1)
    h = min(levels.max(), rising[-1]) if len(mu) else wanted
    kept = mu > settings.weakest * h
    return X[:, kept] * np.sqrt(np.maximum(1 - h / mu[kept], settings.least_share)), float(h)


def _principal_factor(case: Case, strips: Strips, settings: Whitening) -> Floats:
    """X with orthogonal columns and XX' near A / unit. It is exact where a sample of A's rows spans A."""
    n, probes, rng = len(strips.features), settings.probes, np.random.default_rng(0)
    while True:
        case.budget.check()
        sample = strips.rows(np.sort(rng.permutation(n)[:probes]))
        squares, V = np.linalg.eigh(sample @ sample.T)
        seen = squares > 1e-11 * squares[-1]
        if seen.mean() < 0.9 or probes >= min(n, settings.max_probes):
            break
        probes *= 2
    Q = (sample.T @ (V[:, seen] / np.sqrt(squares[seen]))).astype(np.float32)

    def products(top: int) -> tuple[Floats, Floats]:
        case.budget.check()
        A = strips[top]
        return A @ Q[top:], A[:, STRIP:].T @ Q[top : top + len(A)]

    AQ = np.zeros(Q.shape)
    for top, (own, mirrored) in zip(strips.tops, case.budget.map(products, strips.tops), strict=True):
        AQ[top : top + STRIP] += own
        AQ[top + STRIP :] += mirrored
    values, V = np.linalg.eigh(Q.T @ AQ)
    positive = values > 1e-6 * values.max(initial=0)
    return on_axes(AQ @ (V[:, positive] / np.sqrt(values[positive])))


def on_axes(X: Floats) -> Floats:
    """The factor of XX' whose columns are orthogonal."""
    return X @ np.linalg.eigh(X.T @ X)[1]
