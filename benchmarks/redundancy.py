"""How well 50 chosen genes predict the others, beside 50 random ones: python benchmarks/redundancy.py DATA"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

import certpca
from certpca.report.phrases import copies

NAMES = ("allaml", "glioma", "leukemia", "prostate")
K, R, DRAWS, FOLDS = 50, 3, 5, 5


def predicted(train: np.ndarray, test: np.ndarray, genes: np.ndarray) -> float:
    """The held-out R^2 of the other genes, by ridge regression on these."""
    model = RidgeCV(np.logspace(-1, 3, 9)).fit(train[:, genes], np.delete(train, genes, axis=1))
    others = np.delete(test, genes, axis=1)
    return 1 - np.square(others - model.predict(test[:, genes])).sum() / np.square(others).sum()


def chosen(X: np.ndarray) -> certpca.Result:
    return certpca.solve(certpca.Instance.from_data(X, standardize=True), K, R, bound="none", time_limit=10)


def main(folder: str) -> None:
    rng = np.random.default_rng(0)
    print("| Data | Near-copies | Scores reproduce | PCA's do | R^2 from chosen | From random |")
    for name in NAMES:
        X, folds = np.load(Path(folder, f"{name}.npz"))["X"].astype(float), []
        for seen, held in KFold(FOLDS, shuffle=True, random_state=0).split(X):
            Z = (X - X[seen].mean(axis=0)) / np.where((spread := X[seen].std(axis=0)) > 0, spread, np.inf)
            draws = [rng.choice(X.shape[1], K, replace=False) for _ in range(DRAWS)]
            own, *random = (predicted(Z[seen], Z[held], genes) for genes in (chosen(X[seen]).support, *draws))
            folds.append((own, np.mean(random)))
        whole = chosen(X)
        shares = whole.reproduced_ratio, whole.pca_reproduced_ratio, *np.mean(folds, axis=0)
        print(f"| {name} | {copies(whole)} |", " | ".join(f"{share:.0%}" for share in shares), "|")


if __name__ == "__main__":
    main(sys.argv[1])
