"""Checking a certificate: every number is recomputed from the input and the multipliers."""

import math
import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from certpca.certificate.archive import MALFORMED, Certificate, integers, read_claim, read_steps
from certpca.certificate.gaps import relative_gap
from certpca.certificate.multipliers import Rejected
from certpca.certificate.proof import Proof
from certpca.certificate.value import proven_value
from certpca.errors import InputError
from certpca.instance import Instance, Problem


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

    def __bool__(self) -> bool:
        return self.valid

    def to_dict(self) -> dict[str, Any]:
        return {key: list(item) if isinstance(item, tuple) else item for key, item in asdict(self).items()}


def verify(instance: Instance, certificate: Certificate) -> Verdict:
    """Check a certificate, given as a path or as bytes, against the instance. No solver is involved."""
    Problem.of(instance, 1)
    if not isinstance(certificate, str | os.PathLike | bytes):
        raise InputError("A certificate is a path or bytes. Solve with certificate=PATH or True to get one.")
    if not isinstance(certificate, bytes) and not (
        os.path.isfile(certificate) and os.access(certificate, os.R_OK)
    ):
        raise InputError(f"Cannot read {certificate}: a certificate is one readable file.")
    try:
        with threadpool_limits(1):  # the long passes bring their own threads
            return _replay(instance, certificate)
    except Rejected as error:
        return Verdict(False, reason=str(error))
    except MALFORMED as error:
        return Verdict(
            False, reason=f"The certificate is damaged ({type(error).__name__}: {str(error)[:200]})."
        )


def _replay(instance: Instance, certificate: Certificate) -> Verdict:
    claim = read_claim(certificate)
    problem = _problem(instance, claim)
    value, upper_bound = float(claim["value"]), float(claim["upper_bound"])
    if not (math.isfinite(value) and math.isfinite(upper_bound)):
        raise Rejected("The claimed value or bound is not finite.")
    support = integers(claim["support"])
    reached = proven_value(problem, support, np.array(claim["loadings"], dtype=np.float64), margin=1)
    if not value <= reached:
        raise Rejected(f"It claims the value {value!r}, but its loadings prove only {reached!r}.")

    proof = Proof(problem, margin=1)
    for step, multipliers in read_steps(certificate):
        if (node := proof.open.get(integers([step["node"]])[0])) is None:
            raise Rejected(f"A step refers to node {step['node']}, which is not open.")
        if multipliers is not None:
            proof.apply(
                node, proof.evaluate(node, multipliers), integers(step["drop"]), integers(step["keep"])
            )
        elif step["step"] == "branch":
            proof.branch(node, integers([step["feature"]])[0], integers(step["twins"]))
        elif step["step"] == "close":
            proof.close(node)
        else:
            raise Rejected("A step is of an unknown kind.")
    if not proof.upper_bound <= upper_bound:
        raise Rejected(
            f"It claims the bound {upper_bound!r}, but its steps prove only {proof.upper_bound!r}."
        )
    return Verdict(
        True,
        value,
        upper_bound,
        relative_gap(value, upper_bound),
        k=problem.k,
        r=problem.r,
        include=problem.include,
        exclude=problem.exclude,
        standardize=bool(instance.source.standardize),
        support=tuple(support.tolist()),
    )


def _problem(instance: Instance, claim: dict[str, Any]) -> Problem:
    read, source = claim["input"], instance.source
    if (read["kind"], tuple(read["shape"]), read["sha256"]) != (source.kind, source.shape, instance.digest):
        raise Rejected("The certificate is for another input: its kind, shape or hash differs.")
    if read["standardize"] is not bool(source.standardize):
        raise Rejected(
            f"The certificate was made {'without' if source.standardize else 'with'} standardizing."
        )
    return Problem.of(
        instance, claim["k"], claim["r"], integers(claim["include"]), integers(claim["exclude"])
    )
