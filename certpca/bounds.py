"""The bounding method that a solve asks for by name, checked before any work is done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from certpca.approach import Approach
from certpca.atomic import PathLike
from certpca.budget import Budget
from certpca.core.separate.problem import Separate
from certpca.errors import InputError, SolverError
from certpca.findings import Bound
from certpca.ledger import Ledger

Method = Callable[[Ledger, Budget, float | None], Bound]  # the number is about the value of ordinary PCA


@dataclass(frozen=True)
class Request:
    """The keywords of `solve` that say how to bound."""

    bound: Any
    builder: str | None
    solver: Any
    options: Mapping[str, Any] | None
    solver_options: Mapping[str, Any] | None
    solver_log: PathLike | None
    export: PathLike | None


def bounding_method(approach: Approach, asked: Request, certified: bool) -> tuple[str, Method]:
    """Its name, and the method with all that it needs loaded, so that no solve's clock pays for that."""
    if (name := asked.bound) not in ("search", "none"):
        return _relaxation(approach, asked, certified)
    if any(given for key, given in vars(asked).items() if key != "bound"):
        raise InputError(
            f"The bound {name!r} uses no builder, solver, model option or export. "
            "Name a relaxation with --bound, such as socip-impl."
        )
    if name == "search":
        approach.load()
        return name, lambda ledger, budget, pca: approach.search(ledger, pca, certified).advance(budget)
    if certified:
        raise InputError("With the bound 'none' there is nothing to certify.")
    return name, lambda ledger, budget, pca: Bound(None, "none", budget.expired)


def _relaxation(approach: Approach, asked: Request, certified: bool) -> tuple[str, Method]:
    from certpca import relaxations

    if not relaxations.is_known(asked.bound):
        known = ", ".join(("search", "none", *relaxations.BOUNDS))
        raise InputError(f"There is no bound named {asked.bound!r}. Use one of: {known}, or module:Class.")
    choice = relaxations.choose(asked.bound, asked.builder, asked.solver, asked.options, asked.solver_options)
    name, log = choice.name, asked.solver_log
    if isinstance(problem := approach.problem, Separate):
        raise InputError(
            f"The bound {name!r} has no form with a support for each component. "
            "Use search or none, or give --k."
        )
    if certified and not choice.formulation.verified:
        verified = ", ".join(filter(relaxations.is_verified, relaxations.BOUNDS))
        raise InputError(
            f"The bound {name!r} rests on a solver's tolerance, so it has no certificate. "
            f"These have one: search, {verified}."
        )
    relaxations.check(problem, choice, asked.export, log)
    if choice.options.get("screen"):
        from certpca.screened import screened_bound

        approach.load()
        return name, lambda ledger, budget, pca: screened_bound(ledger, budget, choice, log)

    def method(ledger: Ledger, budget: Budget, pca: float | None) -> Bound:
        found = relaxations.compute(ledger, budget, choice, asked.export, log, partial(ledger.report, budget))
        if certified and found.proof != "verified":
            raise SolverError(f"The core has not proved the bound of {name}, so it has no certificate.")
        return found

    return name, method
