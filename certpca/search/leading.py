"""Numbers for the leader rule, which screens flat variances at r = 1.

Only a core of features gets numbers. Its row sums are evened out, which lowers the largest. Each row then
offers every outsider the most that keeps it under the cutoff, and an outsider whose own row cannot bear the
rest of its pairs joins the core. Once none does, all outsiders can be dropped.
"""

from dataclasses import replace
from operator import itemgetter
from typing import cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.node import Node
from certpca.core.steps import Judge
from certpca.core.steps.leader import Leader, best_sums, strips
from certpca.search.kernels.row_sums import Core, Rows, measure
from certpca.search.settings import Leading


def gershgorin() -> Leader:
    """The rule with C = |A|. Its scores are what `leader_step` starts from."""
    none = np.empty(0)
    return Leader(np.empty(0, np.intp), 1.0, none, none, none, np.empty((0, 0)))


def leader_step(
    judge: Judge, node: Node, plain: Floats, support: Indices, cutoff: float, settings: Leading
) -> Leader | None:
    """A step that drops every outsider, or else one that may lower the bound. None if there is neither.

    `plain` holds the scores of `gershgorin` at this node, and `support` is the best one known.
    """
    k, fixed = judge.problem.k, len(node.forced)
    if not 0 < cutoff < plain.max() or 2 * k > settings.widest:
        return None
    promise = np.where(np.isin(node.features, support), np.inf, plain)[fixed:]
    order = np.concatenate([np.arange(fixed), fixed + np.argsort(-promise, kind="stable")])  # the core first
    scale = min(float(plain.max()) / cutoff - 1, settings.largest_scale)
    size = min(node.size, max(settings.least, settings.first * k), settings.widest)
    core, lowest = None, (node.bound / cutoff, cast(Leader | None, None))
    while True:
        features, began = node.features[order], judge.budget.elapsed
        core = _grown(judge, features[:size], fixed, cutoff, core, settings)
        _even_out(core, scale, judge.budget, settings)
        offers = _Offers(judge, core, features, plain[order[size:]], cutoff, settings)
        if not offers.top < max(node.bound / cutoff, 1 + 1 / k):  # past 1 + 1 / k, no cap is positive
            return lowest[1]
        # First the outsiders must leave the core's bound standing, and only then fall below the cutoff.
        stands = offers.top <= 1 or lowest[0] <= offers.top
        for level in [offers.top] * (not stands) + [1 - settings.safety]:
            step, sums = offers.at(level)
            lowest = min(lowest, (max(offers.top, sums.max(initial=0)), step), key=itemgetter(0))
            if over := int(np.count_nonzero(sums > level)):
                break
            stands = True
        if not over:
            return step
        late = judge.budget.remaining < settings.rounds_left * (judge.budget.elapsed - began)
        if late or size == settings.widest or (stands and size + over > settings.hopeless):
            return lowest[1] if stands else offers.compromise(*lowest)
        order[size:] = order[size:][np.argsort(-sums, kind="stable")]
        joining = int(settings.spare * over) + max(k // 4, int(settings.least_growth * size))
        size = min(size + joining, 2 * size, settings.widest, node.size)


class _Offers:
    """What a fitted core can offer the outsiders. Levels and sums are in units of the cutoff."""

    def __init__(
        self, judge: Judge, core: Core, features: Indices, plain: Floats, cutoff: float, settings: Leading
    ) -> None:
        self._judge, self._core, self._features, self._plain, self._settings = (
            judge,
            core,
            features,
            plain,
            settings,
        )
        rows = np.arange(len(core.w))
        self._step = Leader(features[core.fixed : len(rows)], cutoff, core.w, core.tau, core.tau, core.M)
        self._C = self._step.shares(judge, features[rows], core.fixed, rows) / cutoff
        self._diagonal = core.A.diagonal() + np.square(core.M, dtype=float).sum(axis=1)
        self.top = float((self._diagonal + best_sums(self._C, rows, core.fixed, core.k)[0]).max())

    def at(self, level: float) -> tuple[Leader, Floats]:
        """The step whose caps keep the core's rows at the level, and its outsiders' sums."""
        fixed, cutoff = self._core.fixed, self._step.unit
        caps = _caps(self._C, self._diagonal, fixed, self._core.k, level).clip(self._settings.tiny, 1)
        step = replace(self._step, cap=caps.astype(np.float32))
        return step, _outsiders(
            self._judge, step, self._features, fixed, self._plain, level * cutoff
        ) / cutoff

    def compromise(self, bound: float, step: Leader | None) -> Leader | None:
        """Higher caps raise the core's rows and lower the outsiders'. Look for a lower bound between them."""
        low = self.top
        for _ in range(self._settings.compromises):
            level = low + (bound - low) / 4
            other, sums = self.at(level)
            if (reached := max(level, sums.max(initial=0))) < bound:
                bound, step = reached, other
            low = level if reached > level else low
        return step


def _grown(
    judge: Judge, members: Indices, fixed: int, cutoff: float, before: Core | None, settings: Leading
) -> Core:
    """The core on `members`, of which the first keep the numbers that they had before."""
    k, n = judge.problem.k, len(members)
    A = (judge.problem.instance.block(members, members) / cutoff).astype(np.float32)
    w, tau = np.ones(n, np.float32), np.partition(np.abs(A), -k, axis=1)[:, -k].clip(settings.tiny)
    M = np.random.default_rng(0).standard_normal((n, np.clip(k, *settings.ranks)), np.float32) * (
        settings.seed_size / k**0.5
    )
    if before:
        old = len(before.w)
        w[:old], w[old:], tau[:old], M[:old] = before.w, settings.least_w, before.tau, before.M
    return Core(A, w, tau, M, fixed, k)


def _even_out(core: Core, scale: float, budget: Budget, settings: Leading) -> None:
    """In place: w rises where a row is above its target, and tau and M descend on the weighted rows."""
    A, w, tau, M, fixed, k = core
    rows, P = Rows(*np.zeros((3, len(w)), np.float32)), np.empty_like(A)
    mean, M_squares, tau_squares = np.zeros_like(M), np.zeros_like(w), np.zeros_like(w)
    first, last = np.transpose([settings.tau_rates, settings.M_rates, settings.dampings])
    schedule = np.geomspace(first, last, settings.steps)
    for tau_rate, M_rate, damping in schedule.tolist():
        budget.check()
        measure(core, np.matmul(M, M.T.copy(), out=P), rows)

        lift = w - 0.999 * settings.least_w
        level = float(rows.sums @ lift**2 / (lift @ lift))
        low = min(level, 1 - settings.slack * scale)
        over = rows.sums - low - (level - low) * np.minimum(lift / settings.full_w, 1)
        w *= np.exp(np.clip(settings.gain * over / (rows.slope + damping), -settings.leap, settings.leap))
        np.maximum(w / w.max(), settings.least_w, out=w)

        ceiling = np.maximum((max(1, level) - A.diagonal()) / (k - fixed - 1), settings.tiny)
        push, distance = np.minimum(rows.filled - 1, 1), np.clip(1 - tau / ceiling, scale, settings.farthest)
        tau_squares += settings.memory * (push**2 - tau_squares)
        tau *= np.exp(tau_rate * distance * push / np.sqrt(tau_squares + settings.tau_calm))
        np.clip(tau, settings.tiny, ceiling, out=tau)

        gradient = P @ M
        mean += settings.momentum * (gradient - mean)
        M_squares += settings.memory * (np.einsum("ij,ij->i", gradient, gradient) - M_squares)
        M -= mean * (M_rate * (scale / k) ** 0.5 / np.sqrt(M_squares + 1e-20))[:, None]


def _caps(C: Floats, diagonal: Floats, fixed: int, k: int, level: float) -> Floats:
    """The largest cap that keeps each row at `level` with outsiders in any q >= 1 of its free places."""
    m, is_free = k - fixed, np.arange(len(C)) >= fixed
    best = -np.sort(np.partition(-C[:, fixed:], m - 1, axis=1)[:, : m - 1], axis=1)
    held = np.cumsum(np.column_stack([diagonal + C[:, :fixed].sum(axis=1), best]), axis=1)
    q = m - is_free[:, None] - np.arange(m)
    return np.where(q > 0, (level - held) / np.maximum(q, 1), np.inf).min(axis=1)


def _outsiders(
    judge: Judge, step: Leader, features: Indices, fixed: int, plain: Floats, level: float
) -> Floats:
    """The outsiders' row sums: exact above `level`, and elsewhere `plain` plus all that the caps add."""
    instance, k, size = judge.problem.instance, judge.problem.k, len(step.w)
    sums, cap = plain.copy(), step.cap.astype(np.float64) * step.unit
    for rows in strips(np.arange(size, len(features)), size):
        judge.budget.check()
        a = np.abs(instance.block(features[rows], features[:size]))
        sums[rows - size] += (a * np.maximum(a / cap - 1, 0)).sum(axis=1)
    for rows in strips(size + np.flatnonzero(sums > level), len(features)):
        judge.budget.check()
        shares = step.shares(judge, features, fixed, rows)
        sums[rows - size] = instance.diagonal[features[rows]] + best_sums(shares, rows, fixed, k)[0]
    return sums
