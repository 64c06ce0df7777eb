"""`certpca solve`."""

from typing import Any

import click

from certpca.cli import counts, primal
from certpca.cli import options as shared
from certpca.cli.help import Command
from certpca.cli.job import Job
from certpca.relaxations import BOUNDS
from certpca.relaxations.solvers.catalog import SOLVER_PACKAGES
from certpca.rotation import check_rotation


@click.command(cls=Command, short_help="Choose k features, and prove how near the best they are.")
@click.argument("file")
@click.option("-k", "--k", type=int, help="How many features to choose, for all components to share.")
@counts.nonzeros
@counts.components
@shared.rotate
@shared.reading
@shared.limits
@shared.certificate("OUT", "Write the proof, for `certpca verify`.")
@click.option("--resume", metavar="OLD", help="Go on from this certificate, which --certificate may replace.")
@shared.outputs
@shared.scores
@primal.options
@click.option(
    "--bound", default="search", metavar="NAME", help=f"search, none, {', '.join(BOUNDS)}, or MODULE:CLASS."
)
@click.option("--builder", metavar="pyomo|cvxpy", help="What builds the relaxation.")
@click.option(
    "--solver", metavar="NAME", help="What solves it: any that Pyomo or CVXPY reaches, or MODULE:CLASS."
)
@shared.settings("--option", "options", "A setting of the bound. Repeatable.")
@shared.settings("--solver-option", "solver_options", "A setting of the solver, by its own name. Repeatable.")
@click.option("--solver-log", metavar="OUT", help="Write the solver's log.")
@click.option("--export", metavar="OUT", help="Write the relaxation as a model file.")
def solve(k: int | None, r: int | None, **flags: Any) -> None:
    """Choose the k features of FILE on which r components explain the most variance, and prove how far from
    the best that choice can be. With --nonzeros, each component has its own features, and each feature of
    --include goes to at least one of them.

    FILE holds data, with samples in rows, or a symmetric matrix. Ctrl-C prints and saves the result so far.

    \b
    Example:
      certpca solve genes.csv --k 10 --r 2 --certificate genes.cert --report genes.html
      certpca solve genes.csv --k 10 --r 2 --certificate genes.cert --resume genes.cert
      certpca solve genes.csv --k 20 --r 2 --rotate varimax --labels tissue --scores scores.csv
      certpca solve genes.csv --nonzeros 10,10,5
    """
    from certpca.core.separate.problem import check_sizes
    from certpca.solve import solve

    names: tuple[str, ...] = (
        "primal",
        "primal_options",
        "bound",
        "builder",
        "solver",
        "options",
        "solver_options",
        "solver_log",
        "export",
        "resume",
    )
    names += ("nonzeros", "rotate")
    method = {name: flags.pop(name) for name in names}
    check_sizes(k, method["nonzeros"])
    check_rotation(method["rotate"], method["nonzeros"] is not None)
    job = Job.of(**flags)
    with job.solving(primal.is_outside(method) or _is_outside(method)) as line:
        instance = job.load(export=method["export"], resume=method["resume"], log=method["solver_log"])
        line.begin()
        result = solve(instance, k, r, **job.keywords(instance), **method, progress=line.update)
    job.deliver(result)


def _is_outside(method: dict[str, Any]) -> bool:
    """Whether the bound or the solver may be the user's own."""
    return method["bound"] not in ("search", "none", *BOUNDS) or method["solver"] not in (
        None,
        *SOLVER_PACKAGES,
    )
