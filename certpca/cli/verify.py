"""`certpca verify`."""

from typing import Any

import click

from certpca.cli import options as shared
from certpca.cli.exits import FAILED, printing
from certpca.cli.job import given, print_json
from certpca.errors import InputError


@click.command(short_help="Check a certificate against the input, without a solver.")
@click.argument("file")
@click.argument("certificate")
@shared.reading
@shared.as_json
def verify(file: str, certificate: str, as_json: bool, **flags: Any) -> None:
    """Check CERTIFICATE against FILE, and say what it proves. Exits with 1 if it is rejected.

    FILE is read as it was when the certificate was made, except where a flag says otherwise.

    \b
    Example:
      certpca verify genes.csv genes.cert
    """
    from certpca.certificate import reading_of, verify
    from certpca.io import load
    from certpca.result import plain

    try:
        instance = load(file, **reading_of(certificate) | given(**flags))
    except InputError:  # if FILE is sound by itself, it is the certificate that does not fit
        instance = load(file, **given(**flags))
    verdict = verify(instance, certificate)
    with printing():
        if as_json:
            print_json(verdict.to_dict() | {"input": plain(instance.source)})
        else:
            from certpca.report.summary import summarise_verdict
            from certpca.report.terminal import show

            show(summarise_verdict(verdict, instance))
    click.get_current_context().exit(0 if verdict.valid else FAILED)
