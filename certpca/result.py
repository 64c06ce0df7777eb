"""What `solve`, `audit` and `path` return: their findings, which a notebook displays as a report."""

from collections.abc import Iterator
from dataclasses import dataclass

from certpca.findings import Audited, Curve, Solved, Surveyed
from certpca.report import notebook_html


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Solved):
    """value <= optimum <= upper_bound. The attributes are the JSON keys, described in docs/results.md."""

    def _repr_html_(self) -> str:
        return notebook_html(self)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult(Result, Audited):
    """The best known solution and its bound, as in `Result`, beside the audited one. See docs/audit.md."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AlternativesResult(Result, Surveyed):
    """A `Result`, and which features the supports near the optimum have. See docs/alternatives.md."""


@dataclass(frozen=True, eq=False)
class PathResult(Curve):
    """One result for each k, in increasing order of k. It also iterates and indexes as that list."""

    results: list[Result]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    def _repr_html_(self) -> str:
        return notebook_html(self)
