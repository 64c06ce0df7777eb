"""The question with a support for each component."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, cast

from certpca.core.instance import Instance, check_instance
from certpca.core.problem import MAX_K, Features, Problem, feature_indices
from certpca.errors import InputError, is_whole

TOLERANCE = 1e-9  # part of the problem: the most that an entry of V'V may differ from that of I
MAX_COMPONENTS = 100

Counts = Iterable[int] | int


@dataclass(frozen=True)
class Separate(Problem):
    """Maximise Tr(V'AV) over V that is orthonormal to `TOLERANCE`, with column t on `nonzeros[t]` features.

    Each of `include` is among the features of some component, and none of `exclude` is. k and r follow from
    the counts: k is the most features that a solution can use.
    """

    nonzeros: tuple[int, ...] = field(kw_only=True)

    def __post_init__(self) -> None:
        counts, available = self.nonzeros, self.instance.d - len(self.exclude)
        which = "features not excluded" if self.exclude else "features"
        if not 1 <= len(counts) <= MAX_COMPONENTS:
            raise InputError(f"nonzeros takes a count for each of 1 to {MAX_COMPONENTS} components.")
        for count in counts:
            if not is_whole(count):
                raise InputError(f"Each count of nonzeros must be a whole number, not {count!r}.")
            if not 1 <= count <= available:
                raise InputError(
                    f"nonzeros = {count} is out of range: use 1 to {available}, the number of {which}."
                )
        if len(counts) > available:
            raise InputError(
                f"No {len(counts)} components are orthonormal on {available} {which}. Ask for fewer."
            )
        places = sum(map(int, counts))
        if min(places, available) > MAX_K:
            raise InputError(f"The counts add up to {places:,}, past the limit of {MAX_K:,} chosen features.")
        if len(self.include) > places:
            raise InputError(f"{len(self.include)} features are included, but the counts add up to {places}.")
        derived = {"nonzeros": tuple(map(int, counts)), "k": min(places, available), "r": len(counts)}
        for name, item in derived.items():
            object.__setattr__(self, name, item)
        super().__post_init__()

    @property
    def shared(self) -> Problem:
        """The problem in which every component may use all k features. Its optimum is no lower."""
        return Problem(self.instance, self.k, self.r, self.include, self.exclude)


def counts_of(nonzeros: Counts, r: int | None = None) -> tuple[int, ...]:
    """A count for each component. A single count is repeated r times."""
    several = isinstance(nonzeros, Iterable) and not isinstance(nonzeros, str)
    counts: tuple[Any, ...] = (
        tuple(islice(cast(Any, nonzeros), MAX_COMPONENTS + 1)) if several else (nonzeros,)
    )
    if r is not None and not (is_whole(r) and 1 <= r <= MAX_COMPONENTS):
        raise InputError(f"r must be a whole number from 1 to {MAX_COMPONENTS} with nonzeros, not {r!r}.")
    if r is not None and len(counts) not in (1, r):
        raise InputError(f"nonzeros has {len(counts)} counts, but r = {r}. Give one count, or leave r out.")
    return counts * r if r and len(counts) == 1 else counts


def check_sizes(k: Any, nonzeros: Any) -> None:
    if (k is None) == (nonzeros is None):
        raise InputError(
            "Give k (--k) for features that all components share, or nonzeros (--nonzeros) for each "
            f"component's own{', but not both' * (k is not None)}."
        )


def problem_of(
    instance: Instance,
    k: int | None,
    r: int | None,
    nonzeros: Counts | None,
    include: Features = (),
    exclude: Features = (),
) -> Problem:
    """The problem that either k or `nonzeros` states, with features given by name or index."""
    check_sizes(k, nonzeros)
    if nonzeros is None:
        return Problem.of(instance, cast(int, k), 1 if r is None else r, include, exclude)
    check_instance(instance)
    inside, outside = feature_indices(instance, include), feature_indices(instance, exclude)
    return Separate(instance, 0, 0, inside, outside, nonzeros=counts_of(nonzeros, r))


def nonzeros_of(problem: Problem) -> tuple[int, ...] | None:
    return problem.nonzeros if isinstance(problem, Separate) else None
