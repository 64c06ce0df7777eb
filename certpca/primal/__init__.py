"""Methods that find a good support. None of them proves anything."""

from certpca.primal.default import portfolio
from certpca.primal.polish import improve, resize
from certpca.primal.solution import Solution, fit

__all__ = ["Solution", "fit", "improve", "portfolio", "resize"]
