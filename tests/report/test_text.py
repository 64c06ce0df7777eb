from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certpca.report import text


@settings(derandomize=True, database=None)
@given(st.floats(-1e200, 1e200, allow_subnormal=False))
def test_a_bound_and_a_gap_are_never_shown_smaller(x):
    assert x <= float(text.bound(x)) <= x + 1.1e-6 * abs(x)
    assert float(text.number(x)) <= float(text.bound(x))
    assert abs(x) <= float(Decimal(text.gap(abs(x)).removesuffix("%")) / 100) <= 1.011 * abs(x) + 1e-9


@pytest.mark.parametrize(
    ("fraction", "shown"),
    [(0, "0%"), (1e-4, "0.01%"), (0.12341, "12.4%"), (1e-14, "0.0000001%"), (12.0, "1200%"), (None, "-")],
)
def test_gap(fraction, shown):
    assert text.gap(fraction) == shown


def test_only_control_characters_are_spelled_out():
    assert text.printable("β é\n\x1b\u202e") == "β é\\n\\x1b\\u202e"
