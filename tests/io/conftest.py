import numpy as np
import pandas as pd
import pytest

NAMES = ["height", "Größe", "NA", "x y", "=1+1", "count"]


@pytest.fixture
def frame():
    """Twelve labelled samples: five measurements to three decimals, and a count."""
    rng = np.random.default_rng(0)
    values = np.column_stack(
        [(rng.normal(size=(12, 5)) * [1, 10, 3000, 1, 5]).round(3), rng.integers(9, size=12)]
    )
    return pd.DataFrame(values, [f"s{i}" for i in range(12)], NAMES)


@pytest.fixture
def write(tmp_path):
    """Put text or bytes in a file, and return its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
