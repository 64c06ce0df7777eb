"""Checking a certificate: every number is recomputed from the input and the steps."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from certpca.arrays import Floats, Indices
from certpca.core.gaps import most_lost, relative_gap
from certpca.core.instance import Instance, check_instance
from certpca.core.margin import Lists, Survey, check_witnesses, cutoff_of, level_of, tolerance_of
from certpca.core.nested import steps_of
from certpca.core.problem import Problem
from certpca.core.proof import Proof
from certpca.core.rounding import CHECKING, SOLVING
from certpca.core.separate.problem import Counts, Separate, counts_of, nonzeros_of
from certpca.core.steps import Judge, Link
from certpca.core.stored import (
    MALFORMED,
    MARGIN_FILE,
    Certificate,
    check_readable,
    integers,
    number,
    read_claim,
    read_steps,
    reason_of,
    rows,
)
from certpca.core.value import proven_value, span_value
from certpca.errors import Rejected
from certpca.process import one_blas_thread

_ANOTHER_MACHINE = SOLVING + 2  # the most allowances that an honest claim lies below a value computed here
_OPTIONAL = "nonzeros", "within", "tolerance", "always", "sometimes", "undecided"  # keys of a verdict


@dataclass(frozen=True)
class Verdict:
    """If `valid`, value <= optimum <= upper_bound for the problem stated here. If not, `reason` says why."""

    valid: bool
    value: float | None = None
    upper_bound: float | None = None
    gap: float | None = None
    reason: str | None = None
    k: int | None = None
    r: int | None = None
    include: tuple[int, ...] = ()
    exclude: tuple[int, ...] = ()
    standardize: bool | None = None
    support: tuple[int, ...] = ()
    audited_support: tuple[int, ...] = ()
    audited_value: float | None = None
    audited_gap: float | None = None
    max_loss: float | None = None
    nonzeros: tuple[int, ...] | None = None  # each component's count; k is then the size of `support`
    within: float | None = None  # the margin of `alternatives`, and what is proved of the supports within it
    tolerance: float | None = None
    always: tuple[int, ...] | None = None
    sometimes: tuple[int, ...] | None = None
    undecided: tuple[int, ...] | None = None

    def __bool__(self) -> bool:
        return self.valid

    def to_dict(self) -> dict[str, Any]:
        items = {key: item for key, item in asdict(self).items() if key not in _OPTIONAL or item is not None}
        return {key: list(item) if isinstance(item, tuple) else item for key, item in items.items()}


def verify(
    instance: Instance,
    certificate: Certificate,
    k: int | None = None,
    r: int | None = None,
    *,
    nonzeros: Counts | None = None,
) -> Verdict:
    """Check a certificate against the instance, and any of k, r and nonzeros. No solver is involved."""
    check_instance(instance)
    check_readable(certificate)
    expected = expecting(k, r, nonzeros)
    try:
        with one_blas_thread():
            claim = read_claim(certificate)
            problem = claimed_problem(instance, claim, **expected)
            return _verdict(problem, claim, certificate)
    except MALFORMED as error:
        return Verdict(False, reason=reason_of(error))


def claimed_problem(instance: Instance, claim: dict[str, Any], **expected: Any) -> Problem:
    """The claim's problem. Raises `Rejected`, naming what differs from the instance or from `expected`."""
    given, matrix = claim["input"], instance.matrix
    if (given["kind"], tuple(given["shape"])) != (matrix.kind, matrix.shape):
        theirs = "{}, {} x {}".format(given["kind"], *given["shape"])
        ours = "{}, {} x {}".format(matrix.kind, *matrix.shape)
        raise Rejected(f"The certificate is for another input: {theirs[:60]}, and this is {ours}.")
    if given["sha256"] != matrix.digest(claim["format_version"]):
        raise Rejected("The certificate is for another input: it has this shape, but its hash differs.")
    if given["standardize"] is not matrix.standardized:
        raise Rejected(
            f"The certificate was made {'without' if matrix.standardized else 'with'} standardizing."
        )
    include, exclude = (tuple(sorted(set(integers(claim[key]).tolist()))) for key in ("include", "exclude"))
    problem = Problem(instance, claim["k"], claim["r"], include, exclude)
    if "nonzeros" in claim:
        problem = Separate(
            instance, 0, 0, include, exclude, nonzeros=tuple(integers(claim["nonzeros"]).tolist())
        )
        if (claim["k"], claim["r"]) != (len(claim["support"]), problem.r):
            raise Rejected("Its k and r are not the size of its support and the number of its counts.")
    own = stated(problem)
    for key, other in ("k", "nonzeros"), ("nonzeros", "k"):
        if expected.get(key) is not None and own[key] is None:
            raise Rejected(
                f"The certificate is for another problem: {other} = {_short(own[other])}, and no {key}."
            )
    differences = [
        f"{key} = {_short(own[key])}, not {_short(wanted)}"
        for key, wanted in expected.items()
        if wanted is not None and own[key] != wanted
    ]
    if differences:
        raise Rejected(f"The certificate is for another problem: {'; '.join(differences)}.")
    return problem


def stated(problem: Problem) -> dict[str, Any]:
    """What sets the problem apart from the others on its instance. It has either k or nonzeros."""
    nonzeros = nonzeros_of(problem)
    sizes = {"k": None if nonzeros else problem.k, "nonzeros": nonzeros, "r": problem.r}
    return sizes | {"include": problem.include, "exclude": problem.exclude}


def expecting(k: int | None, r: int | None, nonzeros: Counts | None) -> dict[str, Any]:
    """The keywords of `claimed_problem` for what a caller of `verify` has asked."""
    return {"k": k, "r": r, "nonzeros": None if nonzeros is None else counts_of(nonzeros, r)}


def _short(item: Any) -> str:
    return f"{list(item[:10])}{' and more' * (len(item) > 10)}" if isinstance(item, tuple) else str(item)


def replay(proof: Proof, certificate: Certificate, version: int) -> Iterator[Link]:
    """Apply the stored steps to a new proof, and give each one's link."""
    return proof.replay(read_steps(certificate, version, steps_of(proof.judge.problem)))


def accepted(problem: Problem, claim: dict[str, Any], value: float, upper_bound: float) -> Verdict:
    """The verdict on a claim whose value and bound a checker has proved."""
    return Verdict(
        True,
        value,
        upper_bound,
        relative_gap(value, upper_bound),
        k=len(claim["support"]),
        nonzeros=nonzeros_of(problem),
        r=problem.r,
        include=problem.include,
        exclude=problem.exclude,
        standardize=problem.instance.matrix.standardized,
        support=tuple(claim["support"]),
    )


def with_lists(verdict: Verdict, lists: Lists, tolerance: float) -> Verdict:
    """The verdict, once a checker has proved the lists too."""
    proved = {key: tuple(getattr(lists, key).tolist()) for key in ("always", "sometimes", "undecided")}
    return replace(verdict, within=lists.within, tolerance=tolerance, **proved)  # type: ignore[arg-type]


def _verdict(problem: Problem, claim: dict[str, Any], certificate: Certificate) -> Verdict:
    value = _own_value(claim, partial(proven_value, problem))
    upper_bound, proof = number(claim["upper_bound"]), Proof(Judge.of(problem, CHECKING))
    for _ in replay(proof, certificate, claim["format_version"]):
        pass
    if not proof.upper_bound <= upper_bound:
        raise Rejected(
            f"It claims the bound {upper_bound!r}, but its steps prove only {proof.upper_bound!r}."
        )
    verdict = accepted(problem, claim, value, upper_bound)
    if "alternatives" in claim:
        lists = Lists.read(claim["alternatives"], problem)
        tolerance = tolerance_of(problem, value, upper_bound)
        check_witnesses(problem, lists, level_of(upper_bound, lists.within, tolerance), CHECKING)
        survey = Survey()
        proof = Proof(Judge.of(problem, CHECKING), survey.note)
        for _ in proof.replay(read_steps(certificate, claim["format_version"], name=MARGIN_FILE)):
            pass
        survey.check(problem, lists, proof.open.values(), cutoff_of(value, lists.within))
        verdict = with_lists(verdict, lists, tolerance)
    if (audited := claim.get("audited")) is None:
        return verdict
    theirs = _own_value(audited, partial(span_value, problem.instance))
    return replace(
        verdict,
        audited_support=tuple(audited["support"]),
        audited_value=theirs,
        audited_gap=relative_gap(theirs, max(theirs, upper_bound)),
        max_loss=most_lost(theirs, upper_bound),
    )


def _own_value(solution: dict[str, Any], value_of: Callable[[Indices, Floats, float], float]) -> float:
    """The value of a stored solution. Its claim stands only where recomputing gives the same, to rounding."""
    claimed, support, V = number(solution["value"]), integers(solution["support"]), rows(solution["loadings"])
    if not claimed <= (reached := value_of(support, V, CHECKING)):
        raise Rejected(f"It claims the value {claimed!r}, but its loadings prove only {reached!r}.")
    return claimed if claimed >= value_of(support, V, _ANOTHER_MACHINE) else reached
