"""`alternatives` on the benchmark data: python -m benchmarks.alternatives DATA_FOLDER [--wider]."""

import argparse
import json
import time
from pathlib import Path

import certpca

# (data, standardised, k, r, margin)
TARGETS = [(name, False, 10, 2, 0.01) for name in ("colon", "lymphoma", "reddit", "prostate")]
WIDER = [
    ("arcene", False, 10, 2, 0.01),
    ("pcmac", False, 10, 2, 0.01),
    ("pie", False, 10, 2, 0.01),
    ("colon", False, 20, 3, 0.01),
    ("lymphoma", False, 20, 2, 0.02),
    ("reddit", False, 20, 3, 0.01),
    ("prostate", False, 30, 2, 0.01),
    ("prostate", False, 10, 2, 0.06),
    ("prostate", False, 10, 2, 0.1),
    ("colon", True, 10, 1, 0.01),
    ("allaml", True, 10, 1, 0.01),
    ("colon", True, 10, 2, 0.01),
]


def row(folder, name, standardize, k, r, within, time_limit=30, **options):
    instance = certpca.load(folder / f"{name}.npz", standardize=standardize)
    result = certpca.alternatives(
        instance, k, r, within=within, time_limit=time_limit, certificate=True, **options
    )
    started = time.perf_counter()
    verdict = certpca.verify(instance, result.certificate)
    assert verdict, verdict.reason
    counts = map(len, (result.always, result.sometimes, result.undecided))
    sizes = (f"{len(each) / 1000:,.0f}" for each in (result.certificate, json.dumps(result.to_dict())))
    seconds = f"{result.seconds:.1f}", f"{time.perf_counter() - started:.1f}"
    cells = name + ", standardised" * standardize, k, r, within, *counts, *seconds, *sizes
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wider", action="store_true")
    arguments = parser.parse_args()
    print("| Data | k | r | Within | Always | Sometimes | Undecided | s | Verify, s | Proof, kB | JSON, kB |")
    print("|---" * 11 + "|")
    for case in TARGETS + WIDER * arguments.wider:
        print(row(arguments.folder, *case), flush=True)
