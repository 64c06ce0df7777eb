"""The readers, in CPU time without imports. It fails if a file past the limits is not refused in 5 s.

formats    each format, at a usual size and at ten times it
polars     a CSV of 1,000,000 x 50, beside `polars.read_csv`
refusals   files past the limits, under a cap on memory
"""

import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import polars
import rdata
import scipy.io
from scipy import sparse

from benchmarks.generated import noise
from benchmarks.harness import Parser, duration, python, row, table
from tests.io.bombs import outcomes
from tests.io.test_formats import save_v73

REFUSAL_SECONDS = 5


def save_xlsx(path, frame):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in [list(frame), *frame.to_numpy().tolist()]:
        sheet.append(cells)
    book.save(path)


def mostly_zero(frame):
    return sparse.csr_array(frame.where(frame > 1.5, 0).to_numpy())


# name: the usual shape, the larger one, and how to write it
WIDE, TALL = ((200, 2_000), (200, 20_000)), ((20_000, 20), (200_000, 20))
CASES = {
    "wide.csv": (*WIDE, lambda p, f: f.to_csv(p)),
    "tall.csv": (*TALL, lambda p, f: f.to_csv(p)),
    "commas.csv": (*WIDE, lambda p, f: f.round(4).to_csv(p, sep=";", decimal=",")),
    "wide.csv.gz": (
        *WIDE,
        lambda p, f: f.round(4).to_csv(p, compression={"method": "gzip", "compresslevel": 1}),
    ),
    "a.npy": (*WIDE, np.save),
    "a.npz": (*WIDE, lambda p, f: np.savez(p, X=f, feature_names=list(f))),
    "sparse.npz": (*WIDE, lambda p, f: sparse.save_npz(p, mostly_zero(f))),
    "a.mtx": (*WIDE, lambda p, f: scipy.io.mmwrite(p, mostly_zero(f))),
    "v5.mat": (*WIDE, lambda p, f: scipy.io.savemat(p, {"X": f.to_numpy()})),
    "v73.mat": (*WIDE, lambda p, f: save_v73(p, f.to_numpy())),
    "a.h5ad": (*WIDE, lambda p, f: anndata.AnnData(f).write_h5ad(p)),
    "a.parquet": (*WIDE, lambda p, f: f.to_parquet(p)),
    "a.rds": (*WIDE, lambda p, f: rdata.write_rds(p, f.to_numpy(), compression=None)),
    "a.xlsx": ((200, 500), (200, 5_000), save_xlsx),
}

# The first reading pays for imports, and the second shows the reader alone.
CHILD = """
import sys, time, {module}
{module}.{read}(sys.argv[1])
started = time.process_time()
{module}.{read}(sys.argv[1])
print(time.process_time() - started)
"""


def read(path, function="certpca.load"):
    """The CPU seconds of a reading, and its process's peak of memory in MB."""
    module, name = function.split(".")
    process = python("-c", CHILD.format(module=module, read=name), path)
    return float(process.output), process.peak


def formats(folder):
    table("File", "Shape", "CPU time", "Ten times it", "CPU time", "Peak memory")
    for name, (*shapes, write) in CASES.items():
        cells = []
        for n, d in shapes:
            write(folder / name, pd.DataFrame(noise(n, d)).add_prefix("gene").add_prefix("sample", axis=0))
            seconds, peak = read(folder / name)
            cells += [f"{n:,} x {d:,}", duration(seconds)]
        row(f"`{name}`", *cells, f"{peak:.0f} MB")


def against_polars(folder):
    """Polars' frame, and our instance, which adds the hash and the covariance. Best of two."""
    values, path = noise(1_000_000, 50), folder / "million.csv"
    table("1,000,000 x 50", "Reader", "CPU time", "Peak, in copies of the array")
    for title, numbers in ("4 decimals", values.round(4)), ("17 digits", values):
        polars.DataFrame(numbers).write_csv(path)
        for function in "polars.read_csv", "certpca.load":
            seconds, peak = min(read(path, function) for _ in range(2))
            row(title, f"`{function}`", duration(seconds), f"{peak * 2**20 / values.nbytes:.1f}")


def refusals(folder):
    table("File", "Refused in", "Message")
    found = outcomes(folder)
    for name, (message, seconds) in found.items():
        row(f"`{name}`", duration(seconds), str(message).replace(f"{folder}/", "")[:80])
    if any(message is None or seconds > REFUSAL_SECONDS for message, seconds in found.values()):
        sys.exit("A file was not refused in time.")


def main():
    parts = {"formats": formats, "polars": against_polars, "refusals": refusals}
    for name in Parser(__doc__, parts, data=False).parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
