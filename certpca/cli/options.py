"""The flags that several commands share, and the syntax of their values."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _switch(name: str, description: str) -> Decorator:
    """A flag that is None where the user says nothing, so that a certificate can fill it in."""
    return click.option(f"--{name}/--no-{name}", default=None, show_default=False, help=description)


def _settings(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for item in given:
        key, equals, text = item.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{item!r} is not of the form KEY=VALUE.")
        try:
            settings[key] = json.loads(text)
        except ValueError:
            settings[key] = text
    return settings


def settings(flag: str, name: str, description: str) -> Decorator:
    """A repeatable KEY=VALUE flag. A value is read as JSON (3, 1e-6, true) where it is JSON, else as text."""
    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", callback=_settings, help=description)


def certificate(metavar: str, description: str) -> Decorator:
    return click.option("--certificate", metavar=metavar, help=description)


components = click.option("--r", type=int, default=1, help="How many components share the features.")

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")

reading = _together(
    _switch("standardize", "Scale every feature to variance 1. Use it when units differ."),
    _switch("transpose", "The file has features in rows."),
    click.option(
        "--input",
        type=click.Choice(["matrix", "data"]),
        help="Whether FILE is a symmetric matrix or samples, where it could be either.",
    ),
    click.option("--key", metavar="NAME", help="Which array or sheet to read, in a file with several."),
    _switch("header", "Whether a table's first row holds names, where that is unclear."),
    _switch("row-names", "Whether a table's first column holds labels, likewise."),
    click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark, likewise."),
)

limits = _together(
    click.option(
        "--gap", type=float, default=1e-4, help="Stop once the proven gap is this fraction or less."
    ),
    click.option("--time-limit", type=float, default=60.0, metavar="SECONDS", help="Stop after this long."),
    click.option("--threads", type=int, help="How many cores to use.  [default: all]"),
    click.option("--seed", type=int, default=0, help="Seeds the search for a solution."),
    click.option(
        "--include", multiple=True, metavar="F,..", help="Features to force in, by name or 0-based index."
    ),
    click.option("--exclude", multiple=True, metavar="F,..", help="Features to keep out, likewise."),
)

outputs = _together(
    click.option(
        "--output", metavar="OUT", help="Save the result as .json or .npz, or its loadings as .csv."
    ),
    click.option("--report", metavar="OUT.html", help="Write one self-contained page on the result."),
    as_json,
)
