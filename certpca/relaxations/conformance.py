"""Checks of a formulation and a solver, ours or the user's, against brute force on small problems."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError, SolverError
from certpca.instance import Instance, Problem
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal import fit
from certpca.relaxations.choice import Choice, choose, option_names
from certpca.relaxations.model import changeable, compute
from certpca.relaxations.program import Products, Program
from certpca.relaxations.solvers.base import Run

_LIMITS = Limits(gap=1e-2, time_limit=10, threads=1)


class Failed(Exception):
    """A check has found a fault."""


class Skipped(Exception):
    """A check does not apply."""


@dataclass(frozen=True)
class Report:
    """The checks by name: those that passed, and why each other one was skipped or failed."""

    passed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [f"{len(self.passed)} passed, {len(self.skipped)} skipped, {len(self.failed)} failed."]
        lines += [f"Skipped {name}: {why}" for name, why in self.skipped.items()]
        return "\n".join(lines + [f"Failed {name}: {why}" for name, why in self.failed.items()])


def run(
    bound: Any = "socip-impl",
    builder: str | None = None,
    solver: Any = None,
    options: Mapping[str, Any] | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Report:
    """Run every check. The arguments are those of `certpca.solve`, but N defaults to 2."""
    small = {"N": 2} if "N" in option_names(bound) else {}
    choice, report = choose(bound, builder, solver, small | dict(options or {}), solver_options), Report()
    if choice.options.get("screen"):
        raise InputError("The checks are of the model itself. Leave the option screen out.")
    for name, check in _checks():
        try:
            check(choice)
        except Skipped as why:
            report.skipped[name] = str(why)
        except (Failed, InputError, SolverError) as why:
            report.failed[name] = str(why)
        else:
            report.passed.append(name)
    return report


def covariance(d: int, seed: int = 0) -> Floats:
    X = np.random.default_rng(seed).standard_normal((2 * d, d)) * np.linspace(2, 1, d)
    return X.T @ X / (2 * d)


def indefinite(d: int, seed: int = 0) -> Floats:
    M = np.random.default_rng(seed).standard_normal((d, d))
    return M + M.T


EDGES: dict[str, tuple[Floats, int, int, dict[str, list[int]]]] = {
    "forced": (indefinite(6), 3, 1, {"include": [4], "exclude": [0, 2]}),
    "all forced": (covariance(5), 2, 1, {"include": [3, 4]}),
    "one place left": (covariance(4), 2, 1, {"include": [3]}),
    "one feature": (np.array([[-2.0]]), 1, 1, {}),
    "r = k": (covariance(2), 2, 2, {}),
    "zero": (np.zeros((3, 3)), 2, 1, {}),
    "minus identity": (-np.eye(3), 2, 2, {}),
    "rank one": (np.outer([3.0, 0, 1, 2], [3.0, 0, 1, 2]), 2, 1, {}),
    "tiny": (1e-12 * indefinite(4), 2, 1, {}),
    "huge": (1e12 * indefinite(4), 2, 1, {}),
}


def _checks() -> Iterator[tuple[str, Callable[[Choice], None]]]:
    plain = {"covariance": (covariance(5, 1), 3, 1), "indefinite": (indefinite(3, 1), 2, 2)}
    for name, (A, k, r) in plain.items():
        yield name, partial(_holds, _problem(A, k, r), _LIMITS)
    for name, (A, k, r, forced) in EDGES.items():
        yield name, partial(_holds, _problem(A, k, r, **forced), _LIMITS)
    hard = _problem(covariance(7, 2), 3, 1)
    yield "no time", partial(_holds, hard, replace(_LIMITS, time_limit=0))
    yield "little time", partial(_holds, hard, replace(_LIMITS, time_limit=0.1))
    yield "a wide gap", partial(_holds, hard, replace(_LIMITS, gap=1e3))
    for seed in range(4):
        yield f"side constraints {seed}", partial(side_constraints, seed=seed)
    for feature in "linear", "integers", "cones", "sos2":
        yield f"solver: {feature}", partial(_solver_honours, feature)


def _problem(A: Floats, k: int, r: int, **forced: Any) -> Problem:
    return Problem.of(Instance.from_matrix(A), k, r, **forced)


def _solutions(problem: Problem, sizes: range) -> Iterator[tuple[float, list[int], Floats]]:
    """The value, the support and the best loadings of every support of these sizes."""
    A, forced = problem.instance.dense(), problem.include
    for size in sizes:
        for rest in combinations(problem.free.tolist(), size - len(forced)) if size >= len(forced) else ():
            support = sorted((*forced, *rest))
            values, vectors = np.linalg.eigh(A[np.ix_(support, support)])
            yield float(values[-problem.r :].sum()), support, vectors[:, -problem.r :]


def _compare(bound: float | None, optimum: float, may_lack: bool = False) -> None:
    if bound is None and not may_lack:
        raise Failed("There is no bound.")
    if bound is not None and bound < optimum:
        raise Failed(f"The bound, {bound:.10g}, is below the optimum, {optimum:.10g}.")


def _holds(problem: Problem, limits: Limits, choice: Choice) -> None:
    """It starts from the worst support, so that an incumbent that is passed off as a bound shows."""
    solutions = sorted(_solutions(problem, range(problem.k, problem.k + 1)), key=lambda found: found[0])
    worst = fit(problem.instance, np.array(solutions[0][1]), problem.r)
    found = compute(Ledger(problem, limits, worst), limits.budget(), choice)
    optimum = solutions[-1][0]
    _compare(found.upper_bound, optimum - 1e-13 * abs(optimum), found.timed_out or limits is not _LIMITS)


def side_constraints(choice: Choice, seed: int) -> None:
    """Random constraints leave little room around one solution, of any order and sign, on up to k rows."""
    if choice.solver is None:
        raise Skipped("A formula has no model to change.")
    rng = np.random.default_rng([seed, len(choice.name)])
    d, k, r, include = [(4, 3, 1, ()), (3, 3, 2, ()), (4, 3, 1, (2,)), (3, 2, 2, ())][seed % 4]
    problem = _problem((covariance, indefinite)[seed // 2 % 2](d, seed), k, r, include=include)
    model = changeable(problem, choice)
    if not (key := next((key for key in "VzP" if key in model.variables), None)):
        raise Skipped("The model has no variable V, z or P.")
    values, points = [], []
    for value, support, loadings in _solutions(problem, range(r, k + 1)):
        for order, signs in product(permutations(range(r)), product((1, -1), repeat=r)):
            V = np.zeros((d, r))
            V[support] = loadings[:, order] * signs
            V, z = V[model.features], 1.0 * np.isin(model.features, support)
            values.append(value)
            points.append({"V": V, "P": V @ V.T, "z": z}[key].ravel())
    if model.variables[key].size != len(points[0]):
        raise Skipped(f"The model's {key} has another shape than ours.")
    rows = rng.standard_normal((12, len(points[0])))
    limits = rows @ points[rng.integers(len(points))] + 0.02
    x = model.variables[key].flatten("C")
    model.add(*(row @ x <= limit for row, limit in zip(rows, limits.tolist(), strict=True)))
    found = model.solve(None, _LIMITS.time_limit, _LIMITS.gap, 1, solver_options=choice.solver_options)
    optimum = np.array(values)[(np.array(points) @ rows.T <= limits).all(axis=1)].max()
    _compare(found.upper_bound, optimum, found.timed_out)


def _solver_honours(feature: str, choice: Choice) -> None:
    """Maximise x + y / 2 + z over [0, 1]^3 with x + y + z <= 1.5. Each feature lowers the optimum."""
    solver = choice.engine
    if choice.solver is None or solver.cvxpy_name or feature not in ("linear", *solver.takes):
        raise Skipped("The solver is not given such a program.")
    every = np.arange(3)
    program = Program(
        c=np.array([1, 0.5, 1]),
        unit=1.0,
        offset=0.0,
        A=csr_array(np.array([[1.0, 1, 1], [0, 0, 0]])[: 1 + (feature == "cones")]),
        row_lower=np.full(1 + (feature == "cones"), -np.inf),
        row_upper=np.array([1.5, 0.25])[: 1 + (feature == "cones")],
        products={1: Products(every, every, np.ones(3))} if feature == "cones" else {},
        sos2=[every] if feature == "sos2" else [],
        lower=np.zeros(3),
        upper=np.ones(3),
        integer=np.full(3, feature == "integers"),
        start=np.zeros(3),
        names=list("xyz"),
        row_names=["sum", "ball"][: 1 + (feature == "cones")],
    )
    optimum = {"linear": 1.5, "integers": 1.0, "cones": 0.75, "sos2": 1.25}[feature]
    found = solver.solve(program, Run(Budget(10, 1), options=choice.solver_options))
    if not math.isclose(found.bound, optimum, abs_tol=1e-4):
        raise Failed(f"The bound is {found.bound:.10g}, where the optimum is {optimum}.")
