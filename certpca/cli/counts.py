"""The flags that give each component its own count, and those that give ranges of counts."""

import re
from typing import Any

import click

from certpca.cli.options import Decorator

_RANGE = re.compile(r"(\d{1,9})(?::(\d{1,9})(?::([1-9]\d{0,8}))?)?")


def parsed(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\s*\d{1,9}\s*(,\s*\d{1,9}\s*)*", text):
        raise click.BadParameter(f"{text!r} is not of the form 10 or 10,10,5.")
    return tuple(map(int, text.split(",")))


nonzeros = click.option(
    "--nonzeros",
    metavar="N,..",
    callback=parsed,
    help="In place of --k: how many features each component has of its own. --r repeats one count.",
)

components = click.option(
    "-r", "--r", type=int, help="How many components.  [default: 1, or one for each count]"
)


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


def ranges(flag: str, description: str, **settings: Any) -> Decorator:
    names = (flag[1:], flag) if flag in ("--k", "--r") else (flag,)
    return click.option(*names, metavar="RANGE", callback=_ranges, help=description, **settings)
