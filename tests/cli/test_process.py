"""What shows only in a process of its own: imports, signals, terminals and pipes."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CERTPCA = [sys.executable, "-m", "certpca"]
HEAVY = {"cvxpy", "pyomo", "sklearn", "pandas", "pydantic", "jinja2", "matplotlib", "rich"}


def packages_loaded(*arguments):
    command = [sys.executable, "-X", "importtime", *CERTPCA[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)", log))


def test_a_command_loads_only_what_it_uses(X):
    assert packages_loaded("solve", "x.npz", "--k", "3") & HEAVY == {"rich"}
    assert packages_loaded("solve", "x.npz", "--k", "3", "--json") & HEAVY == set()
    assert packages_loaded("--help") & {*HEAVY, "numba", "scipy"} == set()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_ctrl_c_under_the_live_line_prints_and_saves(answer):
    noise = np.random.default_rng(0).normal(size=(150, 150))
    np.save("hard.npy", noise + noise.T)
    screen, terminal = os.openpty()
    flags = ["--k", "30", "--r", "3", "--json", "--output", "r.json", "--certificate", "r.cert"]
    with subprocess.Popen(
        [*CERTPCA, "solve", "hard.npy", *flags],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        shown = b""
        while not re.search(rb"value \S+  bound \S+  gap \S+  features left \d+  nodes \d+", shown):
            assert select.select([screen], [], [], 120)[0], shown
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.stdout.read())
    os.close(screen)
    os.close(terminal)
    assert (process.returncode, printed["status"]) == (130, "interrupted")
    assert json.loads(Path("r.json").read_text()) == printed
    assert answer("verify hard.npy r.cert")["upper_bound"] == printed["upper_bound"]


def test_a_closed_pipe_loses_no_file(X):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*CERTPCA, "solve", "x.npz", "--k", "3", "--output", "r.json"]
    outcome = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert outcome.stderr == b""
    assert json.loads(Path("r.json").read_text())["status"] == "optimal"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_stdout_gets_one_message_and_loses_no_file(X):
    command = [*CERTPCA, "solve", "x.npz", "--k", "3", "--output", "r.json"]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with open("/dev/full", "w") as full:
        outcome = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=buffered, check=False)
    assert outcome.stderr == b"Error: Cannot write to stdout: No space left on device.\n"
    assert outcome.returncode == 2
    assert json.loads(Path("r.json").read_text())["status"] == "optimal"


def test_a_name_survives_a_narrow_encoding(X):
    np.savez("greek.npz", X=X[:, :2], feature_names=["TGF-β", "b"])
    command = [*CERTPCA, "solve", "greek.npz", "--k", "2"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"TGF-\\u03b2" in printed
