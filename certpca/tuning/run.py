"""The two stages of tuning: the folds, which choose a pair, and the resamples at that pair."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.core.separate.problem import nonzeros_of
from certpca.errors import InputError, listing
from certpca.findings import Choice, Trial, stability_key
from certpca.instance import Instance
from certpca.primal.solution import Solution
from certpca.result import TuneResult
from certpca.tuning.choice import Comparison
from certpca.tuning.fits import Fit, Fitter, Pair, Rivals
from certpca.tuning.grid import PairGrid
from certpca.tuning.samples import Drawn
from certpca.tuning.workers import Task, Workers

_FOLDS_SHARE = 0.85  # of the time; the rest is kept for the features of the best pair, and their stability
_LEAST_SAMPLES = 4  # so that a half has a variance


class Tuning:
    """One run. `progress` is told how many fits are done, and how many there are."""

    def __init__(
        self,
        instance: Instance,
        grid: PairGrid,
        drawn: Drawn,
        folds: int,
        resamples: int,
        seed: int,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        if drawn.distinct < max(folds, _LEAST_SAMPLES):
            raise InputError(
                f"Tuning needs at least {_LEAST_SAMPLES} distinct samples, and one for each fold. There are "
                f"{drawn.distinct:,} for {folds:,} folds."
            )
        self._instance, self._grid, self._folds, self._resamples = instance, grid, folds, resamples
        self._random = np.random.RandomState(seed % 2**32)  # the generator of scikit-learn's folds
        parts = drawn.parts(folds, self._random)
        self._fitter = Fitter(drawn, parts, instance.matrix.standardized, grid.question, grid.pairs[-1], seed)
        self._progress, self._done, self._total = progress, 0, folds * len(grid.pairs) + 1 + resamples

    def result(self, budget: Budget) -> TuneResult:
        instance, grid, fitter = self._instance, self._grid, self._fitter
        self._advance(0)
        with closing(Workers(fitter, Fitter.prepare, budget.threads)) as workers:
            fits, rivals = self._cross_validate(workers, budget.part(_FOLDS_SHARE * budget.remaining))
            held = np.concatenate([np.flatnonzero(fitter.folds == fold) for fold in fits])
            comparison = Comparison(list(fits.values()), rivals, fitter.drawn.groups[held])
            best = comparison.best()
            solutions = [fold[best].solution for fold in fits.values()]
            support, halves = self._resample(workers, best, solutions, budget)
        supports = halves or [solution.support for solution in solutions]
        complete = len(rivals) == self._folds and len(halves) == self._resamples
        outliers = np.sort(fitter.drawn.rows[held[comparison.outliers()]])
        names, question = instance.feature_names, grid.question
        return TuneResult(
            best=Choice(
                k=len(support),
                r=best.r,
                nonzeros=nonzeros_of(question.problem(instance, best)),
                features=[names[i] for i in support],
                support=support.tolist(),
                score=comparison.scores[best],
            ),
            results=[self._trial(pair, comparison) for pair in comparison.pairs],
            stability=_stability(names, supports),
            structure=comparison.structure(best, best.size == grid.available),
            edges=grid.edges(best, comparison.pairs),
            noise_score=None if comparison.noise is None else float(comparison.noise.mean()),
            pca_score=None if comparison.dense is None else float(comparison.dense.mean()),
            status="finished" if complete else "interrupted" if budget.interrupted else "time_limit",
            folds=len(fits),
            resamples=len(halves),
            samples=len(fitter.folds),
            notes=list(self._notes(len(fits), len(comparison.pairs), len(halves), outliers)),
            seed=fitter.seed,
            seconds=budget.elapsed,
            input=instance.source,
            include=[names[i] for i in question.include],
            exclude=[names[i] for i in question.exclude],
        )

    def _cross_validate(
        self, workers: Workers, budget: Budget
    ) -> tuple[dict[int, dict[Pair, Fit]], list[Rivals]]:
        """The folds that have every fit, and their rivals. If there are none, what the first fold has."""
        pairs = self._grid.pairs
        ranks = sorted({pair.r for pair in pairs})
        steps: list[Any] = [
            partial(Fitter.along, pairs=[pair for pair in pairs if pair.r == r]) for r in ranks
        ]
        steps.insert(1, partial(Fitter.rivals, ranks=ranks))
        tasks = [partial(step, fold=fold) for fold in range(self._folds) for step in steps]
        fits: dict[int, dict[Pair, Fit]] = {fold: {} for fold in range(self._folds)}
        rivals: dict[int, Rivals] = {}
        for position, answer in workers.run(tasks, budget, len(steps)):
            if isinstance(answer, Rivals):
                rivals[position // len(steps)] = answer
            else:
                fits[position // len(steps)] |= answer
                self._advance(len(answer))
        used = [fold for fold in sorted(rivals) if len(fits[fold]) == len(pairs)] or [0]
        return {fold: fits[fold] for fold in used}, [rivals[fold] for fold in used if fold in rivals]

    def _resample(
        self, workers: Workers, best: Pair, starts: Sequence[Solution], budget: Budget
    ) -> tuple[Indices, list[Indices]]:
        """The features that all the samples choose, and those of each half. Halves come in complements."""
        tasks: list[Task] = [partial(Fitter.chosen_by_all, pair=best, starts=starts)]
        while len(tasks) <= self._resamples:
            halves = self._fitter.drawn.parts(2, self._random)
            tasks += [partial(Fitter.chosen_by, rows=halves == half, pair=best) for half in (0, 1)]
        supports = {}
        for position, support in workers.run(tasks[: 1 + self._resamples], budget):
            supports[position] = support
            self._advance(1)
        return supports.pop(0), list(supports.values())

    def _advance(self, fits: int) -> None:
        self._done += fits
        if self._progress:
            self._progress(self._done, self._total)

    def _trial(self, pair: Pair, comparison: Comparison) -> Trial:
        problem = self._grid.question.problem(self._instance, pair)
        return Trial(
            k=problem.k,
            r=pair.r,
            nonzeros=nonzeros_of(problem),
            score=comparison.scores[pair],
            score_error=comparison.score_error(pair),
            difference_error=comparison.difference_error(pair),
        )

    def _notes(self, folds: int, pairs: int, halves: int, outliers: Indices) -> Iterator[str]:
        grid, drawn, source = self._grid, self._fitter.drawn, self._instance.source
        used, n = len(drawn.groups), source.shape[0]
        if pairs < len(grid.pairs):
            yield f"Only {pairs} of {len(grid.pairs)} pairs were compared, on one fold."
        elif folds < self._folds:
            yield f"Only {folds} of {self._folds} folds were finished. Every pair is scored on those."
        if 0 < halves < self._resamples:
            yield f"Only {halves} of {self._resamples} resamples were finished."
        elif halves < self._resamples:
            yield "No resample was finished, so stability is that of the training folds."
        if len(outliers):
            names = self._instance.sample_names
            far = [names[row] if names else f"sample {row + 1}" for row in outliers.tolist()]
            yield (
                f"Outliers weigh heavily in the scores: {listing(far, 5)}. Leave them out, transform the "
                "data, or drop features that are nearly constant."
            )
        if used < n:
            yield f"A random {used:,} of the {n:,} samples were used. --max-samples sets how many."
        if drawn.distinct < used:
            yield f"Samples that repeat another were kept in its fold: {used - drawn.distinct:,}."
        if grid.skipped:
            which = "r or the number included" if grid.question.include else "r"
            yield f"Pairs with fewer features than {which} were left out: {grid.skipped:,}."


def _stability(names: Sequence[str], supports: Sequence[Indices]) -> dict[str, float]:
    """Every feature's share of the supports, the largest first."""
    shares, uses = np.bincount(np.concatenate(supports), minlength=len(names)) / len(supports), Counter(names)
    return {
        names[i] if uses[names[i]] == 1 else stability_key(names[i], i): float(shares[i])
        for i in np.argsort(-shares, kind="stable").tolist()
    }
