"""`certpca verify`."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import click

from certpca.cli import counts
from certpca.cli import options as shared
from certpca.cli.exits import FAILED
from certpca.cli.help import Command
from certpca.cli.job import given, load_as_certified, print_json
from certpca.errors import InputError
from certpca.findings import plain
from certpca.report.live import live_line, progress_bar


def _hint(file: str, certificate: str, flags: dict[str, Any]) -> str:
    """A further sentence, if the two files are swapped, or fit once FILE is read as it stands."""
    from certpca.certificate import reading_of
    from certpca.io.verifying import AS_TABLE, fits

    if reading_of(file):
        return " That file is a certificate: give the input first, and the certificate second."
    as_table = partial(load_as_certified, file, certificate, flags | {"format": "table"})
    return f" {AS_TABLE.format('--format table')}" * ("format" not in flags and fits(certificate, as_table))


@click.command(cls=Command, short_help="Check a certificate against the input, without a solver.")
@click.argument("file")
@click.argument("certificate")
@click.option("-k", "--k", type=int, help="Reject a certificate for another number of features.")
@click.option("-r", "--r", type=int, help="Reject a certificate for another number of components.")
@click.option(
    "--nonzeros", metavar="N,..", callback=counts.parsed, help="Reject a certificate for other counts."
)
@click.option("--exact", is_flag=True, help="Check in ball arithmetic, with a second, slower checker.")
@shared.reading
@shared.as_json
def verify(
    file: str,
    certificate: str,
    k: int | None,
    r: int | None,
    nonzeros: tuple[int, ...] | None,
    exact: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Check CERTIFICATE against FILE, and say what it proves. Exits with 1 if it is rejected.

    FILE is read as it was when the certificate was made, except where a flag says otherwise.

    \b
    Example:
      certpca verify genes.csv genes.cert --k 10 --r 2
    """
    from certpca.core.instance import keeping_input
    from certpca.core.replay import verify

    flags = given(**flags)
    try:
        with live_line(), keeping_input() if exact else nullcontext():
            instance = load_as_certified(file, certificate, flags)
    except InputError as error:
        raise InputError(f"{error}{_hint(file, certificate, flags)}") from error
    if exact:
        from certpca.exact import verify_exactly

        with progress_bar("steps") as progress:
            verdict = verify_exactly(instance, certificate, k=k, r=r, nonzeros=nonzeros, progress=progress)
    else:
        verdict = verify(instance, certificate, k, r, nonzeros=nonzeros)
    if "another input" in (verdict.reason or ""):
        verdict = replace(verdict, reason=f"{verdict.reason}{_hint(file, certificate, flags)}")
    if as_json:
        how = {"exact": exact, "input": instance.source, "reading": instance.reading}
        print_json(verdict.to_dict() | plain(how))
    else:
        from certpca.report.summary import summarise_verdict
        from certpca.report.terminal import show

        show(summarise_verdict(verdict, instance, exact))
    click.get_current_context().exit(0 if verdict.valid else FAILED)
