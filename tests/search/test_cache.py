"""The cache of compiled kernels, on a copy of the compiler's module with two tiny kernels of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from certpca.search.kernels import jit

OUTER = """
from toy.called import part
from toy.jit import kernel

@kernel
def outer(x: float) -> float:
    return part(x)

@kernel
def second(x: int) -> int:
    return x
"""


@pytest.fixture
def run(tmp_path):
    (toy := tmp_path / "toy").mkdir()
    shutil.copy(jit.__file__, toy)
    (toy / "__init__.py").touch()
    (toy / "outer.py").write_text(OUTER)

    def run(added, before=""):
        (toy / "called.py").write_text(f"from toy.jit import inner\npart = inner(lambda x: x + {added})\n")
        script = f"{before}\nfrom toy.outer import outer\nprint(outer(0.0), len(outer.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    return run


def test_a_change_in_a_file_that_a_kernel_calls_recompiles_it(run):
    assert [run(added).stdout for added in (1, 1, 2)] == ["1.0 0\n", "1.0 1\n", "2.0 0\n"]


def test_a_start_with_no_cache_says_once_why_it_is_slow(run):
    read_only = "import tempfile\ndef refuse(**_): raise PermissionError\ntempfile.TemporaryFile = refuse"
    done = run(1, read_only)
    assert (done.stdout, done.stderr.count("NUMBA_CACHE_DIR")) == ("1.0 0\n", 1)
