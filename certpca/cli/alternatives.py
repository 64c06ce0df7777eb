"""`certpca alternatives`."""

from typing import Any

import click

from certpca.alternatives.job import WITHIN, check_question
from certpca.cli import options as shared
from certpca.cli.help import Command
from certpca.cli.job import Job


@click.command(cls=Command, short_help="Prove which features all near-best choices have.")
@click.argument("file")
@click.option("-k", "--k", type=int, help="How many features to choose.")
@click.option("--nonzeros", hidden=True)  # to say why it is refused
@shared.components
@click.option(
    "--within", type=shared.fraction, default=WITHIN, help="The margin below the optimum, such as 0.02 or 2%."
)
@shared.rotate
@shared.reading
@shared.limits
@shared.certificate("OUT", "Write the proof of the bound and of the lists, for `certpca verify`.")
@shared.outputs
@shared.scores
def alternatives(k: int | None, r: int, within: float, nonzeros: str | None, **flags: Any) -> None:
    """Solve FILE, and prove which features are in every choice of k that comes within a margin of the best
    possible, which are in some, and that all others are in none.

    What is not settled at the time limit, or at Ctrl-C, is listed as undecided.

    \b
    Example:
      certpca alternatives genes.csv --k 10 --r 2 --within 0.01 --report genes.html
    """
    from certpca.alternatives import alternatives

    check_question(k, within, nonzeros)
    asked = {"within": within, "rotate": flags.pop("rotate")}
    job = Job.of(**flags)
    with job.solving() as line:
        instance = job.load()
        line.begin()
        result = alternatives(instance, k, r, **asked, **job.keywords(instance), progress=line.update)
    job.deliver(result)
