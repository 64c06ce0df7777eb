"""The default bound: screen, tighten, branch (docs/method.md). It proposes multipliers and proves nothing."""

from certpca.result import Bound
from certpca.run import Run
from certpca.search.tighten import root_bound
from certpca.search.tree import Search

__all__ = ["Search", "root_bound", "search"]


def search(run: Run) -> Bound:
    """Lower the run's bound until it meets the gap or the budget ends."""
    tree = Search(run)
    tree.advance()
    return tree.bound
