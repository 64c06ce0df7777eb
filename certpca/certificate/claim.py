"""What a certificate says of its input, its problem and its solution."""

from dataclasses import asdict
from typing import Any, NamedTuple

from certpca.arrays import Floats, Indices
from certpca.core.problem import Problem
from certpca.core.separate.problem import Separate
from certpca.core.stored import FORMAT, MALFORMED, Certificate, read_claim
from certpca.options import Reading


class Stated(NamedTuple):
    """A solution, and the value that is claimed for the span of its loadings."""

    support: Indices
    loadings: Floats
    value: float

    def as_json(self) -> dict[str, Any]:
        return {"support": self.support.tolist(), "loadings": self.loadings.tolist(), "value": self.value}


def claim_of(
    problem: Problem, best: Stated, upper_bound: float, audited: Stated | None = None
) -> dict[str, Any]:
    matrix = problem.instance.matrix
    return {
        "format": "certpca-certificate",
        "format_version": FORMAT,
        "input": {
            "kind": matrix.kind,
            "shape": matrix.shape,
            "sha256": matrix.digest(FORMAT),
            "standardize": matrix.standardized,
        },
        "reading": asdict(problem.instance.reading),
        "k": len(best.support),
        "r": problem.r,
        **({"nonzeros": problem.nonzeros} if isinstance(problem, Separate) else {}),
        "include": problem.include,
        "exclude": problem.exclude,
        **best.as_json(),
        "upper_bound": upper_bound,
        **({"audited": audited.as_json()} if audited else {}),
    }


def reading_of(certificate: Certificate) -> dict[str, Any]:
    """The keywords of `load` that the certificate was made with, or none if it cannot be read."""
    try:
        reading = Reading(**read_claim(certificate)["reading"])
    except MALFORMED:
        return {}
    # Lists are stored written out, so one that names a file is forged, and must not be opened.
    forged = any(item.startswith("@") for item in reading.listed("drop") + reading.listed("columns"))
    return {} if forged else asdict(reading)
