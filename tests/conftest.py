import os
import signal
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  # loads SciPy's own BLAS, so that the limit below reaches it
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session", autouse=True)
def process():
    """Heed Ctrl-C, which a background job ignores, and leave the other core to the other worker."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threadpool_limits(1, "blas")


@pytest.fixture(scope="session")
def data():
    """The folder of benchmark matrices."""
    if not os.environ.get("CERTPCA_DATA"):
        pytest.skip("CERTPCA_DATA does not name the benchmark data")
    return Path(os.environ["CERTPCA_DATA"])
