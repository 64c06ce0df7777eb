"""Each job at a usual size and at ten times it: python -m benchmarks.scaling DATA"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import certpca
from benchmarks.reference import factors
from certpca import relaxations


def seconds(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def command(*arguments):
    subprocess.run([sys.executable, "-m", "certpca", *map(str, arguments)], check=True, capture_output=True)


def counts(documents, words):
    """Word counts from 20 topics, with Zipf frequencies."""
    rng = np.random.default_rng(1)
    topics = rng.gamma(0.3, size=(20, words)) / np.arange(10, words + 10)
    drawn = [rng.choice(words, (documents // 20, 150), p=topic / topic.sum()) for topic in topics]
    rows = np.repeat(np.arange(documents), 150)
    return sparse.csr_array((np.ones(len(rows)), (rows, np.ravel(drawn))), shape=(documents, words))


def jobs(X, folder):
    file, proof = folder / "data.npz", folder / "proof"
    sparse.save_npz(file, X) if sparse.issparse(X) else np.savez(file, X=X)
    instance = certpca.load(file)
    return {
        "solve": seconds(certpca.solve, instance, 10, 2, certificate=proof),
        "verify": seconds(certpca.verify, instance, proof),
        "audit": seconds(certpca.audit, instance, list(range(10)), r=2),
        "path, 3 k": seconds(certpca.path, instance, [4, 6, 8], 2),
        "estimator": seconds(certpca.CertifiedSparsePCA(2, 10).fit_transform, X),
        "command": seconds(command, "solve", file, "--k", 10, "--r", 2),
    }


def main(data: Path) -> None:
    eisen = certpca.load(data / "eisen2.npz")
    certpca.solve(eisen, 10, 2)  # loads the kernels
    together = min(seconds(certpca.path, eisen, range(2, 31), 2) for _ in range(3))
    apart = sum(min(seconds(certpca.solve, eisen, k, 2) for _ in range(3)) for k in range(2, 31))
    print(f"eisen2, k = 2 to 30: path {together:.2f} s, solves {apart:.2f} s, ratio {together / apart:.2f}")

    rng = np.random.default_rng(1)
    tall = rng.standard_normal((100_000, 200)) @ np.linalg.cholesky(np.cov(factors(200, 1).T) + np.eye(200)).T
    pairs = {
        "100 x 2,000 and 20,000 features": (factors(2000, 1), factors(20_000, 1)),
        "10,000 and 100,000 samples x 200": (tall[:10_000], tall),
        "sparse, 5,000 x 5,000 and 50,000 words": (counts(5000, 5000), counts(5000, 50_000)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, pair in pairs.items():
            usual, large = (jobs(X, Path(folder)) for X in pair)
            print(
                name,
                *(f"  {job:10}{usual[job]:7.2f} s{large[job]:7.2f} s" for job in usual),
                sep="\n",
                flush=True,
            )

    print("model builds at 30 and 300 features")
    instances = [certpca.Instance.from_data(factors(d, 1)) for d in (30, 300)]
    for name in filter(relaxations.uses_solver, relaxations.BOUNDS):
        for builder in ("cvxpy",) if name.endswith("sdp") else ("pyomo", "cvxpy"):
            _, *times = (
                seconds(relaxations.build, x, 10, 2, name, builder=builder) for x in instances[:1] + instances
            )
            print(f"  {name:14}{builder}{times[0]:7.2f} s{times[1]:7.2f} s", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
