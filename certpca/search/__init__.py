"""The default bound: screen, tighten, branch (docs/method.md). It proposes steps and proves nothing."""

from certpca.instance import Problem
from certpca.search.case import is_flat
from certpca.search.kernels import descent, pairs, row_sums
from certpca.search.settings import Settings
from certpca.search.tree import Search

__all__ = ["Search", "load_kernels"]


def load_kernels(problem: Problem) -> None:
    """Those that only large or flat problems need. The others load with this package."""
    size, flat = len(problem.allowed), is_flat(problem, Settings.flatness)
    kernels = [descent.descend] if size > Settings.screening.enough else []
    kernels += [row_sums.measure] if flat and problem.r == 1 else []
    if flat and size > Settings.screening.direct:
        kernels += pairs.scan, pairs.count_ends, pairs.mirror, pairs.tally, pairs.step
    for kernel in kernels:
        kernel.load()
