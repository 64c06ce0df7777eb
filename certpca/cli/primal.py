"""The flags that choose a solution method."""

from typing import Any

import click

from certpca.cli.options import Command, settings
from certpca.primal import METHODS


def options(command: Command) -> Command:
    command = settings("--primal-option", "primal_options", "A setting of that method. Repeatable.")(command)
    listed = f"portfolio, your own as MODULE:FUNCTION, or one of: {', '.join(METHODS)}."
    return click.option("--primal", default="portfolio", metavar="NAME", help=listed)(command)


def is_outside(method: dict[str, Any]) -> bool:
    return method["primal"] not in ("portfolio", *METHODS)
