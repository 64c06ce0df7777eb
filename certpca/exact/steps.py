"""Each kind of step as docs/certificate.md states it. A new kind is a function and its entry in `STEPS`.

Of a step, only the stored fields are read.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from certpca.arrays import Floats
from certpca.core.steps import Branch, Close, Explicit, Implicit, Spectral
from certpca.core.steps.enumeration import Enumeration
from certpca.core.steps.leader import Leader
from certpca.errors import Rejected
from certpca.exact.balls import (
    ZERO,
    Balls,
    balls,
    descending,
    inner,
    is_semidefinite,
    maximum,
    minimum,
    parts,
    root,
    total,
)
from certpca.exact.leaders import Numbers, by_cases, by_rows
from certpca.exact.matrices import AT_ONCE, Covariance
from certpca.exact.nodes import Effect, Node, Setting, narrowed

MAX_ORDER = 4096  # of a matrix that is held whole, which then takes some gigabytes
_STRIP = 128  # rows of pairs at a time: enough for fast products, and few enough to be of like size


def close(setting: Setting, node: Node, step: Close) -> Effect:
    return Effect([], [node.bound])


def branch(setting: Setting, node: Node, step: Branch) -> Effect:
    i, twins = step.feature, step.twins.tolist()
    forced, rest = node.without([i, *twins])
    loss = ZERO
    for j in twins:
        # |A_ii - A_jj| + |A_jl - s A_il| over the other features l, for the better sign s
        own, twin = setting.A.block(np.array([i, j]), np.setdiff1d(node.features, [i, j]))
        distance = minimum(*(root(total(x * x)) for x in (twin - own, twin + own)))
        loss = loss.max(abs(setting.A.diagonal[i] - setting.A.diagonal[j]) + distance)
    children = [Node.of(setting.k, forced | {i}, rest.union(twins), node.bound, node.excess + loss)]
    if len(forced) + len(rest) >= setting.k:
        children.append(Node.of(setting.k, forced, rest, node.bound, node.excess))
    return Effect(children, [], renumbered=True)


def explicit(setting: Setting, node: Node, step: Explicit) -> Effect:
    """B = |R + W|, and b_i^2 is its squares over the forced features and the best of the free ones."""
    n, forced, m = _order(len(node.features)), node.forced, setting.k - node.forced
    L, M = (_multiplier(step, name, (n, None), power=0.5) for name in "LM")
    W = np.zeros((n, n))
    W[np.triu_indices(n, 1)] = _multiplier(step, "W", (n * (n - 1) // 2,), power=1)
    W -= W.T
    b2 = np.full(n, ZERO, object)
    for rows in parts(n, _STRIP):
        Z_less_Y = inner(np.hstack([L[rows], M[rows]]), np.hstack([-L, M]))
        B = setting.A.block(node.features[rows], node.features) + Z_less_Y + W[rows]
        B[np.arange(len(rows)), rows] = ZERO
        squares = B * B
        best = descending(squares[:, forced:])[:, :m]
        best[rows >= forced, m - 1 :] = ZERO  # a free feature takes one of the m places itself
        b2[rows] = total(squares[:, :forced]) + total(best)
    return _inequality(setting, node, step, _squares(L), _squares(M), b2)


def implicit(setting: Setting, node: Node, step: Implicit) -> Effect:
    """Y = LL' + D(A + sigma I)D, and B follows from the thresholds T and the weights w."""
    A, features, n, fixed = setting.A, node.features, len(node.features), step.fixed
    L, M = (_multiplier(step, name, (n, None), power=0.5) for name in "LM")
    D, w = (balls(_multiplier(step, name, (n,))) for name in "Dw")
    tau = balls(_multiplier(step, "tau", (n,), power=1))
    if not ((D >= 0) & (D <= 1) & (tau >= 0) & (w > 0)).all() or fixed > node.forced:
        raise Rejected("The multipliers need 0 <= D <= 1, tau >= 0, w > 0 and only forced features fixed.")
    if (D > 0).any() and step.sigma < setting.shift:
        _prove_shift(setting, step.sigma)
    L2, M2, a = _squares(L), _squares(M), A.magnitude[features]
    a_root, factor_root, loose = root(a), root(L2 + M2), (np.arange(n) >= fixed).astype(int)
    b2 = (setting.k - fixed - loose) * tau * tau
    order = np.lexsort(
        (-a.astype(float), loose)
    )  # any order is valid, and this one lets most pairs go unseen
    for strip in parts(n, _STRIP):
        # Off the diagonal, |R_ij| <= (1 - D_i D_j) sqrt(a_i a_j) + |(L_i, M_i)| |(L_j, M_j)|.
        rows, later = order[strip], order[strip[0] :]
        reach = (1 - D[rows].min() * D[later]) * maximum.reduce(a_root[rows]) * a_root[later]
        reach += maximum.reduce(factor_root[rows]) * factor_root[later]
        seen = np.flatnonzero(~(2 * reach <= tau[rows].min() * loose[later] + tau[later] * loose[rows].min()))
        for part in parts(len(seen), AT_ONCE // _STRIP):
            cols = later[seen[part]]
            R = A.block(features[rows], features[cols]) * (1 - np.outer(D[rows], D[cols]))
            x = 2 * abs(R + inner(np.hstack([L[rows], M[rows]]), np.hstack([-L[cols], M[cols]])))
            T_ij, T_ji = (
                np.where(loose[cols], tau[rows, None], ZERO),
                np.where(loose[rows, None], tau[cols], ZERO),
            )
            pairs = np.nonzero(~(x <= T_ij + T_ji) & (np.arange(len(rows))[:, None] < seen[part]))
            i, j, T_ij, T_ji = rows[pairs[0]], cols[pairs[1]], T_ij[pairs], T_ji[pairs]
            x = maximum(x[pairs], T_ij + T_ji)  # so that one formula serves a pair on either side
            B_ij = minimum(maximum(x * w[i] / (w[i] + w[j]), T_ij), x - T_ji)
            for owner, B, T in (i, B_ij, T_ij), (j, x - B_ij, T_ji):
                np.add.at(b2, owner, B * B - T * T)
    return _inequality(setting, node, step, L2 + D * D * (A.diagonal[features] + step.sigma), M2, b2)


def spectral(setting: Setting, node: Node, step: Spectral) -> Effect:
    """If tI + LL' - A is semidefinite, then c_i = |L_i|^2. With `samples`, F'F stands for A."""
    if not step.samples:
        L = _multiplier(step, "L", (_order(len(node.features)), None), power=0.5)
        H, constant, c = setting.A.block(node.features, node.features), ZERO, _squares(L)
    elif isinstance(setting.A, Covariance) and step.t >= 0:
        L = _multiplier(step, "L", (_order(setting.A.n), None), power=0.5)
        H, constant = setting.A.gram_of_samples(node.features), total(_squares(L))
        c = np.full(len(node.features), ZERO, object)
    else:
        raise Rejected("A step on the samples needs data, and t >= 0.")
    if not is_semidefinite(inner(L, L) + step.t * np.eye(len(L)) - H, "tI + LL' - A"):
        raise Rejected("tI + LL' - A is not positive semidefinite.")
    return narrowed(
        setting, node, setting.r * arb(step.t) + constant, c, step.drop.tolist(), step.keep.tolist()
    )


def leader(setting: Setting, node: Node, step: Leader) -> Effect:
    size = node.forced + len(step.core) if len(step.core) else 0
    tau, cap = (_multiplier(step, name, (size,), power=1) for name in ("tau", "cap"))
    w, M = _multiplier(step, "w", (size,)), _multiplier(step, "M", (size, None), power=0.5)
    numbers = Numbers(w, tau, cap, M)
    return by_rows(setting, node, step.core.tolist(), numbers, step.drop.tolist(), step.keep.tolist())


def enumeration(setting: Setting, node: Node, step: Enumeration) -> Effect:
    return by_cases(setting, node, step.level, step.width, step.drop.tolist(), step.keep.tolist())


STEPS: dict[str, Callable[[Setting, Node, Any], Effect]] = {
    "close": close,
    "branch": branch,
    "explicit": explicit,
    "implicit": implicit,
    "spectral": spectral,
    "leader": leader,
    "enumeration": enumeration,
}


def _inequality(
    setting: Setting, node: Node, step: Explicit | Implicit, Y: Balls, Z: Balls, b2: Balls
) -> Effect:
    """c_i = Y_ii + phi(R_ii - t, b_i), from the diagonals of Y and Z."""
    u = setting.A.diagonal[node.features] - Y + Z - step.t
    c = Y + (u + root(u * u + b2)) / 2
    return narrowed(setting, node, setting.r * arb(step.t), c, step.drop.tolist(), step.keep.tolist())


def _prove_shift(setting: Setting, sigma: float) -> None:
    """Raise `Rejected` unless A + sigma I is semidefinite. The magnitudes' sum is at least the norm of A."""
    A, allowed = setting.A, setting.allowed
    if not sigma >= (ZERO if isinstance(A, Covariance) else total(A.magnitude[allowed])):
        shift = sigma * np.eye(_order(len(allowed)))
        if not is_semidefinite(A.block(allowed, allowed) + shift, "A + sigma I"):
            raise Rejected("A + sigma I is not positive semidefinite.")
    setting.shift = sigma


def _multiplier(step: Any, name: str, shape: tuple[int | None, ...], power: float = 0) -> Floats:
    """A stored array times unit^power. The format defines the multiplier as this float64 product."""
    stored = getattr(step, name).astype(np.float64)
    if stored.ndim != len(shape) or len(stored) != shape[0]:
        raise Rejected(f"The multiplier {name} has shape {stored.shape}, which does not fit its node.")
    if not step.unit > 0:
        raise Rejected("The multipliers' unit is not positive.")
    with np.errstate(all="ignore"):
        numbers = stored * {0: 1.0, 0.5: np.sqrt(step.unit), 1: step.unit}[power]
    if not np.isfinite(numbers).all():
        raise Rejected(f"The multiplier {name} is not finite.")
    return numbers


def _squares(factor: Floats) -> Balls:
    """The squared norm of each row."""
    return np.array([total(row * row) for row in map(balls, factor)], object)


def _order(order: int) -> int:
    if order > MAX_ORDER:
        raise Rejected(f"The exact check cannot decide a step on a matrix of order past {MAX_ORDER:,}.")
    return order
