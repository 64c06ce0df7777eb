"""The wording of each fact about a result. A claim says no more than its bound shows."""

from collections.abc import Sequence

from certpca.instance import Source
from certpca.report import text
from certpca.result import Result

Facts = list[tuple[str, str]]  # (label, text)

_PROOFS = {
    "verified": "verified, rounding errors included",
    "solver": "rests on the solver's tolerance",
}


def problem(k: int, r: int) -> str:
    return f"{text.count(k, 'feature')}, {text.count(r, 'component')}"


def rivals(k: int, constrained: bool) -> str:
    return f"{'allowed ' if constrained else ''}choice of {text.count(k, 'feature')}"


def claim(rivals: str, subject: str, gap: float | None, upper_bound: float | None) -> str:
    if gap is None:  # there is no ratio to a value of 0
        return f"no {rivals} explains more than {text.bound(upper_bound)}"
    return f"no {rivals} beats {subject}" + (f" by more than {text.gap(gap)}" if gap > 0 else "")


def finding(result: Result, subject: str, gap: float | None) -> str:
    """What the bound says of `subject`, and how surely."""
    if result.upper_bound is None:
        return "there is no bound, so nothing is proven about how much better another choice could be"
    basis = "it is proven that" if result.proof == "verified" else "if the solver is accurate,"
    others = rivals(result.k, bool(result.include or result.exclude))
    return f"{basis} {claim(others, subject, gap, result.upper_bound)}"


def forced(include: Sequence[str], exclude: Sequence[str]) -> Facts:
    sides = ("Forced in", include), ("Kept out", exclude)
    return [(label, text.listed(names)) for label, names in sides if names]


def constraints(result: Result) -> Facts:
    """A result names only its chosen features, so the excluded ones go by index."""
    names = dict(zip(result.support.tolist(), result.features, strict=True))
    return forced([names[i] for i in result.include], [f"index {i}" for i in result.exclude])


def reading(source: Source) -> Facts:
    rows, columns = source.shape
    if source.kind == "matrix":
        what = f"a symmetric matrix, {rows:,} x {columns:,}"
        prepared = "scaled to a unit diagonal" if source.standardize else "none"
    else:
        what = f"data, {text.count(rows, 'sample')} x {text.count(columns, 'feature')}"
        prepared = "centred and scaled to variance 1" if source.standardize else "centred, not scaled"
    what += ", transposed from the file" if source.transpose else ""
    what += f", under the key {source.key}" if source.key is not None else ""
    return [("Read as", what), ("Preprocessing", prepared), *(("Note", note) for note in source.notes)]


def total_share(result: Result) -> float | None:
    ratios = result.explained_variance_ratio
    return None if ratios is None else float(ratios.sum())


def value(result: Result) -> str:
    shares = (total_share(result), "the total"), (result.dense_pca_ratio, "ordinary PCA's")
    known = ", ".join(f"{text.share(part)} of {whole}" for part, whole in shares if part is not None)
    return text.number(result.value) + (f" ({known})" if known else "")


def bound(result: Result) -> str:
    if result.upper_bound is None:
        return "none"
    return f"{text.bound(result.upper_bound)} ({_PROOFS[result.proof]})"


def effort(result: Result) -> Facts:
    facts = []
    if recovery := result.recovery:
        found = f"F-score {recovery['f_score']:.3g}, distance {recovery['distance']:.3g}"
        facts.append(("Planted solution", found))
    if (result.primal, result.bound) != ("portfolio", "search"):
        facts.append(("Method", f"solution by {result.primal}, bound by {result.bound}"))
    if result.solver:
        solver = " ".join(filter(None, (result.solver, result.solver_version)))
        facts.append(("Solver", f"{solver} through {result.builder}: {result.native_status}"))
    nodes = f", {text.count(result.nodes, 'node')}" if result.nodes else ""
    return [*facts, ("Time", f"{result.seconds:.2f} s{nodes}")]
