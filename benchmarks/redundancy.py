"""How well 50 chosen genes predict the others, beside 50 random ones."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

import certpca
from benchmarks import cases
from benchmarks.harness import Parser, row, table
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


def main() -> None:
    given = Parser(__doc__, NAMES).parse_args()
    rng = np.random.default_rng(0)
    reproduced = "The scores reproduce", "Ordinary PCA's do"
    table("Data", "Near-copies among the 50", *reproduced, "R^2 from the chosen genes", "From random genes")
    for name in given.parts:
        X, folds = np.load(cases.path_of(given.data, name))["X"].astype(float), []
        for seen, held in KFold(FOLDS, shuffle=True, random_state=0).split(X):
            Z = (X - X[seen].mean(axis=0)) / np.where((spread := X[seen].std(axis=0)) > 0, spread, np.inf)
            draws = [rng.choice(X.shape[1], K, replace=False) for _ in range(DRAWS)]
            own, *random = (predicted(Z[seen], Z[held], genes) for genes in (chosen(X[seen]).support, *draws))
            folds.append((own, np.mean(random)))
        whole = chosen(X)
        shares = whole.reproduced_ratio, whole.pca_reproduced_ratio, *np.mean(folds, axis=0)
        row(name, copies(whole), *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
