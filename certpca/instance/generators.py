"""The random instances of the two papers. Each keeps its planted components in `truth`."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.core.rounding import LARGEST
from certpca.errors import InputError, check_whole
from certpca.instance.wigner import Wigner
from certpca.io import Instance

SPIKES = ("flat", "one-peak", "power-law")

_MAX_FEATURES = 10**7
_MAX_CELLS = 5 * 10**8  # of generated data: 4 GB

_PEAKS = ((0.7, 1500, 3000), (0.5, 1200, 900), (0.5, 600, 160))  # weight, and the Beta density's two shapes
_PEAK_CUTOFF = 1e-3  # entries below this share of the largest are zero, which moves the spike by under 0.001

_SPIKE_VARIANCES, _SECOND_BLOCK_VARIANCE = (55.0, 52.0), 50.0


def wigner(
    d: int = 2000,
    s: int = 10,
    beta: float = 100.0,
    spike: str = "flat",
    decay: float | None = None,
    seed: int = 0,
) -> Instance:
    """beta uu' + GOE noise, for a unit u with s nonzero entries at random places and with random signs.

    Their sizes are equal (`flat`), 0.5 and the rest equal (`one-peak`), or as rank^-decay (`power-law`,
    where decay is 1 unless given).
    """
    _check("d", d, 1, _MAX_FEATURES)
    _check("s", s, 2 if spike == "one-peak" else 1, d)
    if spike not in SPIKES:
        raise InputError(f"There is no spike {spike!r}. Use one of: {', '.join(SPIKES)}.")
    if decay is not None and spike != "power-law":
        raise InputError("decay applies only to the power-law spike.")
    sizes = np.ones(s)
    if spike == "one-peak":
        sizes[0] = np.sqrt((s - 1) / 3)
    elif spike == "power-law":
        decay = 1.0 if decay is None else decay
        _check("decay", decay, 0, 10, Real)
        sizes = np.arange(1.0, s + 1) ** -decay
    rng = _generator(seed)
    u = np.zeros(d)
    u[rng.choice(d, s, replace=False)] = sizes * rng.choice([-1.0, 1.0], s)
    return _spiked(u, beta, rng)


def three_peak(d: int = 5000, beta: float = 100.0, seed: int = 0) -> Instance:
    """The Wigner model with Johnstone and Lu's spike: three Beta densities on a grid over [0, 1]."""
    from scipy.special import betaln

    _check("d", d, 1, _MAX_FEATURES)
    x = (np.arange(d) + 0.5) / d
    u = np.zeros(d)
    for weight, a, b in _PEAKS:
        u += weight * np.exp((a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - betaln(a, b))
    u[u < _PEAK_CUTOFF * u.max()] = 0
    return _spiked(u, beta, _generator(seed))


def block_spiked_samples(
    d: int = 500, block_size: int = 10, samples: int = 3000, seed: int = 0
) -> tuple[Floats, Floats]:
    """Normal samples in rows, and the d x 2 spikes, of Wang and Dey's block-diagonal covariance.

    The blocks are 55 u1 u1' + 52 u2 u2' and 50 I, each of `block_size`, and I on the rest. u1 is constant
    and u2 alternates in sign. For an odd size u2 is centred, so that the two are orthogonal.
    """
    _check("d", d, 4, _MAX_FEATURES)
    _check("block size", block_size, 2, d // 2)
    _check("samples", samples, 2, _MAX_CELLS // d)
    alternating = (-1.0) ** np.arange(block_size)
    U = np.zeros((d, 2))
    U[:block_size, 0], U[:block_size, 1] = 1, alternating - alternating.mean()
    U /= np.linalg.norm(U, axis=0)
    X = _generator(seed).standard_normal((samples, d))
    X[:, :block_size] = X[:, :2] * np.sqrt(_SPIKE_VARIANCES) @ U[:block_size].T
    X[:, block_size : 2 * block_size] *= np.sqrt(_SECOND_BLOCK_VARIANCE)
    return X, U


def block_spiked(d: int = 500, block_size: int = 10, samples: int = 3000, seed: int = 0) -> Instance:
    """The sample covariance of `block_spiked_samples`."""
    X, truth = block_spiked_samples(d, block_size, samples, seed)
    instance = Instance.from_data(X)
    instance.truth = truth
    return instance


def _spiked(u: Floats, beta: float, rng: np.random.Generator) -> Instance:
    _check("beta", beta, 0, LARGEST / 10, Real)
    u = u / np.linalg.norm(u)
    return Instance(Wigner(u, float(beta), rng.integers(2**64, dtype=np.uint64)), truth=u[:, None])


def _generator(seed: int) -> np.random.Generator:
    check_whole("The seed", seed, 0)
    return np.random.default_rng(seed)


def _check(name: str, value: Any, low: float, high: float, kind: type = Integral) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:  # type: ignore[operator]
        noun = "a whole number" if kind is Integral else "a number"
        raise InputError(f"{name} must be {noun} from {low:,} to {high:,}, not {value!r}.")
