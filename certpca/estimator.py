"""`CertifiedSparsePCA`, a scikit-learn transformer over `solve`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from certpca.arrays import Floats
from certpca.core.matrix.base import Covariance
from certpca.core.matrix.checks import WHOLE, check_unchanged
from certpca.core.problem import Features, feature_indices
from certpca.core.separate.problem import Counts
from certpca.errors import InputError
from certpca.instance import Instance, Position
from certpca.io.readers.annotated import array_of
from certpca.io.stream import Stream
from certpca.io.table import is_dask
from certpca.likelihood import HeldOut, Training
from certpca.options import Limits, Reading
from certpca.primal import Primal
from certpca.primal.solution import as_given, in_span
from certpca.report import phrases
from certpca.rotation import Rotation
from certpca.solve import solve

DEFAULT_FEATURES = 10  # few enough to read, and to prove optimal within seconds on most data
_FORMATS = ["csr", "csc"]
_PRECISIONS = [np.float64, np.float32]


class CertifiedSparsePCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Orthonormal components that share a few features, with a proof of how far from the best they can be.

    Maximises Tr(V'AV) over V with `n_components` orthonormal columns and `n_features_to_select` nonzero rows,
    where A is the covariance of X (divisor n - 1). X may be an array, a DataFrame, a sparse matrix or an
    AnnData. Data that is Dask's, or backed by a file, is passed over in blocks.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, r.
    n_features_to_select : int or None, default=None
        None is 10, or `n_components` or the number included if that is more, or every allowed feature if
        there are fewer.
    nonzeros : int, sequence of int or None, default=None
        In place of `n_features_to_select`: how many features each component has of its own. One count serves
        all `n_components`. Several counts set the number of components, if that is left at 1.
    rotate : {"varimax"} or None, default=None
        Turn components that share their features within their span, so that each is easier to read. Their
        scores may then be correlated. The value, the bound and the certificate are unchanged.
    standardize : bool, default=False
        Scale each feature to variance 1. A constant feature contributes nothing.
    gap : float, default=1e-4
        Stop once no choice of features can be better by more than this fraction.
    time_limit : float, default=60
        Stop after this many seconds, with a `ConvergenceWarning`. The bound still holds.
    include, exclude : sequence of int or str, default=()
        Features to force in or keep out, by position or column name. A number that is one column's label and
        another's position is refused: write "3" for the label, or "index:3".
    primal : str or callable, default="portfolio"
        The solution method, as in `certpca.solve`: one of ours by name, or your own function.
    primal_options : dict or None, default=None
        Its settings.
    keep_certificate : bool, default=True
        False saves the memory of `certificate_`, which grows with the length of the search.
    threads : int or None, default=None
        None is every core.
    random_state : int, RandomState or None, default=0
        Seeds the search for a solution.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        By decreasing variance (with `nonzeros`, among equal counts), each with its largest loading positive.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's variance, and its share of the total.
    noise_variance_ : float
        The variance in each direction off the components, as `score` models it.
    mean_, scale_ : ndarray of shape (n_features,)
        What `transform` subtracts and divides by. A scale is 1 unless standardised and not constant.
    column_labels_ : tuple of str or None
        A frame's column labels as text, even if they are numbers. None for an array, or for 0, 1, 2, ...
    selected_features_ : ndarray of str
        The names of the chosen features.
    value_, upper_bound_, gap_, status_
        `value_ <= optimum <= upper_bound_`, as in `certpca.Result`.
    certificate_ : bytes or None
        The proof, for `certpca.verify`.
    result_ : certpca.Result
        For plots and reports. It keeps no samples.
    """

    def __init__(
        self,
        n_components: int = 1,
        n_features_to_select: int | None = None,
        *,
        nonzeros: Counts | None = None,
        rotate: Rotation | None = None,
        standardize: bool = Reading.standardize,
        gap: float = Limits.gap,
        time_limit: float | None = Limits.time_limit,
        include: Features = (),
        exclude: Features = (),
        primal: Primal = "portfolio",
        primal_options: Mapping[str, Any] | None = None,
        keep_certificate: bool = True,
        threads: int | None = Limits.threads,
        random_state: int | np.random.RandomState | None = Limits.seed,
    ) -> None:
        self.n_components = n_components
        self.n_features_to_select = n_features_to_select
        self.nonzeros = nonzeros
        self.rotate = rotate
        self.standardize = standardize
        self.gap = gap
        self.time_limit = time_limit
        self.include = include
        self.exclude = exclude
        self.primal = primal
        self.primal_options = primal_options
        self.keep_certificate = keep_certificate
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features and the components. `y` is ignored."""
        X, labels = _array_of(X), _labels_of(X)
        if is_dask(X) or isinstance(X, Stream):
            validate_data(self, _described(X), skip_check_array=True)
            X = array_of(X) if is_dask(X) else X
        else:
            X = _unchanged(X, validate_data(self, X, **_accepted(X), ensure_min_samples=2))
        instance = Instance.from_data(X, bool(self.standardize), feature_names=labels)
        include, exclude = (feature_indices(instance, listed) for listed in (self.include, self.exclude))
        result = solve(
            instance,
            **self._sizes(len(include), len(exclude)),
            rotate=self.rotate,
            gap=self.gap,
            time_limit=self.time_limit,
            threads=self.threads,
            seed=self._seed(),
            include=list(map(Position, include)),
            exclude=list(map(Position, exclude)),
            primal=self.primal,
            primal_options=self.primal_options,
            certificate=True if self.keep_certificate else None,
        )
        result = replace(result, instance=None)  # a fitted estimator keeps no training data
        if result.status == "interrupted":
            raise KeyboardInterrupt
        if result.status == "time_limit":
            warnings.warn(
                f"The time limit of {self.time_limit:g} s ended the search with a proven gap of "
                f"{phrases.gap(result)}. Raise time_limit, or accept a wider gap.",
                ConvergenceWarning,
                stacklevel=2,
            )

        matrix = cast(Covariance, instance.matrix)
        self.mean_, self.scale_, self.column_labels_ = matrix.mean, matrix.deviation, labels
        self._loadings = result.loadings * ~np.isin(result.support, matrix.constant)[:, None]
        # Shared components are turned to be uncorrelated, so that the likelihood depends on their span alone.
        self._model = (as_given if result.nonzeros else in_span)(instance, result.support, result.loadings)
        self._training = Training.of(matrix)
        self.noise_variance_ = self._training.noise(self._model.explained_variance)
        self.components_ = np.zeros((result.r, instance.d))
        self.components_[:, result.support] = result.loadings.T
        self.n_components_ = self._n_features_out = result.r
        self.explained_variance_ = result.explained_variance
        ratio = result.explained_variance_ratio
        self.explained_variance_ratio_ = np.zeros(result.r) if ratio is None else ratio
        self.selected_features_ = np.array(result.features, dtype=object)
        self.value_, self.upper_bound_, self.gap_ = result.value, result.upper_bound, result.gap
        self.status_, self.certificate_, self.result_ = result.status, result.certificate, result
        return self

    def transform(self, X: Any) -> Floats:
        """The scores of each row, in the precision of X. Only the chosen columns are ever made dense.

        Those of a Dask array or frame are a Dask array.
        """
        return self._by_rows(X, self._scores)

    def _scores(self, X: Any) -> Floats:
        support = self.result_.support
        chosen = X[:, support].toarray() if issparse(X) else X[:, support]
        scores = (chosen - self.mean_[support]) / self.scale_[support] @ self._loadings
        return scores.astype(np.float32 if X.dtype == np.float32 else np.float64, copy=False)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows, in the original units, that have the scores X. Features not chosen get their mean."""
        check_is_fitted(self)
        scores = _unchanged(X, check_array(X, dtype=_PRECISIONS))
        if scores.shape[1] != self.n_components_:
            raise InputError(
                f"X has {scores.shape[1]} columns, but there are {self.n_components_} components."
            )
        support = self.result_.support
        rows = np.tile(self.mean_.astype(scores.dtype), (len(scores), 1))
        rows[:, support] = scores @ self._loadings.T * self.scale_[support] + self.mean_[support]
        return rows

    def get_support(self, indices: bool = False) -> np.ndarray:
        """A mask of the chosen features, or their positions."""
        check_is_fitted(self)
        support = self.result_.support
        return support.copy() if indices else np.isin(np.arange(self.n_features_in_), support)

    def score_samples(self, X: Any) -> Floats:
        """The log-likelihood of each row under probabilistic PCA, in standardised units if `standardize`."""
        return self._by_rows(X, lambda rows: HeldOut(rows, self._training).log_likelihoods(self._model))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`, which is the score of `certpca.tune`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def _by_rows(self, X: Any, method: Callable[[Any], Floats]) -> Any:
        """`method` of new rows, once they are known to have the columns of `fit`."""
        check_is_fitted(self)
        X, labels = _array_of(X), _labels_of(X)
        in_blocks = is_dask(X) or isinstance(X, Stream)
        given = _described(X) if in_blocks else X
        rows = validate_data(self, given, **_accepted(X), reset=False, skip_check_array=in_blocks)
        if labels and self.column_labels_ and labels != self.column_labels_:
            raise InputError("The columns of X must have the labels that they had in fit, in the same order.")

        def of_block(block: Any) -> Floats:
            return method(_unchanged(block, check_array(block, **_accepted(block), ensure_min_samples=0)))

        if is_dask(X):
            from certpca.io.readers.partitions import map_rows

            return map_rows(X, of_block)
        return np.concatenate(list(map(of_block, X.blocks()))) if in_blocks else method(_unchanged(X, rows))

    def _sizes(self, included: int, excluded: int) -> dict[str, Any]:
        """The keywords of `solve` that state the problem."""
        if self.nonzeros is None:
            return {"k": self._feature_count(included, excluded), "r": self.n_components}
        if self.n_features_to_select is not None:
            raise InputError("Give n_features_to_select for shared features, or nonzeros, but not both.")
        return {"nonzeros": self.nonzeros, "r": None if self.n_components == 1 else self.n_components}

    def _feature_count(self, included: int, excluded: int) -> int:
        """k, with both counts checked under scikit-learn's names for them."""
        d, r, k = self.n_features_in_, self.n_components, self.n_features_to_select
        if not (isinstance(r, Integral) and 1 <= r <= d):
            raise InputError(f"n_components={r!r} must be a whole number from 1 to n_features={d}.")
        if k is None:
            return min(d - excluded, max(DEFAULT_FEATURES, r, included))
        if not (isinstance(k, Integral) and r <= k <= d):
            raise InputError(
                f"n_features_to_select={k!r} must be a whole number from n_components={r} to n_features={d}."
            )
        return k

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _array_of(X: Any) -> Any:
    """An AnnData's X. NumPy would index it, or any other container that is no array, without end."""
    if hasattr(X, "obs_names"):
        return X.X if is_dask(X.X) else array_of(X.X)
    if hasattr(X, "__getitem__") and not (hasattr(X, "__array__") or issparse(X) or isinstance(X, Sequence)):
        raise InputError(f"Expected an array, a frame or an AnnData, not {type(X).__name__}.")
    return X


def _described(X: Any) -> Any:
    """What has the width and the names of X. For a Dask frame, that is its empty frame of pandas."""
    return X._meta if hasattr(X, "columns") else X


def _accepted(X: Any) -> dict[str, Any]:
    """Sparse data keeps its type, so that it is not copied."""
    return {"accept_sparse": _FORMATS, "dtype": None if issparse(X) else _PRECISIONS}


def _labels_of(X: Any) -> tuple[str, ...] | None:
    """A frame's column labels, unless they only count from 0. scikit-learn keeps none that are numbers."""
    labels = list(getattr(X, "columns", getattr(X, "var_names", ())))
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def _unchanged(given: Any, converted: Any) -> Any:
    """What scikit-learn made of an input, once it is known to hold the same numbers."""
    if issparse(given):
        if converted.dtype.itemsize >= 8:  # float64 holds any smaller type
            check_unchanged(converted.data, converted.data.astype(np.float64, copy=False))
    elif issparse(converted):  # a frame of sparse columns
        if abs(converted).max() >= WHOLE:
            check_unchanged(given, converted.toarray())
    else:
        check_unchanged(given, converted)
    return converted
