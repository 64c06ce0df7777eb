"""Time `certpca tune` processes, and count how often they find a planted pair: python benchmarks/tune.py"""

import json
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np

DRAWS = 20
WIDE = "--k 5:50:5 --r 1:3"


def planted(n: int, d: int, seed: int, strengths: tuple[float, ...] = (4, 3, 2), size: int = 5) -> np.ndarray:
    """Unit noise, and for each strength a factor of that variance on a group of its own."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    for group, strength in zip(
        rng.permutation(d)[: size * len(strengths)].reshape(-1, size), strengths, strict=True
    ):
        X[:, group] += rng.normal(size=(n, 1)) * np.sqrt(strength / size)
    return X


def tuned(X: np.ndarray, flags: str, folder: str) -> tuple[dict, float, float]:
    """The result, and the wall and CPU seconds of the process and its helpers."""
    np.savez(f"{folder}/x.npz", X=X)
    command = [sys.executable, "-m", "certpca", "tune", "x.npz", "--json", *flags.split()]
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)
    return result, time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        runs = [tuned(planted(500, 150, seed), "--k 5:40:5 --r 1:5", folder) for seed in range(DRAWS)]
        found = sum((result["best"]["k"], result["best"]["r"]) == (15, 3) for result, _, _ in runs)
        slowest = max(wall for _, wall, _ in runs)
        print(f"500 x 150: (15, 3) in {found} of {DRAWS} draws, slowest {slowest:.1f} s")
        met = found >= 0.9 * DRAWS and slowest <= 10
        for flags in (
            WIDE,
            f"{WIDE} --standardize",
            f"{WIDE} --standardize --jobs 1",
            "--nonzeros 2:20:2 --r 1:3",
        ):
            result, wall, cpu = tuned(planted(100, 5000, 0, (20, 15, 10)), flags, folder)
            best = result["best"]["k"], result["best"]["r"]
            print(f"100 x 5,000 {flags}: {best}, {result['status']}, {wall:.1f} s wall, {cpu:.1f} s CPU")
            met &= result["status"] == "finished" or "--jobs" in flags
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
