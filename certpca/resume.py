"""Going on from a stored certificate."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from certpca.core.problem import Problem
from certpca.core.proof import Proof
from certpca.core.replay import claimed_problem, replay, stated
from certpca.core.separate.problem import Separate
from certpca.core.steps import Bounding
from certpca.core.stored import MALFORMED, Certificate, check_readable, integers, read_claim, reason_of, rows
from certpca.core.value import proven_value
from certpca.errors import InputError
from certpca.ledger import Ledger
from certpca.primal.solution import as_given, fit


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise InputError(f"Cannot resume. {reason_of(error)}") from error


class Earlier:
    """A certificate for this very problem, and its solution. Any other is an `InputError`."""

    def __init__(self, problem: Problem, certificate: Certificate) -> None:
        check_readable(certificate)
        with _refusing():
            claim = read_claim(certificate)
            claimed_problem(problem.instance, claim, **stated(problem))
            proven_value(problem, support := integers(claim["support"]), V := rows(claim["loadings"]))
        self._certificate, self._version = certificate, claim["format_version"]
        if isinstance(problem, Separate):
            self.solution = as_given(problem.instance, np.sort(support), V[np.argsort(support)])
        else:
            self.solution = fit(problem.instance, support, problem.r)

    def hand_to(self, ledger: Ledger, whole: bool = False) -> float:
        """Check the steps again, and apply them to a new ledger. Returns the bound that all of them prove.

        Unless `whole`, a step that gave up more than the ledger's gap allows fixes fewer features or is left
        out, and so are the steps that follow from it.
        """
        proof, best = Proof(ledger.judge), ledger.best
        with _refusing():
            for link in replay(proof, self._certificate, self._version):
                if not ledger.is_open(link.node):
                    continue
                excess = max((child.excess for child in link.children), default=0)
                if whole or (link.discarded <= best.cutoff and excess <= best.slack / 2):
                    ledger.apply(link)
                elif isinstance(link.step, Bounding):
                    ledger.apply(link.step.narrowing(ledger.judge, link.node, best.cutoff)[0])
        return proof.upper_bound
