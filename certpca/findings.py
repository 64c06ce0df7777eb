"""What each job finds, as plain data. Reports read these, and `result` extends them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.instance import Instance, Source
from certpca.core.matrix.base import Covariance
from certpca.errors import InputError

RESULT_FORMAT = 1
NEAR_COPY = 0.9  # the size of correlation from which two features are near-copies
EMPTY = 1e-12  # a component with this share of the largest one's variance has only rounding error
MOST_FEATURES = 40  # rows that a plot can label legibly
UNSAVED = ("certificate", "instance", "feature_correlations")  # the fields that are not in the JSON

Status = Literal["optimal", "time_limit", "interrupted", "finished"]
Comparison = Literal["shared", "separate"]
ProofKind = Literal["verified", "solver", "none"]
Structure = Literal["sparse", "dense", "none", "unknown"]


@dataclass(frozen=True)
class Progress:
    """The state of a solve at one moment."""

    seconds: float
    value: float
    upper_bound: float | None
    gap: float | None
    features_left: int
    nodes: int


@dataclass(frozen=True)
class Bound:
    """What a bounding method found. The solver's fields are None where it used no solver."""

    upper_bound: float | None
    proof: ProofKind
    timed_out: bool = False
    nodes: int | None = None
    builder: str | None = None
    solver: str | None = None
    solver_version: str | None = None
    native_status: str | None = None
    build_seconds: float | None = None
    solve_seconds: float | None = None
    at_ceiling: bool = False  # whether the solver has gained nothing on the bound that takes no solve


@dataclass(frozen=True, eq=False, kw_only=True)
class Solved:
    """The fields of a solve: value <= optimum <= upper_bound."""

    value: float
    upper_bound: float | None
    gap: float | None
    status: Status
    proof: ProofKind
    k: int
    r: int
    support: Indices
    features: list[str]
    loadings: Floats
    explained_variance: Floats
    explained_variance_ratio: Floats | None  # shares of the trace; None if a variance is negative or all 0
    dense_pca_ratio: float | None  # value over that of r unrestricted components
    seconds: float
    input: Source
    include: tuple[int, ...]
    exclude: tuple[int, ...]
    primal: str
    bound: str
    nodes: int | None
    builder: str | None
    solver: str | None
    solver_version: str | None
    native_status: str | None
    build_seconds: float | None
    solve_seconds: float | None
    recovery: dict[str, Any] | None  # against a generated instance's planted components
    history: list[Progress] = field(repr=False)
    at_ceiling: bool = False  # whether a relaxation's bound is only the one that takes no solve
    nonzeros: tuple[int, ...] | None = None  # each component's count, or None where they share k features
    rotation: str | None = None
    rotation_converged: bool | None = None
    score_correlations: Floats | None = field(default=None, repr=False)
    reproduced_ratio: float | None = None  # the share of all the variance that the scores reproduce
    pca_reproduced_ratio: float | None = None
    near_copies: list[list[str]] | None = None  # groups of features, each with the one that they repeat first
    nearest_correlation: float | None = None  # the median of each feature's largest with another, in size
    certificate: Any = field(default=None, repr=False)  # the file's path, or its bytes
    instance: Instance | None = field(default=None, repr=False)  # data, for the scores; not in a pickle
    feature_correlations: Floats | None = field(default=None, repr=False)  # of the first in `by_weight`

    @property
    def by_weight(self) -> Indices:
        """The rows of the loadings, by falling sum of squares, which no rotation changes."""
        return heaviest((self.loadings**2).sum(axis=1))

    def listed(self, most: int | None = None) -> Indices:
        """The heaviest rows as they are shown: once rotated, by the component that each is most in."""
        rows = self.by_weight[:most]
        if self.rotation:
            return rows[np.abs(self.loadings[rows]).round(9).argmax(axis=1).argsort(kind="stable")]
        return rows

    @property
    def data(self) -> Instance:
        """The instance, or an `InputError` that says why there are no samples."""
        check_scores(self.input.kind)
        if self.instance is None:
            raise InputError(
                "This result has no scores, since a saved, pickled or estimator's result keeps no samples. "
                "Solve again, or use the estimator's transform."
            )
        return self.instance

    @property
    def label_name(self) -> str:
        """The heading of the labels in a table of scores, which no other column of it has."""
        name = self.data.reading.labels
        return name if name and name not in ("sample", *component_names(self.r)) else "label"

    @cached_property
    def scores(self) -> Floats:
        """n x r: the centred, and perhaps standardised, samples times the loadings. Made on first use."""
        return cast(Covariance, self.data.matrix).scores(self.support, self.loadings)

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if name not in ("instance", "scores")}

    @property
    def size(self) -> int:
        """What a path varies: k, or the count of each component."""
        return self.nonzeros[0] if self.nonzeros else self.k

    def to_dict(self) -> dict[str, Any]:
        """The JSON object, in plain Python types."""
        absent = UNSAVED if self.nonzeros else (*UNSAVED, "nonzeros")
        keys = [item.name for item in fields(self) if item.name not in absent]
        return {"format_version": RESULT_FORMAT} | {key: plain(getattr(self, key)) for key in keys}


@dataclass(frozen=True, eq=False, kw_only=True)
class Audited(Solved):
    """The best known solution and its bound, beside the audited one."""

    audited_value: float  # the variance in the span of the given loadings
    refitted_value: float | None  # of the best loadings on the same supports; None if none are orthogonal
    audited_gap: float | None  # max_loss / abs(audited_value); None without a bound, or if infinite
    audited_support: Indices
    audited_features: list[str]
    max_loss: float | None  # upper_bound - audited_value, and at least 0; None without a bound
    gain: float  # value - audited_value
    swap_out: list[str]
    swap_in: list[str]
    comparison: Comparison
    orthogonal: bool
    inner_products: Floats | None  # of the judged components, at unit length; None for a list of features
    audit_notes: list[str]
    audited_optimal: bool  # allowed, and proved to be within the gap that was asked for


@dataclass(frozen=True, eq=False, kw_only=True)
class Surveyed(Solved):
    """A solve, and the features of the supports within a margin of the optimum. Any other is in none."""

    within: float
    tolerance: float  # by which one of `supports` may miss the margin, since rounding cannot tell a tie
    always: Indices
    sometimes: Indices
    undecided: Indices
    tentative: Indices  # those of `undecided` that are `sometimes` if the best solution is the optimum
    always_features: list[str]
    sometimes_features: list[str]
    undecided_features: list[str]
    supports: Indices = field(repr=False)  # as rows, best first
    support_values: Floats = field(repr=False)


@dataclass(frozen=True, eq=False)
class Curve:
    """A solve for each k, in increasing order of k."""

    results: Sequence[Solved]
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        """The JSON object, in plain Python types."""
        results = [result.to_dict() for result in self.results]
        return {"format_version": RESULT_FORMAT, "seconds": self.seconds, "results": results}


@dataclass(frozen=True, kw_only=True)
class _Scored:
    k: int
    r: int
    nonzeros: tuple[int, ...] | None
    score: float  # the mean log-likelihood of a held-out sample

    @property
    def size(self) -> int:
        """What a tuning varies beside r: k, or the count of each component."""
        return self.nonzeros[0] if self.nonzeros else self.k


@dataclass(frozen=True, kw_only=True)
class Trial(_Scored):
    """One pair of a tuning's grid. One held-out sample has no standard error."""

    score_error: float | None
    difference_error: float | None  # of the difference from the highest score, on the same samples

    def is_at(self, choice: Choice) -> bool:
        return (self.size, self.r) == (choice.size, choice.r)


@dataclass(frozen=True, kw_only=True)
class Choice(_Scored):
    """The pair that a tuning chose, and its features."""

    features: list[str]
    support: list[int]


def stability_key(name: str, index: int) -> str:
    """For a feature whose name is also another's."""
    return f"{name} (index:{index})"


@dataclass(frozen=True, eq=False, kw_only=True)
class Tuned:
    """The fields of a tuning."""

    best: Choice
    results: list[Trial] = field(repr=False)
    stability: dict[str, float] = field(repr=False)
    structure: Structure
    edges: list[str]
    noise_score: float | None
    pca_score: float | None
    status: Status
    folds: int
    resamples: int
    samples: int
    notes: list[str]
    seed: int
    seconds: float
    input: Source
    include: list[str]
    exclude: list[str]

    @property
    def top(self) -> Trial:
        """The pair with the highest score."""
        return max(self.results, key=lambda trial: trial.score)

    @property
    def chosen_keys(self) -> list[str]:
        """The best pair's features, as `stability` names them."""
        named = zip(self.best.features, self.best.support, strict=True)
        return [name if name in self.stability else stability_key(name, index) for name, index in named]

    def to_dict(self) -> dict[str, Any]:
        """The JSON object, in plain Python types."""
        return {"format_version": RESULT_FORMAT} | plain(self)


Reportable = Solved | Curve | Tuned


def check_scores(kind: str) -> None:
    if kind != "data":
        raise InputError("A matrix has no samples, so there are no scores. Give the data instead.")


def component_names(r: int) -> list[str]:
    return [f"PC{j + 1}" for j in range(r)]


def heaviest(weights: Floats) -> Indices:
    """The positions by falling weight. Those that differ only by rounding stay in order."""
    return np.argsort(-weights.round(9), kind="stable")


def correlations(covariances: Floats, empty: float = 0.0) -> Floats:
    """Made in place. What has at most `empty` of the largest variance is correlated with nothing else."""
    variances = covariances.diagonal()
    root = np.sqrt(np.where(variances > max(empty * variances.max(), 0), variances, np.inf))
    covariances /= root
    covariances /= root[:, None]
    np.fill_diagonal(covariances, 1)
    return covariances


def plain(item: Any) -> Any:
    """`item` in the types of strict JSON, with None for a number that is not finite."""
    if isinstance(item, np.ndarray | np.generic):
        item = item.tolist()
    if is_dataclass(item) and not isinstance(item, type):
        item = asdict(item)
    if isinstance(item, dict):
        return {key: plain(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [plain(value) for value in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
