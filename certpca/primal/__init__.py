"""Methods that find a good support. None of them proves anything."""

from certpca.primal.default import portfolio
from certpca.primal.local import block_spiked, local_search
from certpca.primal.named import METHODS, Primal, check_method, chosen_method, run_method
from certpca.primal.planted import recovery
from certpca.primal.polish import improve, resize
from certpca.primal.solution import Solution, fit
from certpca.primal.spectral import covariance_thresholding, spectral_projection
from certpca.primal.thresholding import (
    column_thresholding,
    column_thresholding_normalized,
    diagonal_thresholding,
    tpm,
)

__all__ = [
    "METHODS",
    "Primal",
    "Solution",
    "block_spiked",
    "check_method",
    "chosen_method",
    "column_thresholding",
    "column_thresholding_normalized",
    "covariance_thresholding",
    "diagonal_thresholding",
    "fit",
    "improve",
    "local_search",
    "portfolio",
    "recovery",
    "resize",
    "run_method",
    "spectral_projection",
    "tpm",
]
