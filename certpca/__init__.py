"""Sparse PCA that proves how far from the best its answer can be."""

from typing import TYPE_CHECKING, Any

from certpca.alternatives import alternatives
from certpca.annotate import annotate
from certpca.audit import audit
from certpca.core.gaps import population_guarantee
from certpca.core.replay import Verdict
from certpca.errors import InputError, PluginError, SolverError, Unsaved
from certpca.findings import Progress
from certpca.io import Instance, load, load_result, save, save_scores
from certpca.io.verifying import verify
from certpca.path import path
from certpca.report import write_report
from certpca.result import AlternativesResult, AuditResult, PathResult, Result, TuneResult
from certpca.solve import solve
from certpca.tune import tune
from certpca.version import __version__

if TYPE_CHECKING:
    from certpca.estimator import CertifiedSparsePCA

__all__ = [
    "AlternativesResult",
    "AuditResult",
    "CertifiedSparsePCA",
    "InputError",
    "Instance",
    "PathResult",
    "PluginError",
    "Progress",
    "Result",
    "SolverError",
    "TuneResult",
    "Unsaved",
    "Verdict",
    "__version__",
    "alternatives",
    "annotate",
    "audit",
    "load",
    "load_result",
    "path",
    "population_guarantee",
    "save",
    "save_scores",
    "solve",
    "tune",
    "verify",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name == "CertifiedSparsePCA":  # on first use, since it imports scikit-learn
        from certpca.estimator import CertifiedSparsePCA

        return CertifiedSparsePCA
    raise AttributeError(f"module 'certpca' has no attribute {name!r}")
