"""Whole `certpca tune` processes on planted factors: how often they find them, and how fast."""

import json
import tempfile
from collections import Counter

import numpy as np

from benchmarks.generated import planted
from benchmarks.harness import Parser, command, duration, row, table

DRAWS = 20
WIDE = "--k 5:50:5 --r 1:3"
FLAGS = WIDE, f"{WIDE} --standardize", f"{WIDE} --standardize --jobs 1", "--nonzeros 2:20:2 --r 1:3"


def tuned(X, flags):
    """What it suggests, and the process."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/x.npz", X=X)
        process = command("tune", f"{folder}/x.npz", "--json", *flags.split())
    result = json.loads(process.output)
    stopped = f" ({result['status']})" * (result["status"] != "finished")
    return "k = {k}, r = {r}".format(**result["best"]) + stopped, process


def show(name, flags, runs):
    counts = Counter(choice for choice, _ in runs).most_common()
    choices = "; ".join(choice + f" in {count} of {len(runs)}" * (len(runs) > 1) for choice, count in counts)
    slowest = max(process for _, process in runs)
    row(name, f"`{flags}`", choices, duration(slowest.seconds), duration(slowest.cpu))


def main():
    given = Parser(__doc__, ("draws", "wide"), data=False).parse_args()
    table("Three factors on 15 features", "Options", "Suggests", "Slowest", "Its CPU time")
    if "draws" in given.parts:
        flags = "--k 5:40:5 --r 1:5"
        show("500 x 150", flags, [tuned(planted(500, 150, seed), flags) for seed in range(DRAWS)])
    for flags in FLAGS if "wide" in given.parts else ():
        show("100 x 5,000", flags, [tuned(planted(100, 5000, strengths=(20, 15, 10)), flags)])


if __name__ == "__main__":
    main()
