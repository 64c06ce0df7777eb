"""One call for scanpy's users: solve an AnnData, and store the result where `scanpy.pp.pca` would."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from certpca.errors import InputError
from certpca.io import Instance
from certpca.result import Result
from certpca.solve import solve

_METHOD = "certpca"  # marks an entry of uns as ours, which a later call may replace
_VARIABLE = "highly_variable"
_IF_MARKED: Any = ...
_STORED = (
    *("value", "upper_bound", "gap", "status", "proof", "features"),
    *("score_correlations", "reproduced_ratio", "pca_reproduced_ratio", "nearest_correlation"),
)


def annotate(
    adata: Any,
    k: int | None = None,
    r: int | None = None,
    *,
    layer: str | None = None,
    mask_var: Any = _IF_MARKED,
    standardize: bool = False,
    key_added: str | None = None,
    overwrite: bool = False,
    copy: bool = False,
    **solve_keywords: Any,
) -> Any:
    """Choose k genes for r components, and store the result in an `AnnData` as `scanpy.pp.pca` does.

    docs/python.md lists what is stored where. The other keywords are those of `solve`. With
    `certificate=True`, `uns[key]["certificate"].tobytes()` is the proof.

    Parameters
    ----------
    layer
        A layer to use in place of X.
    mask_var
        A field of var, a boolean for each gene, or None for all genes. It defaults to "highly_variable" if
        var has that. Shares of variance, and indices in `include` and `exclude`, count only the genes kept.
    standardize
        Scale each gene to variance 1.
    key_added
        Store under this key, and not under those of scanpy's PCA.
    overwrite
        Replace what another method stored there, which is otherwise an error. An earlier `annotate` is always
        replaced.
    copy
        Return an annotated copy, in memory, and leave `adata` as it is.
    """
    from certpca.io.preparation import COUNTS

    if not hasattr(adata, "obsm"):
        raise InputError(
            f"Expected an AnnData, not {type(adata).__name__}. For other data, use certpca.solve."
        )
    keys = _keys(key_added)
    if not overwrite:
        _check_free(adata, keys)
    if mask_var is _IF_MARKED:
        mask_var = _VARIABLE if _VARIABLE in adata.var else None
    elif not isinstance(mask_var, str | None):
        mask_var = np.asarray(mask_var)
    instance = Instance.from_data(adata, standardize, layer=layer, mask=mask_var)
    if COUNTS in instance.notes:
        warnings.warn(COUNTS, stacklevel=2)
    result = solve(instance, k, r, **solve_keywords)
    if result.status != "optimal":
        from certpca.report.summary import summarise

        warnings.warn(summarise(result).verdict, stacklevel=2)

    kept = adata.var[mask_var].to_numpy(int) if isinstance(mask_var, str) else mask_var
    genes = result.support if kept is None else np.flatnonzero(kept)[result.support]
    loadings = np.zeros((adata.n_vars, result.r))
    loadings[genes] = result.loadings
    entries = {
        "obsm": result.scores,
        "varm": loadings,
        "var": np.isin(np.arange(adata.n_vars), genes),
        "uns": _record(result, layer=layer, mask_var=mask_var),
    }
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    for slot, key in keys.items():
        getattr(adata, slot)[key] = entries[slot]
    return adata if copy else None


def _keys(key: str | None) -> dict[str, str]:
    """The key in each slot of the AnnData."""
    if key in (None, "pca"):
        return {"obsm": "X_pca", "varm": "PCs", "var": "pca_selected", "uns": "pca"}
    if not isinstance(key, str) or not key or "/" in key:
        raise InputError(f"key_added must be a name with no slash, not {key!r}.")
    return {"obsm": key, "varm": key, "var": f"{key}_selected", "uns": key}


def _check_free(adata: Any, keys: dict[str, str]) -> None:
    earlier = adata.uns.get(keys["uns"])
    if isinstance(earlier, Mapping) and earlier.get("method") == _METHOD:
        return
    if taken := [f"{slot}[{key!r}]" for slot, key in keys.items() if key in getattr(adata, slot)]:
        raise InputError(
            f"The AnnData already has {', '.join(taken)}. Give another key_added, such as 'spca', to keep "
            "both, or overwrite=True."
        )


def _record(result: Result, **asked: Any) -> dict[str, Any]:
    """The entry of uns, in types that an .h5ad file holds. What is None is left out."""
    params = asked | {
        "zero_center": True,
        "standardize": result.input.standardize,
        "k": result.k,
        "r": result.r,
        "nonzeros": result.nonzeros and np.array(result.nonzeros),
        "rotate": result.rotation,
    }
    record = {key: getattr(result, key) for key in _STORED} | {
        "method": _METHOD,
        "params": _present(params),
        "variance": result.explained_variance,
        "variance_ratio": result.explained_variance_ratio,
        "near_copies": [", ".join(group) for group in result.near_copies or ()],
        "notes": list(result.input.notes),
    }
    if isinstance(result.certificate, bytes):
        record["certificate"] = np.frombuffer(result.certificate, np.uint8)
    return _present(record)


def _present(items: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in items.items() if item is not None}
