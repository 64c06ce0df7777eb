"""Made-up data. Each function gives the same numbers for the same arguments."""

import numpy as np
from scipy import sparse


def noise(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def factors(n, d, seed=0):
    """10 Gaussian factors with loadings of 0.3 and unit noise, each feature rescaled."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 10)) @ (0.3 * rng.standard_normal((10, d))) + rng.standard_normal((n, d))
    return X * np.exp(0.3 * rng.standard_normal(d))


def planted(n, d, seed=0, strengths=(4, 3, 2), size=5):
    """Unit noise, and for each strength a factor of that variance on a group of its own."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    groups = rng.permutation(d)[: size * len(strengths)].reshape(-1, size)
    for group, strength in zip(groups, strengths, strict=True):
        X[:, group] += rng.normal(size=(n, 1)) * np.sqrt(strength / size)
    return X


def words(documents, d, seed=0):
    """Counts of 150 words a document from 20 topics, with Zipf frequencies."""
    rng = np.random.default_rng(seed)
    topics = rng.gamma(0.3, size=(20, d)) / np.arange(10, d + 10)
    drawn = [rng.choice(d, (documents // 20, 150), p=topic / topic.sum()) for topic in topics]
    rows = np.repeat(np.arange(documents), 150)
    return sparse.csr_array((np.ones(len(rows)), (rows, np.ravel(drawn))), shape=(documents, d))


def cells(count, genes=20_000, types=10, seed=0):
    """Single-cell counts, about 3.5% full. Each type of cell raises 100 genes eightfold."""
    rng = np.random.default_rng(seed)
    common, blocks = rng.lognormal(sigma=1.6, size=genes), []
    for _ in range(types):
        rates = common * np.where(rng.permutation(genes) < 100, 8, 1)
        depths = rng.poisson(rng.lognormal(np.log(780), 0.3, count // types))
        reads = (
            np.repeat(np.arange(len(depths)), depths),
            rng.choice(genes, depths.sum(), p=rates / rates.sum()),
        )
        places = tuple(index.astype(np.int32) for index in reads)
        blocks.append(sparse.csr_array((np.ones(depths.sum(), np.float32), places), (len(depths), genes)))
    return sparse.vstack(blocks, format="csr")
