"""The tree of cases. Its open nodes and its discarded parts cover every support at all times."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.certificate.inequality import scores
from certpca.certificate.multipliers import Implicit, Multipliers, Rejected
from certpca.certificate.semidefinite import is_semidefinite, rounding_shift
from certpca.certificate.twins import swap_losses
from certpca.instance import Problem
from certpca.instance.rounding import gamma

# The size of the open nodes, each counted as its features plus 100: about 400 MB.
MAX_OPEN = 50_000_000
MAX_SHIFTS = 16  # values of sigma proved in one proof, since each takes a factorisation


class Recorder(Protocol):
    def step(self, step: dict[str, Any], multipliers: Multipliers | None = None) -> None: ...


@dataclass(eq=False)
class Node:
    """The supports that hold all of `forced` and take the rest from `free`.

    It also answers for supports that swapping twins turns into these, at a loss of at most `excess`.
    None of them all is worth more than `bound`.
    """

    id: int
    forced: Indices
    free: Indices
    bound: float
    excess: float = 0.0
    closed: bool = False

    @property
    def features(self) -> Indices:
        """Forced, then free, each in increasing order: the order of the rows of the node's multipliers."""
        return np.concatenate([self.forced, self.free])

    @property
    def size(self) -> int:
        return len(self.forced) + len(self.free)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What multipliers prove at a node: a bound, and one for each free feature forced in or forced out."""

    scores: Floats
    bound: float
    if_in: Floats
    if_out: Floats

    @staticmethod
    def of(
        c: Floats, fixed: int, k: int, r: int, t: float, margin: float = 1, excess: float = 0
    ) -> Evaluation:
        """From scores c >= 0, of which the first `fixed` are the forced features'."""
        m, free = k - fixed, c[fixed:]
        ranked = np.sort(free)[::-1]
        total = c[:fixed].sum() + ranked[:m].sum() + excess
        bound = float(r * t + total + margin * gamma(k + 8) * (r * abs(t) + 2 * total))
        if not m:
            return Evaluation(c, bound, free, free)
        last, runner_up = ranked[m - 1], ranked[m]
        return Evaluation(
            c, bound, bound - np.maximum(last - free, 0), bound - np.maximum(free - runner_up, 0)
        )


class Proof:
    """An upper bound on the optimum, lowered step by step. Threads may work on different nodes at once.

    A search uses `margin` = 2 times the rounding allowance and a checker uses 1, so that a checker whose
    sums round differently still confirms the search's bound.
    """

    def __init__(
        self,
        problem: Problem,
        budget: Budget | None = None,
        recorder: Recorder | None = None,
        margin: float = 2,
    ) -> None:
        self.problem, self.budget, self.recorder, self.margin = problem, budget or Budget(), recorder, margin
        self.open: dict[int, Node] = {}
        self.open_size = 0
        self.node_count = 0
        self._discarded = -math.inf
        self._shift = 0.0 if problem.instance.semidefinite else math.inf
        self._shifts = 0
        self._lock = threading.RLock()
        self.root = root = self._add(problem.forced, problem.free, math.inf)
        # f(S) <= sqrt(r) |A_S|_F, and the Frobenius norm is at most the sum of the magnitudes over S.
        c = math.sqrt(problem.r) * problem.instance.magnitude[root.features]
        root.bound = Evaluation.of(c, len(root.forced), problem.k, problem.r, 0.0, margin).bound

    @property
    def upper_bound(self) -> float:
        with self._lock:
            return max([self._discarded, *(node.bound for node in self.open.values())])

    def shift_room(self, sigma: float = 0.0) -> float:
        """What to add to a sigma that makes A + sigma I semidefinite, for `prove_shift` to succeed."""
        return 2 * self.margin * rounding_shift(self.problem.instance, self.problem.allowed, sigma)

    def prove_shift(self, sigma: float) -> bool:
        """Whether A + sigma I is proved semidefinite on the features that are not excluded."""
        instance, needed = self.problem.instance, sigma < self._shift and self._shifts < MAX_SHIFTS
        if needed and is_semidefinite(instance, self.problem.allowed, sigma, self.budget, self.margin):
            self._shift, self._shifts = sigma, self._shifts + 1
        return sigma >= self._shift

    def evaluate(self, node: Node, multipliers: Multipliers) -> Evaluation:
        """What the multipliers prove. Raises `Expired` if a long pass outlasts the budget."""
        problem = self.problem
        c = scores(problem, node.forced, node.free, multipliers, self.budget, self.margin)
        if (
            isinstance(multipliers, Implicit)
            and multipliers.D.any()
            and not self.prove_shift(multipliers.sigma)
        ):
            raise Rejected("A + sigma I could not be proved positive semidefinite.")
        return Evaluation.of(
            c, len(node.forced), problem.k, problem.r, float(multipliers.t), self.margin, node.excess
        )

    def tighten(self, node: Node, multipliers: Multipliers, cutoff: float = -math.inf) -> Evaluation:
        """Lower the node's bound, and discard each part of it that is worth at most `cutoff`."""
        found = self.evaluate(node, multipliers)
        close = min(found.bound, node.bound) <= cutoff
        drop, keep = (node.free[(bounds <= cutoff) & (not close)] for bounds in (found.if_in, found.if_out))
        if close or len(drop) or len(keep) or found.bound < node.bound:
            with self._lock:
                if self.recorder:
                    step = {"step": "bound", "node": node.id, "drop": drop.tolist(), "keep": keep.tolist()}
                    self.recorder.step(step, multipliers)
                self.apply(node, found, drop, keep)
                if close:
                    self.close(node)
        return found

    def apply(self, node: Node, found: Evaluation, drop: Indices, keep: Indices) -> None:
        """Discard the supports that hold any of `drop` or lack any of `keep`, whatever they are worth."""
        dropped, kept = _mask(node.free, drop), _mask(node.free, keep)
        if (dropped & kept).any():
            raise Rejected("A step both drops and keeps a feature.")
        forced, free = self._settled(np.concatenate([node.forced, keep]), node.free[~(dropped | kept)])
        node.bound = min(node.bound, found.bound)
        lost = max(found.if_in[dropped].max(initial=-math.inf), found.if_out[kept].max(initial=-math.inf))
        self._discarded = max(self._discarded, min(float(lost), node.bound))
        self.open_size -= node.size - len(forced) - len(free)
        node.forced, node.free = forced, free

    def close(self, node: Node) -> None:
        """Discard the whole node at its present bound."""
        with self._lock:
            if self.recorder:
                self.recorder.step({"step": "close", "node": node.id})
            self._discarded = max(self._discarded, node.bound)
            self._remove(node)

    def branch(self, node: Node, feature: int, twins: Indices) -> list[Node]:
        """Replace the node by its supports with the feature and, if any, those with neither it nor a twin.

        The first child answers for the supports that have a twin but not the feature.
        """
        gone = _mask(node.free, np.append(twins, feature))
        excess = node.excess
        if len(twins):
            excess += swap_losses(self.problem, node.features, feature, twins, self.margin).max()
            excess *= 1 + gamma(4)
        with self._lock:
            if self.open_size > MAX_OPEN:
                raise Rejected("The tree has more open nodes than the limit allows.")
            if self.recorder:
                self.recorder.step(
                    {"step": "branch", "node": node.id, "feature": int(feature), "twins": twins.tolist()}
                )
            children = [
                self._add(
                    np.append(node.forced, feature), node.free[node.free != feature], node.bound, excess
                )
            ]
            if node.size - len(twins) > self.problem.k:
                children.append(self._add(node.forced, node.free[~gone], node.bound, node.excess))
            self._remove(node)
        return children

    def _settled(self, forced: Indices, free: Indices) -> tuple[Indices, Indices]:
        """The same supports, with no free feature left if there is only one."""
        k = self.problem.k
        if not len(forced) <= k <= len(forced) + len(free):
            raise Rejected("A step leaves a node with no support of size k.")
        if len(forced) + len(free) == k:
            forced = np.concatenate([forced, free])
        return np.sort(forced), free[:0].copy() if len(forced) == k else free

    def _add(self, forced: Indices, free: Indices, bound: float, excess: float = 0.0) -> Node:
        node = self.open[self.node_count] = Node(self.node_count, *self._settled(forced, free), bound, excess)
        self.node_count += 1
        self.open_size += node.size + 100
        return node

    def _remove(self, node: Node) -> None:
        del self.open[node.id]
        self.open_size -= node.size + 100
        node.closed = True


def _mask(free: Indices, chosen: Indices) -> np.ndarray:
    """Where the chosen features stand in the sorted `free`. Each must be there, and be named once."""
    places = np.searchsorted(free, chosen)
    mask = np.zeros(len(free) + 1, bool)
    mask[places] = True
    if mask[-1] or np.count_nonzero(mask) != len(chosen) or (free[places] != chosen).any():
        raise Rejected("A step names a feature that is not free at its node.")
    return mask[:-1]
