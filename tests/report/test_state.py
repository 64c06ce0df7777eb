"""The live line's wording, and the settings of the process that threads must leave as they found them."""

import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import rdata
import scs
from matplotlib.figure import Figure

import certpca
from certpca.report.html import inline_image
from certpca.report.live import Line

R_FILE = Path(__file__).parents[1] / "fixtures" / "r" / "matrix.rds"
INSTANCE = certpca.Instance.from_matrix(np.diag([3.0, 2, 1]) + 0.5)


def test_the_live_line_has_no_percentage_of_a_negative_value():
    line = Line()
    line.update(certpca.Progress(1.0, -2.0, -1.0, 0.5, 3, 1))
    assert "gap 1 " in line.__rich__().plain


@pytest.mark.parametrize(
    ("owner", "name", "work"),
    [
        (scs.SCS, "solve", lambda: certpca.solve(INSTANCE, 2, bound="sdp", solver="scs")),
        (Figure, "savefig", lambda: inline_image(Figure())),
        (rdata.parser, "parse_data", lambda: certpca.load(R_FILE)),
    ],
    ids=["scs", "figure", "r"],
)
def test_two_threads_leave_the_process_as_it_was(owner, name, work, monkeypatch):
    work()  # a library may add a filter as it is imported
    original, inside, waits = getattr(owner, name), threading.Event(), [0.6, 0.4]

    def slowly(*arguments, **keywords):
        """The first to start ends first."""
        seconds = waits.pop()
        inside.set()
        time.sleep(seconds)
        return original(*arguments, **keywords)

    def state():
        return sys.stdout, list(warnings.filters), matplotlib.rcParams["svg.hashsalt"]

    monkeypatch.setattr(owner, name, slowly)
    before = state()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(work)
        inside.wait(30)
        pool.submit(work).result(), first.result()
    assert state() == before
