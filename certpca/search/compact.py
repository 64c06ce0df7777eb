"""Multipliers in few bits. Any multipliers are valid, so the core evaluates the rounded ones."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from certpca.arrays import Floats
from certpca.core.steps import Implicit
from certpca.search.kernels.douglas_rachford import Guesses
from certpca.search.kernels.estimate import Terms
from certpca.search.kernels.jit import Block
from certpca.search.kernels.split import Split, Strides, fit_split
from certpca.search.settings import Compacting


def spacing(tolerance: float, k: int, settings: Compacting) -> float:
    """The power of two to round factors to, if the bound may lose `tolerance`, in units of a score."""
    wanted = tolerance / (settings.loss * k**1.5)
    return 2.0 ** math.floor(math.log2(min(max(wanted, settings.spacings[0]), settings.spacings[1])))


def on_grid(numbers: Floats, spacing: float) -> Floats:
    return np.rint(numbers * np.float32(1 / spacing)) * np.float32(spacing)


def rounded(step: Implicit, tolerance: float, k: int, settings: Compacting) -> Implicit:
    """With its factors on a grid, at a loss of about `tolerance` in the bound."""
    grid = spacing(tolerance / step.unit, k, settings)
    return replace(step, L=on_grid(step.L, grid), M=on_grid(step.M, grid))


def triangular(factor: Floats) -> Floats:
    """A factor with the same product, and zeros above its diagonal."""
    return qr(factor.T, mode="r", check_finite=False)[0].T if factor.shape[1] > 1 else factor


def derived(
    block: Block, L: Floats, M: Floats, t: float, aim: Floats, guesses: Guesses, settings: Compacting
) -> tuple[Implicit, Floats]:
    """Multipliers for the block that reach about the scores `aim` with no W, and their scores.

    In the projection of a row, eta / (1 - eta) is its multiplier over its point, which is the weight.
    """
    n, R = len(L), block.A - L @ L.T + M @ M.T
    terms = Terms(np.einsum("ij,ij->i", L, L, dtype=float), R.diagonal().astype(float), np.empty(0), aim)
    np.fill_diagonal(R, 0)
    eta, scores = guesses.eta.clip(1e-3), np.empty(n, np.float32)
    split = Split(np.sqrt(guesses.level), eta / (1 - eta))
    fit_split(block._replace(A=R), terms, t, split, scores, Strides(*settings.strides), settings.steps)
    return Implicit(t, 1.0, L, M, 0.0, np.zeros(n, np.float32), *split, block.fixed), scores.astype(float)
