"""The benchmarks' own tools. The files that they fetch here are made up, and served on this machine."""

import hashlib
import io
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pytest
import scipy.io

import certpca
from benchmarks import cases, harness
from benchmarks.fetch import fetch
from benchmarks.sources import SOURCES

X = np.random.default_rng(0).integers(0, 9, (12, 4), np.uint8)
A = np.cov(X.T)


def matlab(**arrays):
    scipy.io.savemat(file := io.BytesIO(), arrays)
    return file.getvalue()


def julia(**arrays):
    with h5py.File(file := io.BytesIO(), "w") as stored:
        stored.update(arrays)
    return file.getvalue()


def zipped(name, array):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, archive.open(name, "w") as text:
        np.savetxt(text, array, delimiter=",")
    return file.getvalue()


def literal(name, array):
    lines = "".join(f"[{' , '.join(map(str, line))}\t];\n" for line in array)
    return f"k=5\n{name}=[{lines.strip()}]\nother=[[1, 2];]".encode()


# One source of each kind: its made-up file, and the matrix that it must become.
FILES = {
    "colon": (matlab(covcolon=A, other=np.eye(2)), A),
    "allaml": (matlab(X=X.astype(float)), A),
    "pcmac": (matlab(X=X), A),
    "arrhythmia": (julia(arrhythmia=np.pad(A, (1, 0))), np.corrcoef(X.T)),
    "separate/arrhythmia": (
        julia(normArrhythmia=np.pad(A, (0, 1), constant_values=np.nan)),
        np.pad(A, (0, 1)),
    ),
    "separate/wine": (literal("normwine", A), A),
    "reddit": (zipped("Matrix_Reddit_2000_txt", A), A),
}
MADE_UP = {
    name: SOURCES[name]._replace(path=name, sha256=hashlib.sha256(content).hexdigest())
    for name, (content, _) in FILES.items()
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.asked[name] += 1
        content, fault = FILES[name][0], self.server.faults.get(name)
        if fault == "gone":
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write({"cut off": content[:50], "changed": content[:-1] + b"?"}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.host = Counter(), {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_each_kind_of_file_becomes_its_matrix(server, tmp_path):
    assert fetch(tmp_path / "data", server.host, MADE_UP) == []
    for name, (_, expected) in FILES.items():
        np.testing.assert_allclose(cases.load(tmp_path / "data", name).dense(), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("fault", "message"), [("changed", "SHA-256"), ("cut off", "IncompleteRead"), ("gone", "404")]
)
def test_a_bad_download_leaves_no_folder_and_is_the_only_one_repeated(server, tmp_path, fault, message):
    server.faults["allaml"] = fault
    [failure] = fetch(tmp_path / "data", server.host, MADE_UP)
    assert failure.startswith("allaml")
    assert message in failure
    assert not (tmp_path / "data").exists()
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == len(FILES) - 1

    server.faults.clear()
    assert fetch(tmp_path / "data", server.host, MADE_UP) == []
    assert server.asked == Counter([*FILES, "allaml"])
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_folder_that_exists_gains_only_what_it_lacks(server, tmp_path):
    (tmp_path / "colon.npz").write_text("mine")
    assert fetch(tmp_path, server.host, MADE_UP) == []
    assert (tmp_path / "colon.npz").read_text() == "mine"
    assert set(server.asked) == set(FILES) - {"colon"}


def test_the_tables_name_exactly_the_matrices_that_have_a_source():
    named = {case["instance"] for case in cases.rows("reference") + cases.rows("scaled")}
    assert named | {f"separate/{case['instance']}" for case in cases.rows("separate")} == set(SOURCES)


def test_the_best_known_values_are_those_of_their_supports(data):
    for case in (case for case in cases.rows("reference") if case["k"] == 10 and case["r"] == 1):
        support = np.array(case["support"].split(), int)
        block = certpca.load(data / f"{case['instance']}.npz").block(support, support)
        assert np.linalg.eigvalsh(block)[-1] == pytest.approx(case["best_value"], rel=1e-8)


def test_a_process_is_charged_its_own_memory():
    small, large = (harness.python("-c", f"held = b'x' * {megabytes} * 2**20") for megabytes in (0, 100))
    assert small.peak < 50
    assert 100 < large.peak < 150
