import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

from certpca.cli import main

NAMES = ["alpha", "[bold]beta", "a,b", "\x1b[2Jwipe", "=1+1", ":smile:", "7", "0"]


@pytest.fixture
def X(tmp_path, monkeypatch):
    """Data that is also x.npz in the working folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(30, 8))
    np.savez("x.npz", X=X, feature_names=NAMES)
    return X


@pytest.fixture
def run(X):
    """Run a command line in this process, and check its exit code."""

    def run(line, code=0):
        outcome = CliRunner().invoke(main, shlex.split(line), prog_name="certpca", catch_exceptions=False)
        assert outcome.exit_code == code, outcome.output
        return outcome

    return run


@pytest.fixture
def answer(run):
    """The strict JSON that a command line prints."""
    return lambda line, code=0: json.loads(run(f"{line} --json", code).stdout, parse_constant=pytest.fail)
