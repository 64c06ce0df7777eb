import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def write(tmp_path):
    """Write a study file beside small.npz, an 8 x 8 covariance."""
    np.savez(tmp_path / "small.npz", A=np.cov(np.random.default_rng(0).normal(size=(8, 12))))

    def write(text, instances='["small.npz"]'):
        path = tmp_path / "study.toml"
        path.write_text((f"instances = {instances}\n" if instances else "") + text)
        return path

    return write


@pytest.fixture
def marks(tmp_path, monkeypatch):
    """Make the runs of new processes misbehave by their seeds, and leave marks in the folder returned."""
    folder = tmp_path / "marks"
    folder.mkdir()
    monkeypatch.setenv("STUDY_MARKS", str(folder))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "faults"), prepend=os.pathsep)
    return folder
