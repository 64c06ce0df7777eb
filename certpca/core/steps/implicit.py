"""The inequality, with the split of every pair derived from two numbers a feature."""

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Evaluation, Node
from certpca.core.rounding import CHECKING, gamma
from certpca.core.steps.base import Judge, check_numbers
from certpca.core.steps.inequality import Multipliers
from certpca.errors import Rejected

_TILE = 320  # three tiles of this order stay in cache
_PANEL = 40  # tiles that are computed together, where each request for entries takes a pass over the data


@dataclass(frozen=True, eq=False)
class Implicit(Multipliers):
    """Y = LL' + D(A + sigma I)D and Z = MM'. With a threshold T_ij and x = 2 |R_ij| > T_ij + T_ji,

        B_ij = clip(x w_i / (w_i + w_j), T_ij, x - T_ji),    and for any other pair B_ij = T_ij.

    T_ij is tau_i, but 0 in the first `fixed` columns, which are forced and so in every support. Then

        b_i^2 = (the places left beside i) tau_i^2 + sum over j of (B_ij^2 - T_ij^2).
    """

    name = "implicit"
    sigma: float
    D: Floats
    tau: Floats
    w: Floats
    fixed: int = 0

    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        self._check(node.size)
        check_numbers("sigma", self.sigma)
        for name in "D", "tau", "w":
            check_numbers(name, getattr(self, name), (node.size,))
        if self.D.min() < 0 or self.D.max() > 1 or self.tau.min() < 0 or self.w.min() <= 0:
            raise Rejected("The multipliers need 0 <= D <= 1, tau >= 0 and w > 0.")
        if not 0 <= self.fixed <= len(node.forced):
            raise Rejected("The multipliers count on more forced features than the node has.")
        sigma = float(self.sigma)
        if self.D.any() and not judge.shifts.prove(sigma, judge.budget):
            raise Rejected("A + sigma I could not be proved positive semidefinite.")
        more_Y = self.D.astype(np.float64) ** 2 * (judge.problem.instance.diagonal[node.features] + sigma)
        return self._scored(judge, node, self._rows(judge, node.features), more_Y, sigma)

    def _rows(self, judge: Judge, features: Indices) -> Floats:
        """Each b_i^2, from one pass over the pairs."""
        instance, n, fixed = judge.problem.instance, len(features), self.fixed
        D, w = self.D.astype(np.float64), self.w.astype(np.float64)
        tau = self.tau.astype(np.float64) * self.unit
        A_root, factor_root = np.sqrt(instance.magnitude[features]), np.sqrt(np.add(*self._squares()))
        # Another machine's x may be larger by spare_i + spare_j, in every pair of a row. D = 1 leaves no A.
        error = (judge.margin - CHECKING) * (
            instance.relative_error + gamma(self.L.shape[1] + self.M.shape[1] + 4)
        )
        spare = error * (A_root**2 * (D.min() < 1) + factor_root**2)
        # Features of like size share a tile, and Cauchy-Schwarz then clears most tiles unseen.
        sides = np.arange(fixed), fixed + np.argsort(-A_root[fixed:], kind="stable")
        tiles = [tile for side in sides if len(side) for tile in np.array_split(side, -(-len(side) // _TILE))]
        free = np.array([tile[0] >= fixed for tile in tiles])
        D_low, tau_low = (np.array([x[tile].min() for tile in tiles]) for x in (D, tau))
        A_high, factor_high, spare_high = (
            np.array([x[tile].max() for tile in tiles]) for x in (A_root, factor_root, spare)
        )

        def add_pairs(excess: Floats, first: int, second: int, R: Floats) -> None:
            rows, cols = tiles[first], tiles[second]
            (L, M), (L_other, M_other) = self._factors(rows), self._factors(cols)
            if D[rows].any():
                R *= 1 - np.outer(D[rows], D[cols])
            R -= np.hstack([L, M]) @ np.hstack([L_other, -M_other]).T
            np.abs(R, out=R)
            T_rows, T_cols = tau[rows] * free[second], tau[cols] * free[first]
            is_over = np.add.outer((T_rows - spare[rows]) / 2, (T_cols - spare[cols]) / 2) < R
            over = np.flatnonzero(np.triu(is_over, 1) if first == second else is_over)
            i, j = np.divmod(over, len(cols))
            x = 2 * R.ravel()[over] + spare[rows][i] + spare[cols][j]
            T_i, T_j, w_i = T_rows[i], T_cols[j], w[rows][i]
            share = np.minimum(np.maximum(x * (w_i / (w_i + w[cols][j])), T_i), x - T_j)
            for tile, owner, B, T in (rows, i, share, T_i), (cols, j, x - share, T_j):
                excess[tile] += np.bincount(owner, np.maximum(B - T, 0) * (B + T), len(tile))

        def excess_of_strip(first: int) -> Floats:
            excess = np.zeros(n)
            reach = (1 - D_low[first] * D_low) * A_high[first] * A_high + factor_high[first] * factor_high
            seen = 2 * reach + spare_high[first] + spare_high > tau_low[first] * free + tau_low * free[first]
            seconds = (first + np.flatnonzero(seen[first:])).tolist()
            step = _PANEL if instance.matrix.column_cost else 1
            for panel in (seconds[top : top + step] for top in range(0, len(seconds), step)):
                if n > _TILE:
                    judge.budget.check()
                cols = [tiles[second] for second in panel]
                A = instance.block(features[tiles[first]], features[np.concatenate(cols)])
                edges = np.cumsum([len(tile) for tile in cols])[:-1]
                with np.errstate(over="ignore", invalid="ignore"):
                    for second, R in zip(panel, np.hsplit(A, edges), strict=True):
                        add_pairs(excess, first, second, np.ascontiguousarray(R))
            return excess

        places = judge.problem.k - fixed - (np.arange(n) >= fixed)
        strips = judge.budget.map(excess_of_strip, range(len(tiles)), threaded=n > 3 * _TILE)
        with np.errstate(over="ignore"):
            return sum(strips, start=np.maximum(places, 0) * tau**2)
