"""Small files that expand hugely or claim huge arrays, in every format."""

import bz2
import gzip
import io
import json
import resource
import struct
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pyreadstat
import scipy.io
import xlwt

MEMORY_CAP = 2 * 10**9
HUGE = (100_000, 100_000)
LARGE = (20_000, 20_000)  # a size that is allowed, in a file that is large enough to hold it


def npy_header(shape, descr="<f8"):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": shape})
    return header.getvalue()


def zipped(path, member, head, filler=b"", megabytes=0):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive, archive.open(member, "w") as file:
        file.write(head)
        for _ in range(megabytes):
            file.write(filler * 2**20)


def repeated(compress, unit, count=3000):
    """Compressed streams may follow one another, so gigabytes take no time to make."""
    return compress(unit * (2**20 // len(unit))) * count


def mat(path):
    scipy.io.savemat(path, {"X": np.ones((7, 9))})
    path.write_bytes(path.read_bytes().replace(struct.pack("<2i", 7, 9), struct.pack("<2i", *LARGE)))


def hdf5(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("X", LARGE, "f8", compression="gzip")
        for side in "obs", "var":
            file.create_group(side).attrs["_index"] = "names"
            file[side]["names"] = np.arange(2)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path)


def parquet(path, columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), path, compression="zstd", store_schema=False)


def long_text(path):
    repeats = pyarrow.DictionaryArray.from_arrays(np.zeros(10_000, "i4"), ["x" * 10**6])
    parquet(path, {"text": repeats})


def rds(*words):
    return b"X\n" + struct.pack(f">{3 + len(words)}i", 2, 0x40300, 0x20300, *words)


def rds_sequence(path):
    """R's compact form of 1:2000000000."""

    def symbol(name):
        return struct.pack(">4i", 2, 1, 0x40009, len(name)) + name

    head = b"X\n" + struct.pack(">4i", 3, 0x40300, 0x30500, 5) + b"UTF-8" + struct.pack(">i", 238)
    kind = symbol(b"compact_intseq") + symbol(b"base") + struct.pack(">5i", 2, 13, 1, 13, 254)
    path.write_bytes(head + kind + struct.pack(">2i3di", 14, 3, 2e9, 1, 1, 254))


def tenx(path):
    with h5py.File(path, "w") as file:
        file["matrix/shape"], file["matrix/barcodes"] = [10, 10], [b"A"]
        file.create_dataset("matrix/data", (10**10,), "i4", compression="gzip")


def struct_of_zeros(path):
    scipy.io.savemat(path, {"S": {"A": np.zeros((3000, 2000))}}, do_compression=True)


def claims_rows(path):
    pyreadstat.write_dta(pd.DataFrame({"a": [1.5, 2.5]}), path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<i", content, content.index(b"<N>") + 3, 2 * 10**9)
    path.write_bytes(content)


def zeros_from_spss(path):
    pyreadstat.write_sav(pd.DataFrame(np.zeros((64_000, 100))).add_prefix("v"), path, compress=True)


def far_old_cell(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    sheet.write(0, 0, 1)
    sheet.write(65535, 255, 1)
    book.save(path)


def family(path):
    """Each sample has a probe of its own, so the table grows with the square of the file."""
    sample = "^SAMPLE = s{0}\n!sample_table_begin\nID_REF\tVALUE\np{0}\t1\n!sample_table_end\n"
    path.write_text("".join(map(sample.format, range(20_000))))


BOMBS = {
    "sparse.arff": lambda p: p.write_text(
        "@relation r\n" + "@attribute a real\n" * 20_000 + "@data\n" + "{}\n" * 20_000
    ),
    "indented.arff": lambda p: p.write_text(
        "@relation r\n" + "@attribute a real\n" * 20_000 + "@data\n" + " {}\n" * 20_000
    ),
    "expands.arff.gz": lambda p: p.write_bytes(repeated(gzip.compress, b"0,0,0,0\n")),
    "index.libsvm": lambda p: p.write_text("1 1:1 2000000000:1\n0 1:2\n"),
    "family.soft": family,
    "tenx.h5": tenx,
    "plain.h5": lambda p: h5py.File(p, "w").create_dataset("a", LARGE, "f8", compression="gzip").file.close(),
    "struct.mat": struct_of_zeros,
    "expands.zsav": zeros_from_spss,
    "claims.dta": claims_rows,
    "far cell.xls": far_old_cell,
    "claims.npy": lambda p: p.write_bytes(npy_header(HUGE)),
    "claims.npz": lambda p: zipped(p, "A.npy", npy_header(LARGE)),
    "expands.npz": lambda p: zipped(p, "X.npy", npy_header((2**10, 2**16), "|u1"), b"\0", 64),
    "names.npz": lambda p: zipped(p, "feature_names.npy", npy_header((1000,), "<U100000000")),
    "sparse.npz": lambda p: np.savez(p, format="coo", shape=[10**9, 10**9], data=[1.0], row=[0], col=[0]),
    "sparse matrix.npz": lambda p: np.savez(p, format="coo", shape=LARGE, data=[1.0], row=[0], col=[0]),
    "expands.csv.gz": lambda p: p.write_bytes(repeated(gzip.compress, b"0,0,0,0\n")),
    "one line.csv.bz2": lambda p: p.write_bytes(repeated(bz2.compress, b"0")),
    "wide.csv.gz": lambda p: p.write_bytes(repeated(gzip.compress, b"0,", 30)),
    "tall.csv.gz": lambda p: p.write_bytes(repeated(gzip.compress, b"0\n", 30)),
    "words.csv.gz": lambda p: p.write_bytes(
        gzip.compress(b"0,0\n") + repeated(gzip.compress, b"ab," * 999 + b"\n", 30)
    ),
    "ragged.csv": lambda p: p.write_text("0," * 200_000 + "\n" + "0,0\n" * 200_000),
    "claims.mtx": lambda p: p.write_text("%%MatrixMarket matrix array real general\n100000 100000\n1\n"),
    "sparse.mtx": lambda p: p.write_text("%%MatrixMarket matrix coordinate real general\n9 9 9999999999\n"),
    "expands.mtx.gz": lambda p: p.write_bytes(repeated(gzip.compress, b"1 1 1\n")),
    "claims.mat": mat,
    "v73.mat": hdf5,
    "claims.h5ad": hdf5,
    "far cell.xlsx": far_cell,
    "expands.xlsx": lambda p: zipped(p, "xl/worksheets/sheet1.xml", b"", b" ", 40),
    "expands.parquet": lambda p: parquet(p, dict.fromkeys("abcdefghijklmnop", pyarrow.nulls(10**6, "int8"))),
    "long text.parquet": long_text,
    "expands.rds": lambda p: p.write_bytes(repeated(gzip.compress, b"\0")),
    "claims.rds": lambda p: p.write_bytes(rds(14, 2**31 - 1)),
    "claims a list.rds": lambda p: p.write_bytes(rds(19, 2**31 - 1)),
    "sequence.rds": rds_sequence,
}

_CHILD = """
import json, sys, time, certpca.io
for path in sys.argv[1:]:
    start, message = time.perf_counter(), None
    try:
        certpca.io.load(path)
    except certpca.InputError as error:
        message = str(error).removeprefix(path + ": ")
    print(json.dumps([message, time.perf_counter() - start]), flush=True)
"""


def outcomes(folder):
    """For each bomb, the refusal (or None) and its seconds, in one process under the memory cap."""
    for name, make in BOMBS.items():
        make(folder / name)
    child = subprocess.run(
        [sys.executable, "-c", _CHILD, *(folder / name for name in BOMBS)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        stdout=subprocess.PIPE,
        check=True,
    )
    return dict(zip(BOMBS, map(json.loads, child.stdout.splitlines()), strict=True))
