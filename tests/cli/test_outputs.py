import errno
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def no_solving(monkeypatch):
    monkeypatch.setattr(
        sys.modules["certpca.primal"], "portfolio", lambda *_, **__: pytest.fail("It solved.")
    )


def test_every_output_at_once(answer):
    printed = answer("solve x.npz --k 3 --output r.json --report r.html --certificate r.cert")
    assert json.loads(Path("r.json").read_text()) == printed
    assert "Sparse PCA: x.npz" in Path("r.html").read_text()
    assert sorted(os.listdir()) == ["r.cert", "r.html", "r.json", "x.npz"]


@pytest.mark.parametrize("command", ["solve x.npz --k 3", "path x.npz --k 2:3", "audit x.npz alpha,4"])
@pytest.mark.parametrize(
    "output",
    [
        "--output x.npz/r.json",
        "--output r.doc",
        "--report no/r.html",
        "--report r.csv",
        "--certificate x.npz/c",
    ],
)
def test_an_unwritable_output_is_found_before_the_solve(run, no_solving, command, output):
    assert "Cannot write" in run(f"{command} {output}", 2).stderr
    assert os.listdir() == ["x.npz"]


@pytest.mark.parametrize(
    "line",
    [
        "solve x.npz --k 3 --output x.npz",
        "solve x.npz --k 3 --certificate ./link.npz",
        "solve x.npz --k 3 --bound sdp --export x.npz",
        "solve x.npz --k 3 --output r.json --certificate ./r.json",
        "path x.npz --k 2:3 --report x.npz",
        "audit x.npz theirs.csv --output theirs.csv",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(run, no_solving, line):
    Path("link.npz").symlink_to("x.npz")
    Path("theirs.csv").write_text("alpha\n")
    assert "would overwrite" in run(line, 2).stderr


def test_an_empty_name_is_not_taken_for_no_output(run, no_solving):
    assert "--certificate needs a name" in run("solve x.npz --k 3 --certificate ''", 2).stderr


@pytest.mark.parametrize("failing", ["r.json", "r.html"])
def test_a_full_disk_costs_only_the_file_that_it_hits(run, monkeypatch, failing):
    names = "r.json", "r.html", "r.cert"
    for name in names:
        Path(name).write_text("earlier")

    def fsync(descriptor):
        drafts = Path().glob(f".certpca-*{Path(failing).suffix}")
        if any(os.path.samestat(draft.stat(), os.fstat(descriptor)) for draft in drafts):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    outcome = run("solve x.npz --k 3 --output r.json --report r.html --certificate r.cert", 2)
    assert outcome.stdout.startswith("Optimal")
    assert f"Cannot write {failing}: No space left on device." in outcome.stderr
    assert [name for name in names if Path(name).read_bytes() == b"earlier"] == [failing]
    assert len(os.listdir()) == 4


@pytest.mark.parametrize("command", ["solve x.npz --k 3", "audit x.npz list.json"])
def test_rotated_scores(X, answer, command):
    Path("list.json").write_text('["alpha", "a,b", "=1+1"]')
    result = answer(f"{command} --r 2 --rotate varimax --scores s.csv")
    assert result["rotation"] == "varimax"
    assert Path("s.csv").read_text().startswith("sample,PC1,PC2\n0,")
    expected = (X - X.mean(axis=0))[:, result["support"]] @ result["loadings"]
    assert np.loadtxt("s.csv", delimiter=",", skiprows=1)[:, 1:] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x.npz --scores absent/s.csv", "Cannot write"),
        ("x.npz --scores s.xlsx", "saved as .csv"),
        ("x.npz --scores s.csv --output s.csv", "would overwrite"),
        ("m.npz --scores s.csv", "matrix has no samples"),
    ],
)
def test_scores_are_refused_before_the_solve(X, run, no_solving, arguments, message):
    np.savez("m.npz", A=np.cov(X.T))
    outcome = run(f"solve {arguments} --k 2", 2)
    assert (message in outcome.stderr, outcome.stdout) == (True, "")
