"""What a report reads of a path and of an audit, whose own classes live above this package."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from certpca.arrays import Indices
from certpca.result import Result


@runtime_checkable
class Curve(Protocol):
    """A `certpca.PathResult`."""

    @property
    def results(self) -> Sequence[Result]: ...

    @property
    def seconds(self) -> float: ...

    def to_dict(self) -> dict[str, Any]: ...


@runtime_checkable
class Audited(Protocol):
    """What a `certpca.AuditResult` adds to a `Result`."""

    audited_value: float
    refitted_value: float
    audited_gap: float | None
    audited_support: Indices
    audited_features: list[str]
    max_loss: float | None
    gain: float
    swap_out: list[str]
    swap_in: list[str]
    audit_notes: list[str]


Reportable = Result | Curve
