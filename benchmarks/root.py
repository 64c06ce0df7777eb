"""The search's own solution of the projector relaxation, to set beside a conic solver's."""

from certpca.budget import Budget
from certpca.core.rounding import SOLVING
from certpca.core.steps import Judge
from certpca.primal import portfolio
from certpca.primal.incumbent import Incumbent
from certpca.search.case import Case
from certpca.search.settings import Settings
from certpca.search.splitting import Splitting, Start


def root_case(problem):
    judge, best = Judge.of(problem, SOLVING), Incumbent.of(problem, 1e-4, portfolio(problem, Budget()))
    return Case(judge, judge.root, best, Settings())


def root_bound(problem, batches=300):
    """The proven bound with no feature fixed and no branch."""
    case = root_case(problem)
    splitting, bound = Splitting(case, case.node, Start.cold(case, case.node)), case.node.bound
    for _ in range(batches):
        if splitting.advance(0.0).bound < bound:
            bound = min(bound, splitting.step(0.0).evaluate(case.judge, case.node).bound)
    return bound
