"""The `certpca` command. Each subcommand is a file that imports its work only when it runs."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from certpca.cli.exits import BAD_INPUT, FAILED, INTERRUPTED, complain, guarded_streams
from certpca.errors import InputError, SolverError
from certpca.process import catching_stops
from certpca.version import __version__

COMMANDS = ("tune", "path", "solve", "alternatives", "verify", "audit", "study", "generate")  # a job's order


class _Commands(click.Group):
    """Loads a subcommand when it is named, and turns its failure into one message and an exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"certpca.cli.{cmd_name}"), cmd_name)

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        with guarded_streams(), catching_stops():
            return super().main(*arguments, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, code = str(error), BAD_INPUT
        except MemoryError:
            message, code = "There is not enough memory for this input.", BAD_INPUT
        except SolverError as error:
            message, code = str(error), FAILED
        except KeyboardInterrupt:
            message, code = "Interrupted before there was a result.", INTERRUPTED
        complain(message)
        ctx.exit(code)


@click.group(
    cls=_Commands,
    commands=dict.fromkeys(COMMANDS),  # Click suggests one of these for a mistyped name
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True},
)
@click.version_option(__version__, prog_name="certpca", message="%(prog)s %(version)s")
def main() -> None:
    """Sparse PCA that proves how far from the best its answer can be.

    It chooses the k features on which r components explain the most variance. Every command has --help.

    \b
    Example:
      certpca tune genes.csv --k 5:40:5 --r 1:3
      certpca solve genes.csv --k 10 --r 2 --certificate genes.cert --report genes.html
      certpca alternatives genes.csv --k 10 --r 2
      certpca verify genes.csv genes.cert
    """
    # Numba's start makes a great many objects that live to the end. Searching them for cycles, while they
    # load and again at exit, would be a third of a small solve's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
