"""`certpca path`."""

import re
from typing import Any

import click

from certpca.cli import options as shared
from certpca.cli import primal
from certpca.cli.job import Job

_RANGE = re.compile(r"(\d{1,9})(?::(\d{1,9})(?::([1-9]\d{0,8}))?)?")


def _ranges(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[range] | None:
    if text is None:
        return None
    ranges = []
    for item in text.split(","):
        match = _RANGE.fullmatch(item.strip())
        if not match:
            raise click.BadParameter(f"{text!r} is not of the form 2:40, 2:40:2 or 5,10,20.")
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if last < first:
            raise click.BadParameter(f"{item!r} is empty: put the smaller number first.")
        ranges.append(range(first, last + 1, step))
    return ranges


@click.command(short_help="Solve for a range of k, to help choose one.")
@click.argument("file")
@click.option(
    "--k",
    "ranges",
    metavar="RANGE",
    callback=_ranges,
    help="The feature counts: 2:40 (both ends included), 2:40:2 or 5,10,20.",
)
@click.option(
    "--nonzeros",
    metavar="RANGE",
    callback=_ranges,
    help="In place of --k: the counts for each component's own.",
)
@click.option("--r", type=int, default=1, help="How many components.")
@shared.rotate
@shared.reading
@shared.limits
@shared.certificate("FOLDER", "Write a proof for each k into this folder.")
@shared.outputs
@primal.options
def path(ranges: list[range] | None, nonzeros: list[range] | None, r: int, **flags: Any) -> None:
    """Find the value and the bound on FILE for each k. One time limit covers them all.

    \b
    Example:
      certpca path genes.csv --k 2:40 --r 2 --report path.html
      certpca path genes.csv --nonzeros 2:20 --r 3
    """
    from certpca.core.separate.problem import check_sizes, problem_of
    from certpca.path import path

    check_sizes(ranges, nonzeros)
    name, ranges = ("k", ranges) if ranges else ("nonzeros", nonzeros or [])
    method = {key: flags.pop(key) for key in ("primal", "primal_options", "rotate")}
    job = Job.of(**flags)
    with job.solving(primal.is_outside(method)) as line:
        instance = job.load()
        keywords = job.keywords(instance)
        # The largest k is checked first, so that a mistyped range is never spelled out.
        largest = max(ks[-1] for ks in ranges)
        k, count = (None, largest) if nonzeros else (largest, None)
        problem_of(instance, k, r, count, keywords["include"], keywords["exclude"])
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
