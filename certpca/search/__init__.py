"""The default bound: screen, tighten, branch (docs/method.md). It proposes steps and proves nothing."""

from certpca.search.tree import Search

__all__ = ["Search"]
