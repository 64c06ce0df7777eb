"""`alternatives`: how many features it settles, and what the proof costs."""

import json
import sys

import certpca
from benchmarks import cases
from benchmarks.harness import Parser, duration, figure, row, table, timed

# (data, k, r, margin)
SETS = {
    "usual": [(name, 10, 2, 0.01) for name in ("colon", "lymphoma", "reddit", "prostate")],
    "wider": [
        *((name, 10, 2, 0.01) for name in ("arcene", "pcmac", "pie")),
        ("colon", 20, 3, 0.01),
        ("lymphoma", 20, 2, 0.02),
        ("reddit", 20, 3, 0.01),
        ("prostate", 30, 2, 0.01),
        ("prostate", 10, 2, 0.06),
        ("prostate", 10, 2, 0.1),
        ("colon-std", 10, 1, 0.01),
        ("allaml-std", 10, 1, 0.01),
        ("colon-std", 10, 2, 0.01),
    ],
}


def main():
    given = Parser(__doc__, ["usual"], ["wider"], time_limit=30).parse_args()
    table("Data", "k", "r", "Within", "Always", "Sometimes", "Undecided", "Solve", "Verify", "Proof", "JSON")
    for name, k, r, within in (case for part in given.parts for case in SETS[part]):
        instance, limit = cases.load(given.data, name), given.time_limit
        result = certpca.alternatives(instance, k, r, within=within, time_limit=limit, certificate=True)
        verdict, check = timed(certpca.verify, instance, result.certificate)
        if not verdict:
            sys.exit(verdict.reason)
        counts = map(len, (result.always, result.sometimes, result.undecided))
        sizes = (
            f"{figure(len(each) / 1000)} kB" for each in (result.certificate, json.dumps(result.to_dict()))
        )
        row(
            cases.title(name),
            k,
            r,
            f"{within:.0%}",
            *counts,
            duration(result.seconds),
            duration(check),
            *sizes,
        )


if __name__ == "__main__":
    main()
