"""The command, the saved result, the page and the benchmark data."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import certpca
from certpca import InputError, Instance
from certpca.cli import main
from certpca.report import write_report

DATA = os.environ.get("CERTPCA_DATA")
A = np.diag([12.0, 8, 7, 7, 6, 1, 1])
NAMES = ["<b>first</b>", *"bcdefg"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_command_prints_the_lists_and_verify_repeats_them(tmp_path):
    np.save(file := tmp_path / "A.npy", A)
    question, proof = (file, "--k", 3, "--r", 3, "--within", 0.1), tmp_path / "A.cert"
    record = json.loads(run("alternatives", *question, "--json", "--certificate", proof).stdout)
    assert set(json.loads(run("solve", *question[:5], "--json").stdout)) < set(record)
    lists = {"always": [0], "sometimes": [1, 2, 3, 4], "undecided": []}
    assert lists.items() <= record.items()
    assert (record["status"], record["supports"][0]) == ("optimal", record["support"])
    assert lists.items() <= json.loads(run("verify", file, proof, "--json").stdout).items()
    finding = (
        "1 feature is in every choice of 3 features within 10% of the best possible, 4 in some but not all"
    )
    assert finding in run("alternatives", *question).stdout
    assert finding in run("verify", file, proof).stdout
    assert run("solve", *question[:5], "--resume", proof).exit_code == 0


def test_a_rotation_changes_neither_the_lists_nor_the_proof():
    instance = Instance.from_data(np.random.default_rng(0).standard_normal((20, 8)))
    plain, turned = (
        certpca.alternatives(instance, 4, 2, rotate=how, certificate=True) for how in (None, "varimax")
    )
    assert turned.loadings == pytest.approx(plain.rotated().loadings)
    assert (turned.certificate, turned.sometimes_features) == (plain.certificate, plain.sometimes_features)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--k", 3, "--within", 1], "such as 0.01 for 1%"),
        (["--k", 3, "--within", -0.1], "such as 0.01 for 1%"),
        (["--k", 3, "--within", "nan"], "such as 0.01 for 1%"),
        (["--nonzeros", "2,2"], "share their features"),
        ([], "Give k"),
    ],
)
def test_a_bad_question_is_refused_before_the_file_is_read(flags, message):
    done = run("alternatives", "absent.csv", *flags)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_the_function_refuses_a_margin_that_is_no_number():
    with pytest.raises(InputError, match="within must be"):
        certpca.alternatives(Instance.from_matrix(A), 3, within="1%")


@pytest.mark.parametrize("time_limit", [0, None])
@pytest.mark.parametrize("suffix", ["json", "npz"])
def test_a_saved_result_comes_back_whole_and_is_shown(tmp_path, suffix, time_limit):
    instance = Instance.from_matrix(A, feature_names=NAMES)
    result = certpca.alternatives(instance, 3, 2, within=0.1, time_limit=time_limit)
    certpca.save(result, path := tmp_path / f"result.{suffix}")
    again = certpca.load_result(path)
    assert isinstance(again, certpca.AlternativesResult)
    assert again.to_dict() == result.to_dict()
    write_report(again, page := tmp_path / "page.html")
    for html in again._repr_html_(), page.read_text():
        assert "&lt;b&gt;first" in html
        assert "<b>" not in html
        assert ("Undecided" in html) == (time_limit == 0)


@pytest.mark.skipif(not DATA, reason="needs CERTPCA_DATA")
@pytest.mark.parametrize("name", ["colon", "lymphoma", "reddit", "prostate"])
def test_the_benchmark_data_leave_nothing_undecided(name):
    instance = certpca.load(Path(DATA) / f"{name}.npz")
    result = certpca.alternatives(instance, 10, 2, time_limit=None, certificate=True)
    assert not len(result.undecided)
    assert certpca.verify(instance, result.certificate).always == tuple(result.always)
    without = certpca.solve(instance, 10, 2, exclude=int(result.always[-1]), bound="none")
    assert without.value < 0.99 * result.value
