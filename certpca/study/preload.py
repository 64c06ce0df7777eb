"""Loading, once for many runs, what each would otherwise spend its first second on."""

import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from certpca.study.records import Run


def preload(run: Run) -> None:
    with suppress(Exception):  # the run meets the same fault, and it goes into that run's log
        for module in _modules(run):
            import_module(module)


def _modules(run: Run) -> Iterator[str]:
    method = run.method
    yield from ("certpca.io.readers.numpy_files", "scipy.linalg", "scipy.sparse.linalg")
    if run.case.nonzeros:
        yield "certpca.separate.tree"
    elif method.bound == "search":
        yield from _package("certpca.search")  # this loads the compiled kernels
    elif method.bound != "none":
        yield from _package("certpca.relaxations.formulations")
    if method.builder:
        yield f"certpca.relaxations.builders.{method.builder}"
        direct, layer = (
            f"certpca.relaxations.solvers.{x}" for x in (method.solver, f"through_{method.builder}")
        )
        yield direct if direct in _package("certpca.relaxations.solvers") else layer


def _package(name: str) -> list[str]:
    return [module.name for module in pkgutil.iter_modules(import_module(name).__path__, f"{name}.")]
