"""`certpca audit`."""

from typing import Any

import click

from certpca.cli import counts
from certpca.cli import options as shared
from certpca.cli.help import Command
from certpca.cli.job import Job


@click.command(cls=Command, short_help="Prove how much another tool's solution could be losing.")
@click.argument("file")
@click.argument("solution")
@click.option("-k", "--k", type=int, help="Compare with components that share this many features.")
@counts.nonzeros
@click.option("-r", "--r", type=int, help="How many components.  [default: the rank of the loadings, or 1]")
@shared.rotate
@shared.reading
@shared.limits
@shared.certificate("OUT", "Write the proof of the bound and of the loss, for `certpca verify`.")
@shared.outputs
@shared.scores
def audit(
    solution: str, k: int | None, r: int | None, nonzeros: tuple[int, ...] | None, **flags: Any
) -> None:
    """Prove the most that SOLUTION can be losing on FILE, and say which features to swap.

    SOLUTION is a file of loadings, a list of feature names or indices, or a saved result. Components with
    different supports are compared with the best orthogonal ones of the same counts. Any other solution is
    compared with the best on as many shared features.

    \b
    Example:
      certpca audit genes.csv loadings.csv --report audit.html
    """
    from certpca.audit import audit

    asked = {"nonzeros": nonzeros, "rotate": flags.pop("rotate")}
    job = Job.of(**flags)
    with job.solving() as line:
        instance = job.load(solution=solution)
        line.begin()
        result = audit(instance, solution, k, r, **asked, **job.keywords(instance), progress=line.update)
    job.deliver(result)
