"""`certpca path`."""

from typing import Any

import click

from certpca.cli import counts, primal
from certpca.cli import options as shared
from certpca.cli.help import Command
from certpca.cli.job import Job


@click.command(cls=Command, short_help="Prove how much variance each of a range of k can explain.")
@click.argument("file")
@counts.ranges("--k", "The feature counts: 2:40 (both ends included), 2:40:2 or 5,10,20.")
@counts.ranges("--nonzeros", "In place of --k: the counts for each component's own.")
@click.option("-r", "--r", type=int, default=1, help="How many components.")
@shared.rotate
@shared.reading
@shared.limits
@shared.certificate("FOLDER", "Write a proof for each k into this folder.")
@shared.outputs
@primal.options
def path(k: list[range] | None, nonzeros: list[range] | None, r: int, **flags: Any) -> None:
    """Find the value and the bound on FILE for each k. One time limit covers them all.

    \b
    Example:
      certpca path genes.csv --k 2:40 --r 2 --report path.html
      certpca path genes.csv --nonzeros 2:20 --r 3
    """
    from certpca.core.separate.problem import check_sizes, problem_of
    from certpca.path import path

    check_sizes(k, nonzeros)
    name, ranges = ("k", k) if k else ("nonzeros", nonzeros or [])
    method = {key: flags.pop(key) for key in ("primal", "primal_options", "rotate")}
    job = Job.of(**flags)
    with job.solving(primal.is_outside(method)) as line:
        instance = job.load()
        keywords = job.keywords(instance)
        # The largest k is checked first, so that a mistyped range is never spelled out.
        largest = max(ks[-1] for ks in ranges)
        shared_k, count = (None, largest) if nonzeros else (largest, None)
        problem_of(instance, shared_k, r, count, keywords["include"], keywords["exclude"])
        sizes, line.varied = sorted(set().union(*ranges)), name
        line.begin()
        result = path(
            instance,
            None if nonzeros else sizes,
            r,
            nonzeros=sizes if nonzeros else None,
            **keywords,
            **method,
            progress=line.at,
        )
    job.deliver(result)
