"""The pairs to compare."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from certpca.core.problem import Features, feature_indices
from certpca.core.separate.problem import check_sizes, counts_of
from certpca.errors import InputError, check_whole
from certpca.instance import Instance
from certpca.tuning.fits import Pair, Question

MAX_PAIRS = 500


def _values(name: str, given: Any) -> list[int]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    listed = list(islice(given, MAX_PAIRS + 1)) if several else [given]
    if not 1 <= len(listed) <= MAX_PAIRS:
        raise InputError(f"Tuning takes 1 to {MAX_PAIRS} values of {name}.")
    for number in listed:
        check_whole(name, number, 1)
    return sorted(set(map(int, listed)))


@dataclass(frozen=True)
class PairGrid:
    """`pairs` are in rising order. `skipped` counts those too small for their r or for the included."""

    question: Question
    pairs: list[Pair]
    skipped: int
    available: int  # features that are not excluded

    @staticmethod
    def of(
        instance: Instance, k: Any, r: Any, nonzeros: Any, include: Features, exclude: Features
    ) -> PairGrid:
        check_sizes(k, nonzeros)
        question = Question(k is None, feature_indices(instance, include), feature_indices(instance, exclude))
        sizes, ranks = _values("nonzeros", nonzeros) if k is None else _values("k", k), _values("r", r)
        if question.separate:
            counts_of(1, ranks[-1])
        asked = [Pair(size, rank) for size in sizes for rank in ranks]
        pairs = [pair for pair in asked if _is_possible(question, pair)]
        if len(pairs) > MAX_PAIRS:
            raise InputError(f"The grid has {len(pairs):,} pairs, past the limit of {MAX_PAIRS}. Use a step.")
        for pair in pairs[::-1] or [Pair(sizes[-1], ranks[0])]:
            question.problem(instance, pair)  # raises what a solve would
        return PairGrid(question, pairs, len(asked) - len(pairs), instance.d - len(question.exclude))

    def edges(self, best: Pair, compared: Sequence[Pair]) -> list[str]:
        """The sides on which the compared pairs end at `best`, though a further one is possible."""
        found = []
        for axis, name in enumerate(("nonzeros" if self.question.separate else "k", "r")):
            tried = {pair[axis] for pair in compared}
            if len({pair[axis] for pair in self.pairs}) == 1:
                continue
            for side, end, step in ("smallest", min(tried), -1), ("largest", max(tried), 1):
                beyond = Pair(best.size + step * (axis == 0), best.r + step * (axis == 1))
                fits = 1 <= beyond[axis] <= self.available and _is_possible(self.question, beyond)
                if best[axis] == end and fits:
                    found.append(f"{side} {name}")
        return found


def _is_possible(question: Question, pair: Pair) -> bool:
    places = pair.size * pair.r if question.separate else pair.size
    return places >= max(pair.r, len(question.include))
