"""A second checker of certificates, in ball arithmetic (docs/certificate.md).

It takes the parser and the hash from the core, and no formula, computed entry or error constant. For
`alternatives` it also takes the tolerance, which is part of the claim, and a guess at loadings.
"""

from collections.abc import Callable

from certpca.core.instance import Instance, check_instance, keeping_input
from certpca.core.replay import Verdict, expecting
from certpca.core.separate.problem import Counts
from certpca.core.stored import Certificate, check_readable
from certpca.errors import InputError

__all__ = ["keeping_input", "verify_exactly"]


def verify_exactly(
    instance: Instance,
    certificate: Certificate,
    k: int | None = None,
    r: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    *,
    nonzeros: Counts | None = None,
) -> Verdict:
    """Like `certpca.verify`, for an instance that was made inside `with keeping_input():`.

    The verdict's values are those of the stored loadings' spans, rounded down. `progress` is told the
    number of steps that are done, and their total. It starts again if a higher precision is needed.
    """
    try:
        import flint  # noqa: F401
    except ImportError as error:
        raise InputError('The exact check needs python-flint: pip install ".[exact]"') from error
    from certpca.exact.checker import verdict_of

    check_instance(instance)
    check_readable(certificate)
    if instance.given is None:
        raise InputError(
            "The exact check starts from the input's own numbers. Load or make the instance inside "
            "`with certpca.exact.keeping_input():`."
        )
    return verdict_of(
        instance, certificate, expecting(k, r, nonzeros), progress or (lambda done, total: None)
    )
