"""Write the example instances from the data sets that scikit-learn bundles."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

if __name__ == "__main__":
    for name, data in ("breast_cancer", load_breast_cancer()), ("digits", load_digits()):
        path = Path(__file__).with_name(f"{name}.npz")
        np.savez_compressed(path, X=data.data, feature_names=np.array(data.feature_names))
