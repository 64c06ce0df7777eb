"""Which features are in every support within a margin of the optimum, which in some, and which in none."""

from certpca.alternatives.job import alternatives

__all__ = ["alternatives"]
