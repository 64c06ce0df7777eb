"""The flag that gives each component its own count."""

import re

import click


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

components = click.option("--r", type=int, help="How many components.  [default: 1, or one for each count]")
