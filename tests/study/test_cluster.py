import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import certpca
from certpca import InputError
from certpca.io.cluster import check_address
from certpca.study import open_study, plan_study, run_study
from certpca.study.folder import claim
from certpca.study.records import WORKERS_LOST, Record
from tests.oracles import brute_force
from tests.study.support import FIXTURE, HANG, WAIT, background, gone, started, stored, table, until

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.mark.parametrize("address", ["", ":8786", "tcp://127.0.0.1", "inproc://127.0.0.1/1/1", "tcp://[:x"])
def test_only_a_host_and_port_reach_dask(address):
    with pytest.raises(InputError, match="tcp://HOST:PORT"):
        check_address(address)


def test_the_missing_extra_is_named(write, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\.\[dask\]"):
        run_study(write("k = 2"), tmp_path / "out", scheduler="127.0.0.1:1")


def test_a_redo_that_cannot_start_keeps_the_rows(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    with pytest.raises(InputError):
        run_study(folder / "study.toml", folder, scheduler="127.0.0.1:1", redo=True)
    assert len(table(folder)) == stored(folder) == 7


def test_a_run_that_was_lost_with_its_workers_is_repeated(write, tmp_path):
    path, folder = write('k = 2\nbounds = "none"'), tmp_path / "out"
    with claim(folder, manifest := plan_study(path).manifest) as journal:
        journal.add(Record(key=manifest.runs[0].key, error=WORKERS_LOST), b"")
    assert [row["status"] for row in run_study(path, folder).rows] == ["finished"]


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().split()[3])


@pytest.mark.skipif(sys.platform != "linux", reason="this test watches processes through /proc")
def test_a_cluster_outlives_a_worker_and_needs_no_shared_files(write, marks, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    A = certpca.load(tmp_path / "small.npz").dense()
    contact, folder = tmp_path / "scheduler.json", tmp_path / "out"
    with ExitStack() as stack:

        def dask(role, *arguments):
            module = "-m", f"distributed.cli.dask_{role}"
            return stack.enter_context(background(*module, *arguments, *LOOPBACK, stderr=subprocess.DEVNULL))

        def study(path, **options):
            arguments = "study", path, "--output", folder, "--scheduler", address
            return stack.enter_context(background("-m", "certpca", *arguments, **options))

        monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")  # one loss fails its tasks
        scheduler = dask("scheduler", "--port", 0, "--scheduler-file", contact)
        until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        options = address, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path
        workers = {process.pid: process for process in (dask("worker", *options) for _ in range(2))}

        (tmp_path / "mine.py").write_text("from helping import first")
        (tmp_path / "helping.py").write_text("def first(problem):\n    return range(problem.k)")
        client = study(
            write(f'primals = "mine:first"\nbounds = "diagonal"\nk = [2, 3, 4, 5]\nseeds = [0, {WAIT}]')
        )
        first, _ = until(lambda: len(started(marks, WAIT)) == 2 and started(marks, WAIT))
        (tmp_path / "small.npz").rename(tmp_path / "hidden.npz")
        (tmp_path / "helping.py").unlink()
        workers[parent(parent(first["pid"]))].kill()
        until(lambda: gone(first["pid"]))
        (marks / "go").touch()
        assert client.wait(90) == 0
        rows = open_study(folder).rows
        assert [(row["k"], row["seed"]) for row in rows] == [(k, s) for k in (2, 3, 4, 5) for s in (0, WAIT)]
        assert all(row["value"] <= brute_force(A, row["k"], 1) <= row["upper_bound"] for row in rows)
        assert all(row["support"] == list(range(row["k"])) for row in rows)
        assert stored(folder) == 8
        assert [run["k"] for run in started(marks, WAIT)].count(first["k"]) == 2

        hanging = write(f'bounds = "diagonal"\nk = 2\nseeds = {HANG}', '"hidden.npz"')
        client = study(hanging)
        (hung,) = until(lambda: started(marks, HANG))
        client.kill()
        until(lambda: gone(hung["pid"]), 30)

        client = study(hanging, stderr=subprocess.PIPE, text=True)
        (hung,) = until(lambda: started(marks, HANG)[1:])
        scheduler.kill()
        messages = client.communicate(timeout=60)[1]
        assert (client.returncode, stored(folder)) == (1, 8)
        assert "The cluster failed" in messages
        assert "Traceback" not in messages
        until(lambda: gone(hung["pid"]), 20)
    assert not (marks / "off-loopback").exists()
