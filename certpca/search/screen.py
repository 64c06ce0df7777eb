"""Stage 1: drop most of a large node's features, with multipliers that take O(d) memory.

Adam finds multipliers for a working set of the most promising features. Every other feature gets L = M = 0
and the whole of each pair that it shares with the working set, which is enough to clear the weak ones.
"""

from dataclasses import replace

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.certificate import Implicit, Node
from certpca.certificate.proof import Evaluation
from certpca.run import Run
from certpca.search.closed_forms import leading_factor
from certpca.search.descent import descend
from certpca.search.settings import SCREENING as S, LOG


def screen(run: Run, node: Node, sigma: float | None) -> None:
    """Shrink the node until stage 2 can take it, and for as long as that is the quicker way."""
    k, width, steps = run.problem.k, S.width, S.steps
    while not node.closed and node.size > max(S.enough, S.per_k * k) and len(node.free):
        features, fixed, before = node.features, len(node.forced), node.size
        gain = _gain(run, features)
        priority = gain + S.diag * run.problem.instance.magnitude[features]
        priority[:fixed] = np.inf
        width = max(width, S.per_k * k)
        chosen = np.arange(before) if 1.5 * width > before else np.sort(largest(priority, width))
        multipliers, found, level = _descended(run, features[chosen], fixed, sigma, steps)
        room = level - max(found.bound - run.cutoff, 0)
        if len(chosen) < before:
            multipliers = _extended(run, features, chosen, multipliers, gain, room)
        if room > 0 or before > S.limit:
            found = run.proof.tighten(node, multipliers, run.cutoff)
        LOG('screen',before,len(chosen),steps,'->',node.size,'room',room/level,'gap',found.bound/run.value-1,run.budget.elapsed)
        run.report(node.size)
        if node.size <= S.progress * before:
            continue
        if room > 0 and len(chosen) < min(before, S.widest):
            width = min(S.growth * len(chosen), S.widest)
        elif node.size <= S.limit:
            return
        else:
            steps *= 2


def _gain(run: Run, features: Indices) -> Floats:
    """To first order, what each feature would add to the best solution."""
    best, instance = run.best, run.problem.instance
    V = np.zeros((instance.d, run.problem.r))
    V[best.support] = best.loadings
    floor = 1e-3 * instance.magnitude[features].max()
    return (instance.matmul(V)[features] ** 2 / np.maximum(best.explained_variance, floor)).sum(axis=1)


def _descended(
    run: Run, features: Indices, fixed: int, sigma: float | None, steps: int
) -> tuple[Implicit, Evaluation, float]:
    """Multipliers for the features, an estimate of what they prove, and the k-th largest score."""
    instance, k, r, n, rank = run.problem.instance, run.problem.k, run.problem.r, len(features), S.rank
    unit = max(run.value, float(instance.magnitude[features].max())) / k
    A = np.empty((n, n), np.float32)
    for top in range(0, n, 256):
        run.budget.check()
        A[top : top + 256] = instance.block(features[top : top + 256], features) / unit
    peaks = np.maximum(A.max(axis=1), -A.min(axis=1))
    size = np.maximum(A.diagonal(), peaks**2 / (peaks.max() + 1e-20)) + 1e-6  # A_ii, if A is semidefinite

    x, rates = np.zeros((2, n + 1, 2 * rank + 3), np.float32)
    rates[:n, : 2 * rank] = S.lm * np.sqrt(size / rank)[:, None]
    rates[:n, 2 * rank :] = (sigma is not None) * S.ld, S.lt, S.lw
    rates[n, 0] = S.ltt * k / r
    x[:n, : 2 * rank] = 0.02 * rates[:n, : 2 * rank] * np.random.default_rng(0).standard_normal((n, 2 * rank))
    x[:n, :rank] += S.l0 * leading_factor(A, rank).T
    D, tau = S.start_one if r == 1 or sigma is None else S.start_many
    x[:n, 2 * rank] = D * (sigma is not None)
    x[:n, 2 * rank + 1] = np.log(tau * np.sqrt(size * np.sort(size)[-k]))
    x[:n, 2 * rank + 2] = -np.log(size)
    x[n, 0] = S.t0 * k / r

    schedule = np.geomspace((S.rate, S.hot, S.floor * k / n, 1), (S.rate/S.decay, S.cold, S.floor * k / n, 1), steps)
    schedule[:, 3] = np.arange(1, steps + 1)
    schedule[-1, 0] = 0  # so that the last scores are those of x
    moments, c = np.zeros((2, *x.shape), np.float32), np.ones(n + 1)
    capacity = n * min(n // 2 + 2, 8 * k + 200)
    ends, entries = np.empty((capacity, 2), np.int32), np.empty(capacity, np.float32)
    shift = sigma or 0.0
    for part in np.array_split(schedule, min(steps, 1 + steps * n * n // 20_000_000)):
        run.budget.check()
        descend(A, fixed, k, r, shift / unit, x, moments, rates, ends, entries, np.ascontiguousarray(part), c)
    t, c = float(x[n, 0]) * unit, c[:n] * unit
    L, M, (D, log_tau, log_w) = x[:n, :rank], x[:n, rank : 2 * rank], x[:n, 2 * rank :].T
    multipliers = Implicit(t, unit, shift, L, M, D, np.exp(log_tau), np.exp(log_w))
    return multipliers, Evaluation.of(c, fixed, k, r, t), float(np.sort(c[fixed:])[fixed - k])


def _extended(run: Run, features: Indices, chosen: Indices, own: Implicit, gain: Floats, room: float) -> Implicit:
    """Multipliers for all the features, under which those not chosen may score at most `room`."""
    k, n = run.problem.k, len(features)
    variance = run.problem.instance.diagonal[features].clip(0) + own.sigma
    # About D^2 variance + (1 - D D')^2 burden is to be least, where D' is typical of the best features.
    typical, burden = float(own.D[largest(gain[chosen], k)].mean()), S.burden * gain
    D = (typical * burden / (variance + typical**2 * burden + 1e-9 * own.unit)).clip(0, 1)
    # phi(u, b) = y where b^2 = 4 y (y - u). The threshold takes a part of that b, and the pairs the rest.
    y = np.maximum(room - D**2 * variance, 0.1 * own.unit)
    u = np.minimum((1 - D**2) * variance - own.t, 0)
    tau = S.kappa * np.sqrt(4 * y * (y - u) / max(k - 1, 1)) / own.unit
    arrays = {"L": np.zeros((n, S.rank)), "M": np.zeros((n, S.rank)), "D": D, "tau": tau, "w": np.full(n, 1e18)}
    for name, array in arrays.items():
        array[chosen] = getattr(own, name)
    return replace(own, **{name: array.astype(np.float32) for name, array in arrays.items()})
