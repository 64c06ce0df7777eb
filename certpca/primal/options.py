"""The options of the named methods. Each value may be given as text."""

import math
from collections.abc import Callable
from typing import Any

from certpca.errors import InputError


def _count(value: Any) -> int | None:
    return int(value) if str(value).isdecimal() and int(value) >= 1 else None


def _size(value: Any) -> float | None:
    return float(value) if 0 <= float(value) < math.inf else None


def _mode(value: Any) -> str | None:
    return value if value in ("soft", "hard") else None


_COUNT = (_count, "a whole number, at least 1")
_KINDS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "s": _COUNT,
    "steps": _COUNT,
    "restarts": _COUNT,
    "rank": _COUNT,
    "tau": (_size, "a number, at least 0"),
    "mode": (_mode, "soft or hard"),
}


def checked(name: str, value: Any) -> Any:
    """The value of an option in its own type."""
    convert, expected = _KINDS[name]
    try:
        converted = convert(value)
    except (TypeError, ValueError, OverflowError):
        converted = None
    if converted is None:
        raise InputError(f"The option {name} must be {expected}, not {value!r}.")
    return converted
