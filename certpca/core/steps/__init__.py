"""The kinds of proof step. A new one is a file here and its entry in `STEPS`."""

from certpca.core.steps.base import Bounding, Close, Judge, Link, Step
from certpca.core.steps.branch import Branch
from certpca.core.steps.enumeration import Enumeration
from certpca.core.steps.explicit import Explicit
from certpca.core.steps.implicit import Implicit
from certpca.core.steps.leader import Leader
from certpca.core.steps.spectral import Spectral

STEPS: dict[str, type[Step]] = {
    kind.name: kind for kind in (Close, Branch, Explicit, Implicit, Spectral, Leader, Enumeration)
}

__all__ = [
    "STEPS",
    "Bounding",
    "Branch",
    "Close",
    "Enumeration",
    "Explicit",
    "Implicit",
    "Judge",
    "Leader",
    "Link",
    "Spectral",
    "Step",
]
