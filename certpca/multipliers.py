"""Steps made from multipliers in their textbook forms, for the search and the relaxations alike."""

from dataclasses import replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.steps import Explicit, Implicit
from certpca.core.steps.explicit import above_diagonal


def diagonal(n: int, sigma: float) -> Implicit:
    """Y = A + sigma I on n features: the k largest diagonal entries, plus (k - r) sigma."""
    none, ones = np.empty((n, 0), np.float32), np.ones(n, np.float32)
    return Implicit(-sigma, 1.0, none, none, sigma, ones, 0 * ones, ones)


def on_rows(step: Implicit, rows: Indices) -> Implicit:
    """The step with these rows of each multiplier."""
    return replace(step, **{name: getattr(step, name)[rows] for name in ("L", "M", "D", "tau", "w")})


def explicit(Y: Floats, Z: Floats, W: Floats, t: float) -> Explicit:
    """From the positive parts of Y and Z, with B = |R + W - W'|."""
    unit = float(max(np.abs(Y).max(), np.abs(Z).max(), np.abs(W).max())) or 1.0
    L, M = _positive_factor(Y / unit), _positive_factor(Z / unit)
    return Explicit(float(t), unit, L, M, (W - W.T)[above_diagonal(len(W))] / unit)


def _positive_factor(S: Floats) -> Floats:
    values, vectors = np.linalg.eigh((S + S.T) / 2)
    return vectors[:, values > 0] * np.sqrt(values[values > 0])
