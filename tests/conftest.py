import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of benchmark matrices."""
    if not os.environ.get("CERTPCA_DATA"):
        pytest.skip("CERTPCA_DATA does not name the benchmark data")
    return Path(os.environ["CERTPCA_DATA"])
