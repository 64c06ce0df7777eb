"""`certpca verify`."""

from typing import Any

import click

from certpca.cli import options as shared
from certpca.cli.exits import FAILED
from certpca.cli.job import given, load_as_certified, print_json
from certpca.findings import plain
from certpca.report.live import progress_bar


@click.command(short_help="Check a certificate against the input, without a solver.")
@click.argument("file")
@click.argument("certificate")
@click.option("--k", type=int, help="Reject a certificate for another number of features.")
@click.option("--r", type=int, help="Reject a certificate for another number of components.")
@click.option("--exact", is_flag=True, help="Check in ball arithmetic, with a second, slower checker.")
@shared.reading
@shared.as_json
def verify(
    file: str, certificate: str, k: int | None, r: int | None, exact: bool, as_json: bool, **flags: Any
) -> None:
    """Check CERTIFICATE against FILE, and say what it proves. Exits with 1 if it is rejected.

    FILE is read as it was when the certificate was made, except where a flag says otherwise.

    \b
    Example:
      certpca verify genes.csv genes.cert --k 10 --r 2
    """
    from certpca.core.replay import verify

    if exact:
        from certpca.exact import keeping_input, verify_exactly

        with keeping_input():
            instance = load_as_certified(file, certificate, given(**flags))
        with progress_bar("steps") as progress:
            verdict = verify_exactly(instance, certificate, k=k, r=r, progress=progress)
    else:
        instance = load_as_certified(file, certificate, given(**flags))
        verdict = verify(instance, certificate, k, r)
    if as_json:
        how = {"exact": exact, "input": instance.source, "reading": instance.reading}
        print_json(verdict.to_dict() | plain(how))
    else:
        from certpca.report.summary import summarise_verdict
        from certpca.report.terminal import show

        show(summarise_verdict(verdict, instance, exact))
    click.get_current_context().exit(0 if verdict.valid else FAILED)
