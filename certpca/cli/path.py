"""`certpca path`."""

import re
from typing import Any

import click

from certpca.cli import options as shared
from certpca.cli.job import Job

_RANGE = re.compile(r"(\d{1,9})(?::(\d{1,9})(?::([1-9]\d{0,8}))?)?")


def _ranges(ctx: click.Context, parameter: click.Parameter, text: str) -> list[range]:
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
    required=True,
    metavar="RANGE",
    callback=_ranges,
    help="The feature counts: 2:40 (both ends included), 2:40:2 or 5,10,20.",
)
@shared.components
@shared.reading
@shared.limits
@shared.certificate("FOLDER", "Write a proof for each k into this folder.")
@shared.outputs
def path(ranges: list[range], r: int, **flags: Any) -> None:
    """Find the value and the bound on FILE for each k. One time limit covers them all.

    \b
    Example:
      certpca path genes.csv --k 2:40 --r 2 --report path.html
    """
    from certpca.instance import Problem
    from certpca.path import path

    job = Job.of(**flags)
    with job.solving() as line:
        instance = job.load()
        keywords = job.keywords(instance)
        # The largest k is checked first, so that a mistyped range is never spelled out.
        Problem.of(instance, max(ks[-1] for ks in ranges), r, keywords["include"], keywords["exclude"])
        line.begin()
        result = path(instance, sorted(set().union(*ranges)), r, **keywords, progress=line.at)
    job.deliver(result)
