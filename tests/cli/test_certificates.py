"""What `verify` says of a certificate, and how `solve` goes on from one."""

import re
from pathlib import Path

import numpy as np
import pytest

LAYOUT = "--header --no-row-names --decimal , --standardize"


@pytest.fixture
def table(X):
    """A file that is misread without LAYOUT."""
    rows = [";".join([str(i), *(f"{x:.3f}" for x in row)]) for i, row in enumerate(X)]
    Path("t.csv").write_text("\n".join(rows).replace(".", ","))
    return "t.csv"


def test_verify_needs_no_reading_flag_and_names_those_it_used(table, run, answer):
    solved = answer(f"solve {table} --k 3 {LAYOUT} --certificate c")
    checked = answer(f"verify {table} c")
    assert (checked["input"], checked["reading"]["header"]) == (solved["input"], True)
    assert re.search("Read with +--header --no-row-names --decimal ,", run(f"verify {table} c").stdout)


def test_a_certificate_follows_its_numbers_to_another_format(X, run):
    run("solve x.npz --k 3 --standardize --certificate c")
    np.save("x.npy", X)
    run("verify x.npy c")


@pytest.mark.parametrize("how", ["", "--exact"])
def test_verify_checks_k_and_r(run, answer, how):
    solved = answer("solve x.npz --k 3 --r 2 --standardize --certificate c")
    checked = answer(f"verify x.npz c --k 3 --r 2 {how}")
    assert (checked["upper_bound"], checked["exact"]) == (solved["upper_bound"], bool(how))
    assert "k = 3, not 4" in run(f"verify x.npz c --k 4 {how}", 1).stdout
    assert "r = 2, not 1" in run(f"verify x.npz c --r 1 {how}", 1).stdout


def test_verify_states_the_loss_of_an_audited_solution(run):
    np.save("a.npy", np.diag([1.0, 1000, 1000]))
    run("audit a.npy x0 --certificate c")
    printed = run("verify a.npy c").stdout
    assert "the audited solution loses at most 999.0001 (100000%)" in printed
    assert re.search("Audited features +x0\n", printed)


def test_a_solve_says_how_to_go_on_and_does(table, run, answer):
    line = f"solve {table} --k 4 --r 2"
    printed = run(f"{line} {LAYOUT} --time-limit 0").stdout
    for advice in "Still proven", "--certificate FILE", "--time-limit", "--gap", "smaller k":
        assert advice in printed
    assert "--resume 'my proof'" in run(f"{line} {LAYOUT} --time-limit 0 --certificate 'my proof'").stdout
    before = answer(f"verify {table} 'my proof'")
    after = answer(f"{line} --resume 'my proof' --certificate './my proof'")
    assert (after["status"], after["input"]) == ("optimal", before["input"])
    assert (
        answer(f"verify {table} 'my proof'")["upper_bound"] == after["upper_bound"] <= before["upper_bound"]
    )
    assert "To go on" not in run(f"{line} --resume 'my proof'").stdout


@pytest.mark.parametrize("line", ["path x.npz --k 3:4 --r 2", "audit x.npz alpha,4,5 --r 2"])
def test_the_other_commands_say_how_to_go_on(run, line):
    assert re.search("Still proven.*\nTo go on.*--time-limit", run(f"{line} --time-limit 0").stdout)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--k 3 --resume c.json --output c.json", "would overwrite the certificate to resume"),
        ("--k 3 --resume c.json --certificate c.json --output ./c.json", "would overwrite"),
        ("--k 4 --resume c.json --certificate c.json", "k = 3, not 4"),
        ("--k 3 --resume c.json --standardize", "standardizing"),
        ("--k 3 --resume missing", "Cannot read missing"),
    ],
)
def test_a_refused_resume_leaves_the_certificate(run, flags, message):
    run("solve x.npz --k 3 --certificate c.json")
    before = Path("c.json").read_bytes()
    assert message in run(f"solve x.npz {flags}", 2).stderr
    assert Path("c.json").read_bytes() == before


@pytest.mark.parametrize("diagonal", [[-1.0, -2, -3], [0.0, -2, -3]])
def test_no_percentage_of_a_value_that_is_not_positive(run, diagonal):
    np.save("a.npy", np.diag(diagonal))
    Path("s.toml").write_text('instances = "a.npy"\nk = 2')
    lines = [
        "solve a.npy --k 2 --certificate c",
        "verify a.npy c",
        "audit a.npy x1 --certificate c",
        "verify a.npy c",
        "path a.npy --k 1:2",
    ]
    assert [line for line in lines if "%" in run(line).stdout] == []
    run("study s.toml --output s")
    assert "%" not in Path("s/tables.md").read_text()
