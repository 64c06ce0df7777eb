"""A signal, a closed pipe or a dead terminal loses no work, and never looks like a verdict."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.study.support import background, until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")

CERTPCA = ["-m", "certpca"]
OUTPUTS = ["--output", "r.json", "--certificate", "r.cert"]


@pytest.fixture
def hard(X):
    noise = np.random.default_rng(0).normal(size=(150, 150))
    np.save("hard.npy", noise + noise.T)
    return "hard.npy"


def heeding():
    """A background job, or nohup, passes these on as ignored."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


def watch(screen, words):
    shown = b""
    while words not in shown:
        shown += os.read(screen, 4096)


def hidden_files():
    return list(Path().rglob(".certpca-*"))


@pytest.mark.parametrize(
    ("command", "name"), [("solve", "SIGTERM"), ("solve", "SIGHUP"), ("path", "SIGTERM")]
)
def test_a_stop_on_a_dead_terminal_saves_everything(hard, answer, command, name):
    screen, terminal = os.openpty()
    line = [*CERTPCA, command, hard, "--k", "30", "--r", "3", *OUTPUTS]
    streams = {
        "stdout": terminal,
        "stderr": terminal,
        "env": os.environ | {"TERM": "xterm", "COLUMNS": "100"},
    }
    with background(*line, **streams, preexec_fn=heeding) as process:
        os.close(terminal)
        watch(screen, b"features left")
        os.close(screen)
        time.sleep(0.6)  # the live line is drawn again
        process.send_signal(getattr(signal, name))
        assert process.wait(45) == 130
    saved = json.loads(Path("r.json").read_text())
    result, certificate = (
        (saved, "r.cert") if command == "solve" else (saved["results"][0], "r.cert/k30.cert")
    )
    assert result["status"] == "interrupted"
    assert answer(f"verify {hard} {certificate}")["upper_bound"] == result["upper_bound"]
    assert not hidden_files()


def test_a_stop_reaches_scs_and_leaves_the_json_clean(hard):
    code = """if True:
        import os, signal, threading, scs, certpca.cli
        solve = scs.SCS.solve
        def stopped(self, **start):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGTERM)).start()
            return solve(self, **start)
        scs.SCS.solve = stopped
        certpca.cli.main()
    """
    np.save("part.npy", np.load(hard)[:60, :60])
    line = "solve part.npy --k 10 --bound sdp --solver scs --gap 1e-9 --json"
    with background("-c", code, *line.split(), stdout=subprocess.PIPE, preexec_fn=heeding) as process:
        result = json.loads(process.stdout.read())
        assert (process.wait(), result["status"], result["native_status"]) == (
            130,
            "interrupted",
            "interrupted",
        )


def test_a_stop_while_reading_leaves_nothing(X):
    code = """if True:
        import time, certpca.io, certpca.cli
        certpca.io.load = lambda *_: (open("on", "w"), time.sleep(60))
        certpca.cli.main()
    """
    line = "-c", code, "solve", "x.npz", "--k", "3", *OUTPUTS
    with background(*line, stderr=subprocess.PIPE, preexec_fn=heeding) as process:
        until(Path("on").exists)
        process.terminate()
        assert (process.wait(45), process.stderr.read()) == (
            130,
            b"Error: Interrupted before there was a result.\n",
        )
    assert not hidden_files()


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("verify x.npz c", 0),
        ("verify x.npz c --json", 0),
        ("verify x.npz c --no-standardize", 1),
        ("verify missing.npz c", 2),
        ("solve x.npz --k 3 --output r.json", 0),
        ("generate wigner w.npz --d 20", 0),
        ("study s.toml --output s", 0),
        ("--help", 0),
    ],
)
def test_closed_pipes_do_not_change_the_exit_code(run, line, code):
    run("solve x.npz --k 3 --standardize --certificate c")
    Path("s.toml").write_text('instances = "x.npz"\nk = 2\nbounds = "none"')
    reader, writer = os.pipe()
    os.close(reader)
    command, buffered = [sys.executable, *CERTPCA, *line.split()], os.environ | {"PYTHONUNBUFFERED": ""}
    assert subprocess.run(command, stdout=writer, stderr=writer, env=buffered, check=False).returncode == code
    os.close(writer)


def test_files_are_saved_before_anything_is_printed(run, monkeypatch):
    seen = []
    monkeypatch.setattr("certpca.report.terminal.show", lambda _: seen.append(Path("r.json").exists()))
    run("solve x.npz --k 3 --output r.json")
    assert seen == [True]
