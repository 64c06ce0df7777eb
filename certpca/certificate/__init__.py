"""Writing certificates. None of it is trusted: `certpca.core` reads and checks them."""

from certpca.certificate.claim import Stated, claim_of, reading_of
from certpca.certificate.writer import Spool, Writer, spooling

__all__ = ["Spool", "Stated", "Writer", "claim_of", "reading_of", "spooling"]
