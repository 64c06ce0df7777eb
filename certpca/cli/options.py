"""The flags that several commands share, and the syntax of their values."""

import json
from collections.abc import Callable
from dataclasses import Field, fields
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import click

from certpca.options import Limits, Reading, Several
from certpca.rotation import ROTATIONS

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def fraction(text: str | float) -> float:
    """0.01 or 1%, since results show per cent."""
    try:
        return float(text[:-1]) / 100 if isinstance(text, str) and text.endswith("%") else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not of the form 0.01 or 1%.") from None


def _flag(option: Field[Any], with_default: bool) -> Decorator:
    """The flag for a field of `Reading` or `Limits`. Without its default, it is None unless given."""
    name = option.name.replace("_", "-")
    kind: Any = option.type
    if kind == Several:
        return click.option(
            f"--{name}", multiple=True, callback=lambda _, __, given: given or None, **option.metadata
        )
    if get_origin(kind) in (Union, UnionType):  # with None
        kind = get_args(kind)[0]
    settings = {**option.metadata, "default": option.default if with_default else None}
    if option.metadata["metavar"] == "FRACTION":
        kind = fraction
    if kind is bool:
        return click.option(f"--{name}/--no-{name}", show_default=False, **settings)
    return click.option(
        f"--{name}", type=click.Choice(get_args(kind)) if get_args(kind) else kind, **settings
    )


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


components = click.option("-r", "--r", type=int, default=1, help="How many components share the features.")

rotate = click.option(
    "--rotate", type=click.Choice(ROTATIONS), help="Make shared components easier to read, at no loss."
)

scores = click.option("--scores", metavar="OUT.csv", help="Save each sample's name, label and scores.")

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")

# A certificate fills in the reading options that the user leaves out.
reading = _together(
    *(_flag(option, with_default=False) for option in fields(Reading)),
    click.option("--scheduler", metavar="ADDRESS", help="Read FILE on the Dask cluster at tcp://HOST:PORT."),
)


def limits_without(*names: str) -> Decorator:
    return _together(
        *(_flag(option, with_default=True) for option in fields(Limits) if option.name not in names),
        click.option(
            "--include",
            multiple=True,
            metavar="F,..",
            help="Force in: names, 0-based indices, patterns or @list.txt.",
        ),
        click.option(
            "--exclude", multiple=True, metavar="F,..", help="Keep out, likewise. They stay in the data."
        ),
    )


limits = limits_without()

outputs = _together(
    click.option("--output", metavar="OUT", help="Save it all as .json or .npz, or the main table as .csv."),
    click.option("--report", metavar="OUT.html", help="Write one self-contained page on the result."),
    as_json,
)
