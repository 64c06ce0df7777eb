"""How much a solution from another tool could be losing."""

from dataclasses import dataclass

from certpca.arrays import Indices
from certpca.result import Result


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult(Result):
    """The best known solution and its bound, as in `Result`, beside the audited one. See docs/audit.md."""

    audited_value: float  # the variance in the span of the given loadings
    refitted_value: float  # that of the best loadings on the same features
    audited_gap: float | None  # max_loss / abs(audited_value); None without a bound, or if infinite
    audited_support: Indices
    audited_features: list[str]
    max_loss: float | None  # upper_bound - audited_value; None without a bound
    gain: float  # value - audited_value
    swap_out: list[str]
    swap_in: list[str]
    orthogonal: bool
    audit_notes: list[str]
