"""`verify`, with the way out where a certificate is for another reading of the same file."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from certpca.certificate import reading_of
from certpca.core import replay
from certpca.core.instance import Instance
from certpca.core.separate.problem import Counts
from certpca.core.stored import MALFORMED, Certificate, read_claim
from certpca.io.instances import load

AS_TABLE = "The certificate is for the plain reading of this file. Add {} to check it against that."


def fits(certificate: Certificate, read: Callable[[], Instance]) -> bool:
    """Whether `read` gives an instance that has the certificate's hash."""
    with suppress(*MALFORMED):
        claim = read_claim(certificate)
        return bool(claim["input"]["sha256"] == read().matrix.digest(claim["format_version"]))
    return False


def verify(
    instance: Instance,
    certificate: Certificate,
    k: int | None = None,
    r: int | None = None,
    *,
    nonzeros: Counts | None = None,
) -> replay.Verdict:
    """Check a certificate against the instance, and any of k, r and nonzeros. No solver is involved."""
    verdict = replay.verify(instance, certificate, k, r, nonzeros=nonzeros)
    path = getattr(instance, "path", None)
    if "another input" not in (verdict.reason or "") or path is None or instance.reading.format:
        return verdict
    if not fits(certificate, lambda: load(path, **reading_of(certificate) | {"format": "table"})):
        return verdict
    hint = AS_TABLE.format('format="table" to `load`')
    return replace(verdict, reason=f"{verdict.reason} {hint}")
