"""Short names for the rows and columns of a comparison, which leave out what all of them share."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from certpca.study.records import Method, Posed, Run

_LIMITS = "gap", "time_limit", "threads", "grace", "memory_limit"


def option_words(options: dict[str, Any]) -> list[str]:
    """['N=20', 'without=a+b']. An empty list says nothing."""
    shown = {name: "+".join(map(str, v)) if isinstance(v, list) else v for name, v in options.items()}
    return [f"{name}={value}" for name, value in shown.items() if value != ""]


def counted(nonzeros: Sequence[int]) -> str:
    return "+".join(map(str, nonzeros))


def _sizes(case: Posed) -> str:
    return f"nonzeros={counted(case.nonzeros)}" if case.nonzeros else f"k={case.k}, r={case.r}"


def case_labels(runs: Sequence[Run]) -> dict[str, str]:
    """By the key of the problem, under the first name that its instance has."""
    return {run.case.key: f"{run.instance}, {_sizes(run.case)}" for run in reversed(runs)}


def method_labels(runs: Sequence[Run]) -> dict[str, str]:
    """By method key. An option is named if it varies for its bound, and a limit if it does on a problem."""
    methods = {run.method.key: run.method for run in runs}
    pairs = {(run.case.key, run.method.key) for run in runs}
    cases = len({case for case, _ in pairs})
    limits = [name for name in _LIMITS if len({(c, getattr(methods[m], name)) for c, m in pairs}) > cases]
    first = {method.bound: method.options for method in methods.values()}
    varied = {
        (method.bound, name)
        for method in methods.values()
        for name in method.options | first[method.bound]
        if method.options.get(name) != first[method.bound].get(name)
    }
    labels = {key: _label(method, limits, varied) for key, method in methods.items()}
    alike = Counter((case, labels[method]) for case, method in pairs)  # as for the options 1 and "1"
    unclear = {method for case, method in pairs if alike[case, labels[method]] > 1}
    return {key: label + f" #{key[:4]}" * (key in unclear) for key, label in labels.items()}


def _label(method: Method, limits: list[str], varied: set[tuple[str, str]]) -> str:
    options = {name: value for name, value in method.options.items() if (method.bound, name) in varied}
    words = [method.bound, method.builder, method.solver, *option_words(options)]
    words += option_words(method.solver_options)
    if method.primal != "portfolio" or method.primal_options:
        words += [f"primal={method.primal}", *option_words(method.primal_options)]
    words += [f"{name}={value:.12g}" for name in limits if (value := getattr(method, name)) is not None]
    return " ".join(filter(None, words))
