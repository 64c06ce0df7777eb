"""Value and bound for each of several k."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from certpca.atomic import PathLike
from certpca.instance import Instance
from certpca.instance.problem import Features
from certpca.result import RESULT_FORMAT, Progress, Result
from certpca.solve import checked_budget, solve


@dataclass(frozen=True, eq=False)
class PathResult:
    """One result for each k, in increasing order of k. It also iterates and indexes as that list."""

    results: list[Result]
    seconds: float

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    def to_dict(self) -> dict[str, Any]:
        """The JSON object, in plain Python types."""
        results = [result.to_dict() for result in self.results]
        return {"format_version": RESULT_FORMAT, "seconds": self.seconds, "results": results}

    def _repr_html_(self) -> str:
        from certpca.report import notebook_html

        return notebook_html(self)


def path(
    instance: Instance,
    ks: Iterable[int],
    r: int = 1,
    *,
    gap: float = 1e-4,
    time_limit: float | None = 60,
    threads: int | None = None,
    seed: int = 0,
    include: Features = (),
    exclude: Features = (),
    certificate: PathLike | None = None,
    progress: Callable[[int, Progress], None] | None = None,
) -> PathResult:
    """Solve for each k within one time limit. `certificate` is a folder, which gets k<K>.cert for each."""
    budget = checked_budget(gap, time_limit, threads, seed)
    sizes = sorted(set(ks))
    results: list[Result] = []
    if certificate:
        Path(certificate).mkdir(exist_ok=True)
    for position, k in enumerate(sizes):
        limit = budget.remaining / (len(sizes) - position)
        target = Path(certificate) / f"k{k}.cert" if certificate else None
        results.append(
            solve(
                instance,
                k,
                r,
                gap=gap,
                time_limit=limit,
                threads=threads,
                seed=seed,
                include=include,
                exclude=exclude,
                certificate=target,
                progress=progress and partial(progress, k),
            )
        )
    return PathResult(results, budget.elapsed)
