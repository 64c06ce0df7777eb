"""A search under other settings, and a budget that counts looks instead of seconds."""

import itertools
from dataclasses import dataclass, field, replace

from certpca.budget import Budget
from certpca.certificate import Stated, Writer, claim_of, spooling
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.search import Search
from certpca.search.settings import Settings


@dataclass(frozen=True)
class Countdown(Budget):
    """Ends after it has been looked at a given number of times."""

    looks: itertools.count = field(default_factory=itertools.count)

    @property
    def remaining(self):
        return max(0, self.seconds - next(self.looks))


def tuned(**stages):
    """The default settings, with these changes to each stage."""
    return Settings(**{name: replace(getattr(Settings, name), **changes) for name, changes in stages.items()})


# With every size scaled down, 14 features take the roads of 50,000.
def miniature(limit=5):
    return tuned(
        screening={
            "enough": 5,
            "direct": 5,
            "limit": limit,
            "width": 7,
            "per_k": 1,
            "tight_width": 7,
            "trial": 3,
        },
        floors={"small": 0, "whole": 0},
        tightening={"slow_size": 8},
        compacting={"explicit": 6},
        branching={"memory": 20_000},
    )


def searched(problem, solution, budget, settings=None, gap=1e-4, pca=None):
    """The ledger, the bound and the certificate of a search from this solution."""
    with spooling(None) as spool:
        writer = Writer(spool)
        ledger = Ledger(problem, Limits(gap), solution, writer.record)
        found = Search(ledger, pca, settings).advance(budget)
        best = Stated(ledger.best.solution.support, ledger.best.solution.loadings, ledger.best.value)
        return ledger, found, writer.write(None, claim_of(problem, best, found.upper_bound))
