"""The trusted core: one inequality, the proof tree built from it, and its replay (docs/certificate.md)."""

from certpca.certificate.archive import FORMAT, Writer, reading_of, writing
from certpca.certificate.gaps import population_guarantee, relative_gap
from certpca.certificate.multipliers import Explicit, Implicit, Multipliers, Rejected
from certpca.certificate.proof import Evaluation, Node, Proof
from certpca.certificate.replay import Verdict, verify
from certpca.certificate.value import proven_value

__all__ = [
    "FORMAT",
    "Evaluation",
    "Explicit",
    "Implicit",
    "Multipliers",
    "Node",
    "Proof",
    "Rejected",
    "Verdict",
    "Writer",
    "population_guarantee",
    "proven_value",
    "reading_of",
    "relative_gap",
    "verify",
    "writing",
]
