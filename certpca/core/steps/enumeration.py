"""A bound at r = 1 by going through the supports around each leader. The checker repeats the whole search.

Let f(S) > level, and x = |v| / max |v| for the leading eigenvector v. Its leader l has x_l = 1, and

    (level - A_ii) x_i <= the sum of |A_ij| x_j over the other j in S.

So upper bounds u on x give lower ones, and a case is impossible once u_l < 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Evaluation, Node
from certpca.core.rounding import TINY, gamma
from certpca.core.steps.base import Bounding, Judge, check_numbers
from certpca.core.steps.leader import in_threads, strips, tiles
from certpca.errors import Rejected

MAX_WIDTH = 256
_MAX_CASES = 10**8  # for one group of leaders
_GROUP = 64  # leaders whose cases share batches
_ENTRIES = 2**18  # in a batch: they stay in cache
_SWEEPS = 2  # over the rows after each split; more save cases, but no time
_GRID = 2.0**24  # neighbours are ranked this finely, so that rounding does not decide between equals


class Exceeded(Rejected):
    """The level could not be proved for `support`, which is likely to be worth more."""

    def __init__(self, support: Indices) -> None:
        super().__init__("A support could not be proved to be below the level of an enumeration.")
        self.support = support


class TooNarrow(Rejected):
    """A case outlasted the neighbours. More of them may help."""


class _Near(NamedTuple):
    """For each leader: itself and its neighbours, A on them, and each one's largest |A_ij| to the rest."""

    features: Indices
    A: Floats
    far: Floats


class _Cases(NamedTuple):
    """Supports that hold just `taken` of a leader's first few neighbours, and `places` other features.

    x_i <= u_i for each neighbour i that they hold, and u_i = 0 for one that they cannot.
    """

    leader: Indices
    taken: np.ndarray
    places: Indices
    u: Floats

    def only(self, which: np.ndarray | slice) -> "_Cases":
        return _Cases(self.leader[which], self.taken[which], self.places[which], self.u[which])


@dataclass(frozen=True, eq=False)
class Enumeration(Bounding):
    """Proves f(S) <= level for any k features of the node, from the `width` nearest to each leader."""

    name = "enumeration"
    level: float
    width: int

    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        groups = np.array_split(np.arange(node.size), -(-node.size // _GROUP))
        held = 12 * _GROUP * self.width**2 + 4 * node.size * len(strips(groups[0], node.size)[0])
        list(in_threads(judge.budget, partial(self.rule_out, judge, node, limit=_MAX_CASES), groups, held))
        bound = float(np.nextafter(float(self.level) + node.excess, np.inf))
        each = np.full(len(node.free), bound)
        return Evaluation(np.zeros(node.size), bound, each, each)

    def rule_out(self, judge: Judge, node: Node, leaders: Indices, limit: int) -> int:
        """Prove the level for supports led from these places of the node. Returns the number of cases."""
        instance, k, width, level = judge.problem.instance, judge.problem.k, self.width, float(self.level)
        check_numbers("level", level)
        features = node.features
        if judge.problem.r != 1 or not 2 <= k <= width <= min(node.size, MAX_WIDTH):
            raise Rejected(f"An enumeration needs r = 1, and 2 <= k <= width <= {MAX_WIDTH} in its node.")
        if level <= instance.diagonal[features].max():
            raise Rejected("The level of an enumeration is not above every variance.")
        size = k * float(instance.magnitude[features].max())
        spare = instance.relative_error * size + 2 * gamma(width + 8) * (size + k * abs(level)) + TINY
        spare *= judge.margin
        if not (listed := list(self._neighbours(judge, features, leaders, spare))):
            return 0
        near = _Near(*map(np.array, zip(*listed, strict=True)))
        sizes, rooms = np.abs(near.A) * (1 - np.eye(width)), level - instance.diagonal[near.features]
        n, count, batch = len(listed), 0, max(16, _ENTRIES // width**2)
        first = np.tile(np.arange(width) == 0, (n, 1))
        stack = [(1, _Cases(np.arange(n), first, np.full(n, k - 1), np.ones((n, width))))]
        while stack:
            judge.budget.check()
            decided, cases = stack.pop()
            count += len(cases.u)
            if count > limit:
                raise Rejected(f"An enumeration is past its limit of {limit:,} cases.")
            if decided == node.size:  # no feature is left to fill the places
                continue
            if decided == width:
                raise TooNarrow("An enumeration has too few neighbours to prove its level.")
            cases = _split(cases, decided)
            _factorise(near, cases.only(cases.places == 0), k, level - spare)
            cases = cases.only(cases.places > 0)
            for _ in range(_SWEEPS):
                cases = _narrowed(cases, decided + 1, sizes, near.far, rooms, spare)
            tops = range(0, len(cases.u), batch)
            stack += [(decided + 1, cases.only(slice(top, top + batch))) for top in tops]
        return count

    def _neighbours(
        self, judge: Judge, features: Indices, leaders: Indices, spare: float
    ) -> Iterator[tuple[Indices, Floats, Floats]]:
        """The rows of `_Near`, for the leaders that u = 1 does not rule out."""
        instance, k, width, n = judge.problem.instance, judge.problem.k, self.width, len(features)
        for strip in strips(leaders, n):
            rows, rooms = np.empty((len(strip), n)), float(self.level) - instance.diagonal[features[strip]]
            for part in tiles(0, n, len(strip)):
                np.abs(instance.block(features[strip], features[part]), out=rows[:, part])
            rows[np.arange(len(rows)), strip] = np.inf
            best = np.sort(np.partition(rows, -k, axis=1)[:, -k:], axis=1)[:, :-1].sum(axis=1)
            for at in np.flatnonzero(best + spare >= rooms):
                judge.budget.check()
                rank = np.rint(np.minimum(rows[at], rooms[at]) / rooms[at] * _GRID)
                rank[strip[at]] = np.inf
                order = features[np.argsort(-rank, kind="stable")]
                listed, far = order[:width].copy(), np.zeros(width)
                for part in tiles(width, n, width):
                    np.maximum(far, np.abs(instance.block(listed, order[part])).max(axis=1), out=far)
                yield listed, instance.block(listed, listed), far


def _split(cases: _Cases, at: int) -> _Cases:
    """Each case with the neighbour `at`, unless that is ruled out (u = 0), and each without it."""
    held = cases.only(cases.u[:, at] > 0)
    held.taken[:, at] = True
    held.places[:] -= 1
    cases.u[:, at] = 0
    return _Cases(*map(np.concatenate, zip(held, cases, strict=True)))


def _narrowed(cases: _Cases, decided: int, sizes: Floats, far: Floats, rooms: Floats, spare: float) -> _Cases:
    """The cases that remain possible, with lower u. Any feature past the neighbours counts as `far`."""
    leader, _, places, u = cases
    terms = sizes[leader]
    terms *= u[:, None, :]
    far, rooms, most = far[leader][:, :, None], rooms[leader], int(places.max(initial=1))
    ranked = np.sort(terms[:, :, decided:], axis=2)[:, :, : -most - 1 : -1]
    best = np.repeat(far, most, axis=2)
    np.maximum(best[:, :, : ranked.shape[2]], ranked, out=best[:, :, : ranked.shape[2]])
    # An undecided feature is taken to be in the support, where it fills one of the places itself.
    counts = places[:, None] - (np.arange(u.shape[1]) >= decided)
    sums = np.einsum("cij->ci", terms[:, :, :decided]) + spare
    sums += np.einsum("cij,cij->ci", best, np.arange(most) < counts[:, :, None])
    u = np.minimum(u, np.minimum(sums, rooms) / rooms)  # a quotient above 1 is of no use, and could overflow
    # One that joins takes the place of the least term in the leader's row.
    last = best[np.arange(len(u)), 0, places - 1]
    beside = (sums[:, 0] - last)[:, None] + terms[:, 0, decided:]
    u[:, decided:] *= beside >= rooms[:, :1]
    return cases._replace(u=u).only(u[:, 0] >= 1)


def _factorise(near: _Near, full: _Cases, k: int, shift: float) -> None:
    """Raise `Exceeded` unless Cholesky's method ends on shift I - A[S, S] for each whole support."""
    S, leader = np.nonzero(full.taken)[1].reshape(-1, k), full.leader
    blocks = shift * np.eye(k) - near.A[leader[:, None, None], S[:, :, None], S[:, None, :]]
    try:
        ends = np.isfinite(np.linalg.cholesky(blocks)).all()
    except np.linalg.LinAlgError:
        ends = False
    if not ends:
        worst = np.linalg.eigvalsh(blocks)[:, 0].argmin()
        raise Exceeded(np.sort(near.features[leader[worst], S[worst]]))
