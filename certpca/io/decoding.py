"""From bytes to text."""


def decoded(raw: bytes, encoding: str | None = None) -> str:
    """In the given encoding, or else by its byte-order mark, as UTF-8 if valid, or as Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if encoding or not raw:
        return raw.decode(encoding or "utf-8").removeprefix("\ufeff")
    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
