"""From bytes to text."""

from certpca.errors import InputError

NOT_TEXT = "It has bytes that are not text in UTF-8, UTF-16 or Windows-1252. Name its --encoding or --format."


def decoded(raw: bytes, encoding: str | None = None) -> str:
    """In the given encoding, or else by its byte-order mark, as UTF-8 if valid, or as Windows-1252."""
    if encoding:
        return raw.decode(encoding).removeprefix("\ufeff")
    from charset_normalizer import from_bytes

    # With no chunk to judge as prose, the first encoding that is valid wins. A table is no prose.
    match = from_bytes(
        raw, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(NOT_TEXT)
    return str(match)
