"""Whatever is done to a table, the readers end in a result or in a message of their own."""

import random

import numpy as np
import pytest

from certpca import InputError, Instance
from certpca.io import load
from certpca.io.solutions import read_solution

PIECES = [
    *',;\t |"\n\r#.-e%0',
    "",
    "\n\n",
    "NA",
    "inf",
    "1e400",
    "1e308",
    "\0",
    "\xff",
    "Total",
    "id",
    "1,5",
    "²",
]


def mutated(text, rng):
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at = rng.randrange(len(text) + 1)
        if rng.random() < 0.1:
            lines = text.splitlines(keepends=True)
            text = "".join(rng.choices(lines, k=rng.randrange(len(lines) + 1))) if lines else text
        else:
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 3, 40, 400]) :]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_mutated_tables(seed, frame, write):
    rng = random.Random(seed)
    corr = frame.corr().round(2)
    samples = [
        frame.to_csv(),
        frame[:3].to_csv(sep=";", decimal=",", header=False),
        corr.where(np.tri(6, dtype=bool)).to_csv(sep="\t"),
        corr.iloc[:, :2].to_csv(sep=" ", index_label=False),
        "1,2\n2,5\n",
        "height\ncount\n",
    ]
    instance, read, messages = Instance.from_data(frame), 0, []
    for _ in range(200):
        path = write(mutated(rng.choice(samples), rng))
        options = {name: rng.choice([None, None, True, False]) for name in ("header", "row_names")}
        try:
            assert np.isfinite(load(path, transpose=rng.random() < 0.2, **options).dense()).all()
            read += 1
        except InputError as error:
            messages.append(str(error))
        try:
            assert len(read_solution(instance, path).support) > 0
        except InputError as error:
            messages.append(str(error))
    assert read > 10
    # "Cannot read" wraps an exception that the reader did not foresee.
    assert not [message for message in messages if "Cannot read" in message]
