import gzip

import numpy as np
import pytest

from certpca.io import load
from tests.io.bombs import BOMBS, outcomes

# These are refused for what they hold, or by the library, and reach no limit.
HARMLESS = {"long text.parquet": "no column", "claims.rds": "2-D", "claims a list.rds": "Cannot read"}
HARMLESS |= {"words.csv.gz": "no column"}
HARMLESS |= {"claims.mtx": "header claims", "sparse.mtx": "header claims"}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    return outcomes(tmp_path_factory.mktemp("bombs"))


def test_every_bomb_is_refused_by_a_limit_under_the_memory_cap(refusals):
    wrong = {
        name: text for name, (text, _) in refusals.items() if HARMLESS.get(name, "limit") not in (text or "")
    }
    assert not wrong
    assert refusals.keys() == BOMBS.keys()


def test_small_files_may_be_compressed_without_limit(tmp_path, write):
    np.savez_compressed(tmp_path / "a.npz", A=np.eye(2000))
    assert load(tmp_path / "a.npz").d == 2000
    assert load(write(gzip.compress((b"0," * 999 + b"1\n") * 500), "a.csv.gz")).d == 1000
