"""Names and numbers as a reader sees them. A bound or a gap is never shown smaller than it is."""

import math
from decimal import ROUND_CEILING, Context, Decimal

DIGITS = 7
ABSENT = "-"


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def shortened(name: str, longest: int) -> str:
    """`name`, printable, in at most this many letters. Its end stays, since long names often differ there."""
    name, tail = printable(name), longest // 3
    return name if len(name) <= longest else f"{name[: longest - tail - 1]}…{name[-tail:]}"


def _rounded_up(x: float, digits: int) -> float:
    return float(Context(digits, ROUND_CEILING).create_decimal(Decimal(repr(float(x)))))


def number(x: float | None) -> str:
    """`x` to the nearest of 7 significant digits."""
    return ABSENT if x is None else f"{x + 0.0:.{DIGITS}g}"


def bound(x: float | None) -> str:
    """`x` rounded up to 7 significant digits."""
    return ABSENT if x is None or not math.isfinite(x) else number(_rounded_up(x, DIGITS))


def floor(x: float) -> str:
    """`x` rounded down to 7 significant digits."""
    return number(-_rounded_up(-x, DIGITS))


def gap(fraction: float | None) -> str:
    """A fraction as a percentage, rounded up to 3 significant digits and at most 7 decimals."""
    if fraction is None or not math.isfinite(fraction):
        return ABSENT
    percent = Decimal(repr(_rounded_up(fraction, 3))).scaleb(2)
    if percent < 1:
        percent = percent.quantize(Decimal("1e-7"), ROUND_CEILING)
    return f"{percent.normalize():zf}%" if percent < 10**6 else f"{percent:.3g}%"


def share(fraction: float | None) -> str:
    """A fraction as a percentage, to the nearest of 3 significant digits."""
    return ABSENT if fraction is None else f"{float(f'{100 * fraction + 0.0:.3g}'):g}%"


def count(n: int, noun: str) -> str:
    """'1 feature', '2,000 features'."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
