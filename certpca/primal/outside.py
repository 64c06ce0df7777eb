"""A user's own solution method. It sees only copies of the instance, and its answer is valued here."""

import copy
import inspect
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.matrix.base import Matrix
from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError
from certpca.instance import Instance, Position, Problem
from certpca.plugins import Plugin
from certpca.primal.solution import Solution, fit, in_span
from certpca.process import raising_stops

_CONTEXT = "seed", "budget"  # passed to a method that names them


class _Copies:
    """Stands for an instance or its matrix. It copies what is read, since the whole may fill the memory."""

    def __init__(self, real: Instance | Matrix) -> None:
        self.__real = real

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for isinstance
        return type(self.__real)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copies, (self.__real,)

    def __repr__(self) -> str:
        return repr(self.__real)

    def __getattr__(self, name: str) -> Any:
        item = getattr(self.__real, name)
        if isinstance(item, Matrix):
            shown: Any = _Copies(item)
        elif callable(item):

            def shown(*arguments: Any, **keywords: Any) -> Any:
                answer = item(*arguments, **keywords)
                return np.copy(answer) if isinstance(answer, np.ndarray) else answer
        else:
            shown = copy.deepcopy(item)
        setattr(self, name, shown)
        return shown


def _signature(plugin: Plugin) -> inspect.Signature | None:
    try:
        return inspect.signature(plugin.target)
    except (TypeError, ValueError):  # a compiled function may have none
        return None


def _context(signature: inspect.Signature | None, *values: Any) -> dict[str, Any]:
    named = signature.parameters if signature else {}
    return {key: value for key, value in zip(_CONTEXT, values, strict=True) if key in named}


def check_outside(plugin: Plugin, options: Mapping[str, Any]) -> None:
    """Raise `InputError` unless the method can be called with a problem and these options."""
    if not callable(plugin.target):
        raise InputError(f"A method is a name or a function, and {plugin.name} is neither.")
    if taken := [key for key in _CONTEXT if key in options]:
        raise InputError(f"{taken[0]} is no option of {plugin.name}: it gets the run's own.")
    if signature := _signature(plugin):
        try:
            signature.bind(None, **_context(signature, None, None), **options)
        except TypeError as error:
            raise InputError(
                f"{plugin.name}({', '.join(signature.parameters)}) cannot be called with a problem and "
                f"{'these' if options else 'no'} options: {error}."
            ) from None


def run_outside(
    plugin: Plugin, problem: Problem, budget: Budget, seed: int, options: Mapping[str, Any]
) -> Solution:
    """Raises `PluginError` if the method does, or if its answer is not feasible."""
    shown = replace(problem, instance=cast(Instance, _Copies(problem.instance)))
    context = _context(_signature(plugin), seed, budget)
    # A method that has the budget may stop by itself at the first Ctrl-C. `errstate` undoes its `seterr`.
    with plugin.blamed(), raising_stops(after=int("budget" in context)), np.errstate():
        answer = plugin.target(shown, **context, **options)
        answer = list(answer) if isinstance(answer, Iterator) else answer
    try:
        return _solution(problem, answer)
    except InputError as error:
        raise plugin.fault(f"gave no solution for k = {problem.k}, r = {problem.r}. {error}") from None


def _solution(problem: Problem, answer: Any) -> Solution:
    instance = problem.instance
    if hasattr(answer, "support") and hasattr(answer, "loadings"):  # a Solution or a Result
        support, V = _features(instance, answer.support), _numbers(answer.loadings)
        if V.ndim == 0 or len(V) != len(support):
            raise InputError(f"It has {len(support)} features, and loadings of shape {V.shape}.")
        return _from_loadings(problem, support, V)
    if answer is None or isinstance(answer, Mapping):
        raise InputError(f"It returned {_shown(answer)}, where a list of features or loadings was expected.")
    answer = answer.toarray() if is_sparse(answer) else answer
    listed = _listed(np.asarray(answer) if hasattr(answer, "__array__") else answer)
    if len(listed) == instance.d and all(isinstance(item, bool) for item in listed):
        listed = np.flatnonzero(listed).tolist()
    elif any(not isinstance(item, int | str) for item in listed):
        V = _numbers(answer)
        V = V.T if V.shape == (problem.r, instance.d) and len(V) != instance.d else V
        if V.shape[:1] != (instance.d,):
            raise InputError(
                f"Features are whole numbers or names, and loadings are {instance.d} x {problem.r}, "
                f"but this is {_shown(answer)}."
            )
        return _from_loadings(problem, np.arange(instance.d), V)
    support = _features(instance, listed)
    _check_support(problem, support)
    return fit(instance, support, problem.r)


def _shown(answer: Any) -> str:
    return f"an array of shape {answer.shape}" if hasattr(answer, "shape") else reprlib.repr(answer)


def _listed(given: Any) -> list[Any]:
    """In Python's own types. One feature stands for a list of one."""
    given = given.tolist() if isinstance(given, np.ndarray) else given
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _numbers(given: Any) -> Floats:
    try:
        return np.asarray(given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(
            f"It is neither a list of features nor real loadings, but {_shown(given)}."
        ) from None


def _features(instance: Instance, listed: Any) -> Indices:
    """A whole number is an index, even where features are named by numbers."""
    indices = [instance.index_of(Position(item) if type(item) is int else item) for item in _listed(listed)]
    if twice := [index for index, times in Counter(indices).items() if times > 1]:
        raise InputError(f"It has the feature {instance.feature_names[twice[0]]!r} more than once.")
    return np.array(indices, dtype=np.intp)


def _check_support(problem: Problem, support: Indices) -> None:
    names = problem.instance.feature_names
    if len(barred := np.intersect1d(support, problem.exclude)):
        raise InputError(f"It uses {names[int(barred[0])]!r}, which is excluded.")
    if len(absent := np.setdiff1d(problem.forced, support)):
        raise InputError(f"It leaves out {names[absent[0]]!r}, which is included.")
    if len(support) != problem.k:
        raise InputError(f"The number of its features is {len(support):,}.")


def _from_loadings(problem: Problem, rows: Indices, V: Floats) -> Solution:
    """The span of V. If it uses fewer than k features, the rest get no loading."""
    V = V[:, None] if V.ndim == 1 else V
    if V.shape[1:] != (problem.r,):
        raise InputError(f"Its loadings have the shape {V.shape}, and not a column for each component.")
    if not np.isfinite(V).all():
        raise InputError("Its loadings are not all finite.")
    used = V.any(axis=1)
    preferred = np.concatenate([rows[used], problem.forced, np.intersect1d(rows, problem.free), problem.free])
    rows, V = rows[used], V[used]
    support = np.sort(list(dict.fromkeys(preferred.tolist()))[: max(problem.k, len(rows))])
    _check_support(problem, support)
    sizes = np.abs(V).max(axis=0, initial=0)
    if not sizes.all() or np.linalg.matrix_rank(V / sizes, rtol=1e-10) < problem.r:
        raise InputError("Its components are not independent.")
    basis = np.zeros((problem.k, problem.r))
    basis[np.searchsorted(support, rows)] = V / sizes
    return in_span(problem.instance, support, basis)
