"""Descent on implicit multipliers for all of a flat node's features, with Y and Z of high rank.

The bound r t + (the k largest c_i) is the largest r t + <z, c> over 0 <= z <= 1 with sum z = k. Each step

1. lists the pairs of R = A - LL' + MM' that are near or above their thresholds, which is the costly part;
2. balances t, tau and z on that list by Newton steps, with w = 1 / price, the best split for z;
3. moves L and M by Adam, with strides that shrink to nothing.

The list holds every pair that the core will count, so each balance gives a bound, and the best is kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.core.steps import Implicit
from certpca.search.case import Case
from certpca.search.kernels import pairs
from certpca.search.kernels.pairs import Factor, Lists, Move, Tallies
from certpca.search.settings import Calm
from certpca.search.whitening import STRIP, Strips, on_axes


class Annealer:
    """`bound` is a float32 estimate of what `best` proves, and `z` the relaxed indicator of the support.

    It starts from `start`, or from its L alone if its M is empty. `level` is that of the whitening.
    """

    def __init__(self, case: Case, strips: Strips, level: float, start: Implicit) -> None:
        self._case, self._strips, self._level, self._settings = case, strips, level, case.settings.annealing
        n, k, unit = case.node.size, case.problem.k, strips.unit
        self._k, self._rng = k, np.random.default_rng(start.M.shape[1])
        self._diagonal, ratio = case.problem.instance.diagonal[case.node.features] / unit, start.unit / unit
        self._L, self._M = on_axes(start.L.astype(float)) * ratio**0.5, start.M * ratio**0.5
        self._t, self._root = start.t / unit, np.ones(n)
        self._tallies = Tallies(*np.zeros((len(Tallies._fields), n), np.float32))
        tau = start.tau * ratio if self._M.size else self._typical_tau()
        self._tallies.tau[:] = np.maximum(tau, self._settings.least_tau)
        if self._M.size:  # z = 2 root / w, and the root is nearly |u|
            u = self._diagonal - np.square(self._L).sum(axis=1) + np.square(self._M).sum(axis=1) - self._t
            self._root = np.maximum(np.abs(u), np.abs(u).mean() / 4)
        z = self._root / start.w
        self.z = self._indicator(np.log(z / z.sum() * k))
        self.bound, self.best = np.inf, start

    def steps(self, rank: int, planned: int, progress: Callable[[int], float]) -> Iterator[None]:
        """Anneal with M of this rank, and yield after each balance.

        `progress` tells from the number of steps taken how much of the schedule has passed, up to 1.
        """
        settings, width, fitted = self._settings, self._L.shape[1], self._M.shape[1]
        # The more of M was fitted before, the less a restart may disturb.
        calm = Calm(*(1 - (1 - least) * fitted / rank for least in astuple(settings.calm)))
        factor, first, last = self._widened(rank, calm), settings.ramp[0] * calm.ramp, settings.ramp[1]
        is_new, done, age = np.arange(len(factor.sign)) >= width + fitted, 0.0, 0
        while True:
            self._L, self._M, ramp = factor.F[:, :width], factor.F[:, width:], first * (last / first) ** done
            lists = self._lists(factor, ramp)
            slope, p = self._balance(lists, ramp, settings.balances[(done > 0) + (done == 1)])
            yield
            if done == 1:
                return
            age += 1
            heat = np.where(factor.sign < 0, 1 - done, 1 - done**2)
            growth = settings.growth * calm.new * (1 - done) / max(planned, settings.least_steps)
            new_mean, new_square = (
                (1 - beta) / (1 - beta**age) for beta in (settings.momentum, settings.memory)
            )
            move = Move(
                (factor.rate * heat).astype(np.float32),
                (1 + growth * is_new).astype(np.float32),
                new_mean,
                new_square,
            )
            self._by_rows(pairs.step, lists, slope, self.z, p, factor, move)
            factor, done = factor._replace(F=factor.spare, spare=factor.F), progress(age)

    def _typical_tau(self) -> float:
        """The median, over some rows of R, of the k-th largest magnitude."""
        n, some = len(self._L), self._rng.permutation(len(self._L))[:STRIP]
        R = self._strips.rows(some) - self._L[some] @ self._L.T
        return float(np.median(np.partition(np.abs(R), n - self._k, axis=1)[:, n - self._k]))

    def _widened(self, rank: int, calm: Calm) -> Factor:
        """A fresh Adam, with random columns added to M up to the rank."""
        settings, L, h = self._settings, self._L, self._level
        new = self._rng.standard_normal((len(L), rank - self._M.shape[1]), np.float32)
        F = np.hstack([L, self._M, new * (settings.first_Z * calm.new / rank) ** 0.5], dtype=np.float32).copy(
            order="C"
        )
        L_rate = settings.L_rate * calm.L_rate * h / np.sqrt(np.square(L).mean(axis=0) + h)
        rate = np.append(L_rate, np.full(rank, settings.M_rate * calm.M_rate / rank**0.5))
        sign, grid = np.repeat([-1, 1], [L.shape[1], rank]), 2 ** np.floor(np.log2(settings.grid * rate))
        return Factor(F, *np.zeros((3, *F.shape), np.float32), *np.array([sign, rate, grid], np.float32))

    def _by_rows(self, kernel: Callable[..., None], *state: Any) -> None:
        n = len(self.z)
        list(self._case.budget.map(lambda top: kernel(*state, top, min(top + STRIP, n)), self._strips.tops))

    def _lists(self, factor: Factor, ramp: float) -> Lists:
        """The pairs with 2 |R_ij| > (1 - ramp) (tau_i + tau_j), after raising tau if they are too many."""
        budget, tops, F, tau = self._case.budget, self._strips.tops, factor.F, self._tallies.tau
        n, (each, more) = len(F), self._settings.max_pairs

        def scan(top: int) -> Lists | None:
            budget.check()
            product = (F[top : top + STRIP] * factor.sign) @ F[top:].T
            found = pairs.scan(self._strips[top], product, tau[top:] * np.float32((1 - ramp) / 2))
            return found if len(found.other) <= 2 * STRIP * (each * self._k + more) else None

        while len(strips := list(filter(None, budget.map(scan, tops)))) < len(tops):
            tau *= 1.5
        counts = np.zeros(n + 1, np.int64)
        for top, strip in zip(tops, strips, strict=True):
            pairs.count_ends(strip, counts[top + 1 :])
        start = np.cumsum(counts)
        lists, cursor = (
            Lists(start, np.empty(start[-1], np.uint32), np.empty(start[-1], np.float32)),
            start.copy(),
        )
        for top, strip in zip(tops, strips, strict=True):
            pairs.mirror(strip, top, cursor, lists)
        return lists

    def _balance(self, lists: Lists, ramp: float, balances: int) -> tuple[Floats, Floats]:
        """Improve t, tau and z for this L and M. Returns the slope in each listed R_ij, and each dc / du."""
        settings, k, rows, slope = self._settings, self._k, self._tallies, np.empty_like(lists.entry)
        Y, Z = (np.einsum("ij,ij->i", X, X).astype(float) for X in (self._L, self._M))
        lowest, before = (
            np.maximum(rows.tau * (1 - ramp), settings.least_tau),
            self.bound,
        )  # the list ends there
        for number in range(balances + 1):
            rows.price[:] = self.z / (2 * self._root)
            self._by_rows(pairs.tally, lists, rows, ramp, slope)
            b2 = (k - 1) * rows.tau.astype(float) ** 2 + np.maximum(rows.excess, 1e-12)
            u = self._centred(self._diagonal - Y + Z, b2)
            self._root = root = np.sqrt(u * u + b2)
            c = Y + (u + root) / 2
            self._offer(c)
            if number < balances:
                move = settings.tau_damping * (rows.partners - (k - 1)) / (rows.partners_slope + k)
                rows.tau[:] = np.maximum(rows.tau * (1 + move.clip(-0.5, 0.5)), lowest)
                self._level_scores(c, 1 / (rows.excess_slope / (4 * root) + settings.stiffness))
        if self.bound < before:
            self.best = replace(self.best, L=self._L.copy(), M=self._M.copy())
        return slope, (1 + u / root) / 2

    def _centred(self, diagonal: Floats, b2: Floats) -> Floats:
        """u = R_ii - t, after Newton steps on t towards <z, p> = r, with 2 p = 1 + u / sqrt(u^2 + b^2)."""
        for _ in range(3):
            u = diagonal - self._t
            root = np.sqrt(u * u + b2)
            surplus, reach = (
                self.z @ (1 + u / root) - 2 * self._case.problem.r,
                0.2 * (self.z @ root) / self._k,
            )
            self._t += np.clip(surplus / (self.z @ (b2 / root**3)), -reach, reach)
        return diagonal - self._t

    def _level_scores(self, c: Floats, ease: Floats) -> None:
        """A greater z_i sheds more of i's pairs on others, so move log z until the fractional c_i agree."""
        weights, stride = self.z * ease * ((self.z < 1) + 1e-9), self._settings.z_stride
        move = ease * (c - weights @ c / weights.sum())
        self.z = self._indicator(np.log(self.z) + move.clip(-stride, stride))

    def _indicator(self, log_z: Floats) -> Floats:
        """min(z times a factor, 1), with the factor that makes the sum about k."""
        log_z[: len(self._case.node.forced)] = np.inf
        for _ in range(4):
            z = np.exp(np.minimum(log_z, 0))
            log_z += np.clip((self._k - z.sum()) / (z @ (log_z < 0) + 1e-3), -0.5, 0.5)
        return np.exp(log_z.clip(np.log(self._settings.least_z * self._k / len(z)), 0))

    def _offer(self, c: Floats) -> None:
        """Keep t, tau and w if they give the lowest bound so far."""
        fixed, unit, rows = len(self._case.node.forced), self._strips.unit, self._tallies
        total = c[:fixed].sum() + np.partition(c[fixed:], len(c) - self._k)[len(c) - self._k :].sum()
        if (bound := float(self._case.problem.r * self._t + total) * unit) < self.bound:
            self.bound, t = bound, float(self._t * unit)
            self.best = replace(self.best, t=t, unit=unit, tau=rows.tau.copy(), w=1 / rows.price)
