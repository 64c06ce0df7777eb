"""`certpca tune`."""

from itertools import chain
from typing import Any

import click

from certpca.cli import counts
from certpca.cli import options as shared
from certpca.cli.help import Command
from certpca.cli.job import Job
from certpca.options import Limits
from certpca.report.live import progress_bar
from certpca.tune import FOLDS, MOST_JOBS, RESAMPLES


@click.command(cls=Command, short_help="Choose k and r by how well they predict held-out samples.")
@click.argument("file")
@counts.ranges("--k", "The feature counts: 2:40 (both ends included), 4:40:4 or 5,10,20.")
@counts.ranges("--nonzeros", "In place of --k: the counts for each component's own.")
@counts.ranges("--r", "The numbers of components, likewise.", default="1")
@click.option("--folds", default=FOLDS, help="Into how many parts the samples are split.")
@click.option("--resamples", default=RESAMPLES, help="How many random halves test the chosen features.")
@click.option(
    "--max-samples", type=int, help="Use a random subset of this size.  [default: what bounded memory holds]"
)
@click.option(
    "--jobs",
    "--threads",
    type=int,
    help=f"How many processes to use.  [default: one a core, up to {MOST_JOBS}]",
)
@shared.reading
@shared.limits_without("gap", "threads")
@shared.outputs
def tune(k: list[range] | None, nonzeros: list[range] | None, r: list[range], **flags: Any) -> None:
    """Choose k and r for the samples in FILE by cross-validated likelihood, and tell how often resamples
    choose each feature. --output saves a .csv as the table of scores.

    \b
    Example:
      certpca tune genes.csv --k 4:40:4 --r 1:4 --report tune.html
      certpca tune genes.csv --nonzeros 2:20:2 --r 1:3
    """
    from certpca.core.separate.problem import check_sizes
    from certpca.tune import tune

    check_sizes(k, nonzeros)
    settings = {name: flags.pop(name) for name in ("folds", "resamples", "max_samples", "jobs")}
    for name, ranges in ("k", k), ("nonzeros", nonzeros), ("r", r):
        settings[name] = ranges and chain(*ranges)
    job = Job.of(**flags, gap=Limits.gap, threads=None, certificate=None)
    with job.solving():
        instance = job.load()
    keywords = job.keywords(instance)
    settings |= {name: keywords[name] for name in ("time_limit", "seed", "include", "exclude")}
    with progress_bar("fits") as progress:
        result = tune(instance, **settings, progress=progress)
    job.deliver(result)
