"""The reader of tall text gives what the reader of cells gives: the same bits, names, notes and refusals."""

import gzip

import numpy as np
import pandas as pd
import pytest

from certpca import InputError, load
from certpca.io.readers import tall
from certpca.io.readers.text import Text

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    rng.normal(size=(1500, 4)) * 10.0 ** rng.integers(-30, 12, (1500, 4)), columns=list("abcd")
)


def with_cell(cell, **keywords):
    frame = FRAME.astype(object)
    frame.iloc[700, 2] = cell
    return frame.to_csv(**keywords)


REGULAR = {
    "17 digits": FRAME.to_csv(index=False),
    "40 digits": FRAME.to_csv(index=False, header=False, float_format="%.40g"),
    "labels": FRAME.assign(site="a, b", ok=FRAME.a > 0).rename(index="{:05}".format).to_csv(quoting=1),
    "title and remark": "A title\n\n" + FRAME.to_csv(sep="\t", lineterminator="\r\n") + "\nSource: ours",
    "decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "empty cell": with_cell(""),
    "NA": with_cell("NA"),
    "word": with_cell("oops"),
    "thousands": with_cell("1,234.5"),
    "rounded": with_cell(str(2**53 + 1)),
    "infinity": with_cell("inf"),
}
IRREGULAR = {
    "long row": with_cell("1|2", sep="\t").replace("|", "\t"),
    "blank line": FRAME.to_csv().replace("\n700,", "\n\n700,"),
    "break in a cell": FRAME.assign(note=["x"] * 700 + ["y\nz"] * 800).to_csv(),
    "Windows-1252": FRAME.assign(note=["x"] * 700 + ["é"] + ["x"] * 799).to_csv().encode("cp1252"),
}


def outcome(path):
    try:
        instance = load(path, missing="drop-samples")
    except InputError as error:
        return str(error)
    return instance.matrix.digest(2), instance.feature_names, instance.sample_names, instance.notes


@pytest.mark.parametrize("form", REGULAR | IRREGULAR)
@pytest.mark.parametrize("packed", [False, True])
def test_both_readers_agree(form, packed, write, monkeypatch):
    content = (REGULAR | IRREGULAR)[form]
    content = content.encode() if isinstance(content, str) else content
    path = write(gzip.compress(content), "a.csv.gz") if packed else write(content)
    expected, loaded, by_cells = outcome(path), Text._loaded, []
    monkeypatch.setattr(tall, "LEAST_BYTES", 0)
    monkeypatch.setattr(tall, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(tall, "_PIECE", 2**12)
    monkeypatch.setattr(Text, "_loaded", lambda *arguments: by_cells.append(1) or loaded(*arguments))
    assert outcome(path) == expected
    assert bool(by_cells) == (form in IRREGULAR)
