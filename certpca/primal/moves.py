"""The moves of the default solution, each on a whole batch: TPM steps, swaps and greedy growth."""

from collections.abc import Callable

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget
from certpca.primal.pool import Batch, Pool
from certpca.primal.scores import gains, power_scores
from certpca.primal.solution import ritz

# A move proposes a support for each one in the batch, given (AV)'.
Move = Callable[[Pool, Batch, Floats], Indices]

_LEAVING, _ENTERING = 10, 32  # a swap is sought among this many weakest members and strongest outsiders
_LEAST_RISE = 1e-11  # a smaller relative rise is taken for rounding


def power_move(pool: Pool, batch: Batch, product: Floats) -> Indices:
    """One step of TPM with r components."""
    values, shifted = batch.values[:, : pool.r], product[:, : pool.r]
    shift = np.maximum(-2 * values[:, -1:], 0)
    if shift.any():
        shifted = shifted + shift[:, :, None] * pool.spread(batch)[:, : pool.r]
    return pool.threshold(power_scores(values + shift, shifted), pool.k)


def outside_gains(pool: Pool, batch: Batch, product: Floats) -> Floats:
    """The gain of each feature, and -inf for those already in the support."""
    scores = gains(batch.values[:, : pool.r], product[:, : pool.r], pool.diagonal)
    np.put_along_axis(scores, batch.supports, -np.inf, axis=1)
    return scores


def weakest(pool: Pool, batch: Batch, count: int) -> Indices:
    """The places in each support of the `count` free members whose removal costs least, to first order."""
    squares = batch.vectors[:, :, : pool.r] ** 2
    values = batch.values[:, : pool.r, None]
    weight = squares.sum(axis=2)
    loss = ((squares @ values)[:, :, 0] - weight * pool.diagonal[batch.supports]) / np.maximum(
        1 - weight, 1e-9
    )
    alone = weight > 1 - 1e-9  # a member that is a component by itself gives way to the spare one
    loss = np.where(alone, pool.diagonal[batch.supports] - batch.values[:, -1:], loss)
    return largest(np.where(batch.supports < pool.forced, -np.inf, -loss), count)


def swap_move(pool: Pool, batch: Batch, product: Floats) -> Indices:
    """The exchange of one member for one outsider that is best when V is refitted around it."""
    n, k, r, S = len(batch), pool.k, pool.r, batch.supports
    if k == r:  # the value is the trace
        return pool.threshold(np.tile(pool.diagonal, (n, 1)), k)
    entering = largest(outside_gains(pool, batch, product), min(_ENTERING, pool.size - k))
    leaving = weakest(pool, batch, min(_LEAVING, k - pool.forced))
    # With e_i first in the basis, the rest of Q spans V without its row i, and has zeros there.
    unit = np.equal(np.arange(k), leaving[:, :, None])[..., None]
    V = np.broadcast_to(batch.vectors[:, None], (*leaving.shape, *batch.vectors.shape[1:]))
    rest, values = ritz(pool.blocks(S, S)[:, None], np.concatenate([unit, V], axis=3), r, skip=1)
    crossed = rest.mT @ pool.blocks(S, entering)[:, None]
    totals = values.sum(axis=2, keepdims=True) + gains(values, crossed, pool.diagonal[entering][:, None])
    out, into = np.divmod(totals.reshape(n, -1).argmax(axis=1), entering.shape[1])
    each, swapped = np.arange(n), S.copy()
    swapped[each, leaving[each, out]] = entering[each, into]
    return swapped


def ascend(pool: Pool, batch: Batch, move: Move, steps: int, budget: Budget) -> Batch:
    """Repeat a move on each support, in place, for as long as it raises the value."""
    active = np.arange(len(batch))
    for _ in range(steps if pool.forced < pool.k < pool.size else 0):
        if not len(active) or budget.expired:
            break
        current = batch[active]
        product = pool.product(current)
        supports = move(pool, current, product)
        moved = np.flatnonzero((np.sort(supports) != np.sort(current.supports)).any(axis=1))
        if not len(moved):
            break
        trial, before = pool.fit(supports[moved], product[moved]), current.totals(pool.r)[moved]
        better = np.flatnonzero(trial.totals(pool.r) > before + _LEAST_RISE * np.abs(before))
        active = active[moved[better]]
        batch[active] = trial[better]
    return batch


def grow(pool: Pool, supports: Indices, budget: Budget) -> Batch:
    """Add the features of largest gain until there are k: singly at first, then an eighth more at a time."""
    batch = pool.fit(supports)
    while (size := batch.supports.shape[1]) < pool.k:
        count = pool.k if budget.expired else max(1, size // 8)
        product = pool.product(batch)
        added = largest(outside_gains(pool, batch, product), min(count, pool.k - size))
        guess = product if size > pool.r else None
        batch = pool.fit(np.hstack([batch.supports, added]), guess)
    return batch
