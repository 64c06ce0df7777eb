"""Large files, and a long search. Each is a whole process, at default settings.

cells     cells20k.h5ad and cells200k.h5ad, of 20,000 genes
parquet   tall.parquet, of 3,000,000 x 100, also by pandas and on two Dask workers
memory    the peak of memory, minute by minute, of a 10-minute search

Files that the folder of --files lacks are generated there. They take 3.7 GB.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import anndata
import pandas as pd
from distributed import LocalCluster

import certpca
from benchmarks import generated
from benchmarks.harness import Parser, command, duration, outcome, python, row, table
from certpca.atomic import replacing

MINUTES = 10
PANDAS = "import numpy, pandas, sys; numpy.cov(pandas.read_parquet(sys.argv[1]), rowvar=False)"
WRITERS = {
    "cells20k.h5ad": lambda path: anndata.AnnData(generated.cells(20_000)).write_h5ad(path),
    "cells200k.h5ad": lambda path: anndata.AnnData(generated.cells(200_000)).write_h5ad(path),
    "tall.parquet": lambda path: (
        pd.DataFrame(generated.factors(3_000_000, 100))
        .add_prefix("x")
        .to_parquet(path, row_group_size=100_000)
    ),
}


def ready(path):
    """The file, made if need be, and read once so that no process is timed on a cold disk."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            WRITERS[path.name](draft)
    with path.open("rb") as file:
        while file.read(2**24):
            pass
    return path


def show(name, process, result="", search=""):
    row(name, result, search, duration(process.seconds), f"{process.peak:,.0f} MB")


def solved(name, path, *flags):
    process = command("solve", path, "--k=10", "--json", *flags)
    result = json.loads(process.output)
    show(name, process, outcome(result["status"], result["gap"]), duration(result["seconds"]))
    return result


def cells(files, proof):
    solved("20,000 cells, r = 2", ready(files / "cells20k.h5ad"), "--r=2")
    solved("200,000 cells, r = 2", path := ready(files / "cells200k.h5ad"), "--r=2")
    flags = "--r=2", "--standardize", "--time-limit=5", f"--certificate={proof}"
    solved("The same with `--standardize --time-limit 5`", path, *flags)
    show("`verify` of that", command("verify", path, proof, "--standardize"), "valid")


def parquet(files, proof):
    alone = solved("Parquet, 3,000,000 x 100, r = 1", path := ready(files / "tall.parquet"))
    show("The same by `pandas.read_parquet` and `numpy.cov`", python("-c", PANDAS, path))
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        flags = f"--scheduler={cluster.scheduler_address}", f"--certificate={proof}"
        shared = solved("The same on two Dask workers (the client's memory)", path, *flags)
    show("`verify` of that, without Dask", command("verify", path, proof), "valid")
    if shared["support"] != alone["support"]:
        sys.exit("The workers' support is not that of one machine.")


def memory(proof):
    peaks = {}

    def note(progress):
        peaks[int(progress.seconds // 60) + 1] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

    instance = certpca.Instance.from_data(generated.noise(200, 150), standardize=True)
    certpca.solve(instance, 30, 2, time_limit=60 * MINUTES, certificate=proof, progress=note)
    table("Minute", *peaks)
    row("Peak, MB", *peaks.values())


def main():
    parser = Parser(__doc__, ("cells", "parquet"), ("memory",), data=False)
    parser.add_argument("--files", type=Path, metavar="FOLDER", help="keeps the files (a temporary folder)")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files, proof = given.files or Path(scratch), Path(scratch, "proof")
        if "memory" in given.parts:  # first, since it reads this process's own peak
            memory(proof)
        if parts := [part for part in (cells, parquet) if part.__name__ in given.parts]:
            table("Work, at k = 10", "Result", "Search", "Whole process", "Peak memory")
        for part in parts:
            part(files, proof)


if __name__ == "__main__":
    main()
