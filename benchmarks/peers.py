"""certpca beside other tools, at r = 1: python -m benchmarks.peers DATA

abess and scikit-learn give no bound. Their value is refitted on the features that they choose. scikit-learn
takes a penalty, which is bisected until it gives at most k features; only its best single fit is timed.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from abess.decomposition import SparsePCA as Abess
from sklearn.decomposition import SparsePCA

import certpca
from certpca.primal.solution import fit

ROWS = [("eisen2", 20), ("communities", 10), ("colon", 10), ("lymphoma", 10), ("reddit", 10)]


def timed(work, *arguments, **keywords):
    started = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - started


def samples_of(A):
    """Centred data whose Gram matrix is the positive part of A."""
    values, vectors = np.linalg.eigh(A)
    kept = values > 1e-9 * values[-1]
    half = (vectors[:, kept] * np.sqrt(values[kept] / 2)).T
    return np.vstack([half, -half])


def abess(A, k):
    Sigma = A + 1e-6 * A.diagonal().max() * np.eye(len(A))  # it refuses what rounding has made indefinite
    model, seconds = timed(Abess(support_size=k).fit, Sigma=Sigma)
    return np.flatnonzero(model.coef_), seconds


def scikit_learn(instance, X, k):
    low, high, best = 0.0, float(np.sqrt((X**2).sum(axis=0).max())), (-np.inf, None, None)
    for _ in range(12):
        model, seconds = timed(SparsePCA(1, alpha=(low + high) / 2, random_state=0).fit, X)
        support = np.flatnonzero(model.components_)
        low, high = (model.alpha, high) if len(support) > k else (low, model.alpha)
        if 0 < len(support) <= k:
            best = max(best, (fit(instance, support, 1).value, support, seconds), key=lambda found: found[0])
        if len(support) == k:
            break
    return best[1:]


def main(data: Path) -> None:
    warnings.simplefilter("ignore")
    print("| Instance | k | certpca | `--bound none` | `socip-impl` | abess | scikit-learn |")
    print("|---|---|---|---|---|---|---|")
    certpca.solve(certpca.Instance.from_matrix(np.eye(3)), 2)  # loads the kernels
    for name, k in ROWS:
        instance = certpca.load(data / f"{name}.npz")
        ours, alone = certpca.solve(instance, k), certpca.solve(instance, k, bound="none")
        cells = [f"{ours.value:.6g}, {ours.gap:.3%}, {ours.seconds:.3f} s"]
        cells.append(f"{alone.value / ours.value:.2%}, {alone.seconds:.3f} s")
        try:
            model = certpca.solve(instance, k, bound="socip-impl")
            cells.append(f"{model.gap:.2%}, {model.seconds:.1f} s")
        except certpca.InputError:
            cells.append("too large")
        A = instance.dense()
        for support, seconds in abess(A, k), scikit_learn(instance, samples_of(A), k):
            share = fit(instance, support, 1).value / ours.value
            cells.append(
                f"{share:.2%}, {seconds:.3f} s" + f" ({len(support)} features)" * (len(support) != k)
            )
        print(f"| {name} | {k} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
