"""Peak memory, minute by minute, of a search that does not end: python benchmarks/memory.py [CERTIFICATE]"""

import resource
import sys

import numpy as np

import certpca

MINUTES = 10


def main(certificate: str | None = None) -> None:
    peaks = {}

    def note(progress: certpca.Progress) -> None:
        peaks[int(progress.seconds // 60)] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

    noise = certpca.Instance.from_data(np.random.default_rng(0).standard_normal((200, 150)), standardize=True)
    result = certpca.solve(noise, 30, 2, time_limit=60 * MINUTES, certificate=certificate, progress=note)
    print(f"{result.status} after {result.seconds:.1f} s and {result.nodes} nodes, gap {result.gap:.2%}")
    print("MB by the end of each minute:", *peaks.values())


if __name__ == "__main__":
    main(*sys.argv[1:])
