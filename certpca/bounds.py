"""The bounding method that a solve asks for by name, checked before any work is done."""

from collections.abc import Callable, Mapping
from typing import Any

from certpca.approach import Approach
from certpca.atomic import PathLike, check_writable
from certpca.budget import Budget
from certpca.core.separate.problem import Separate
from certpca.errors import InputError
from certpca.findings import Bound
from certpca.ledger import Ledger

Method = Callable[[Ledger, Budget, float | None], Bound]  # the number is about the value of ordinary PCA


def bounding_method(
    approach: Approach,
    name: str,
    builder: str | None,
    solver: str | None,
    options: Mapping[str, Any] | None,
    export: PathLike | None,
    certified: bool,
) -> Method:
    """The method, with all that it needs loaded, so that no solve's clock pays for that."""
    if name in ("search", "none"):
        if builder or solver or options or export:
            raise InputError(
                f"The bound {name!r} uses no builder, solver, model option or export. "
                "Name a relaxation with --bound, such as socip-impl."
            )
        if name == "search":
            approach.load()
            return lambda ledger, budget, pca: approach.search(ledger, pca, certified).advance(budget)
        if certified:
            raise InputError("With the bound 'none' there is nothing to certify.")
        return lambda ledger, budget, pca: Bound(None, "none", budget.expired)

    from certpca import relaxations

    if name not in relaxations.BOUNDS:
        known = ", ".join(("search", "none", *relaxations.BOUNDS))
        raise InputError(f"There is no bound named {name!r}. Use one of: {known}.")
    if isinstance(problem := approach.problem, Separate):
        raise InputError(
            f"The bound {name!r} has no form with a support for each component. "
            "Use search or none, or give --k."
        )
    choice = relaxations.choose(name, builder, solver, options)
    if certified and not relaxations.is_verified(name):
        verified = ", ".join(filter(relaxations.is_verified, relaxations.BOUNDS))
        raise InputError(
            f"The bound {name!r} rests on a solver's tolerance, so it has no certificate. "
            f"These have one: search, {verified}."
        )
    relaxations.check(problem, choice, export)
    if export is not None:
        check_writable(export)
    return lambda ledger, budget, pca: relaxations.compute(ledger, budget, choice, export)
