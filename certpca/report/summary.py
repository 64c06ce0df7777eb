"""What there is to say about a result, as text. The terminal, the page and the notebook lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from certpca.certificate import Verdict
from certpca.instance import Instance, Source
from certpca.report import text
from certpca.report.kinds import Audited, Curve, Reportable
from certpca.result import Result

Facts = list[tuple[str, str]]

_NEGLIGIBLE = 1e-6  # a relative gain that loadings saved to a few digits would leave anyway
_OPENINGS = {
    "optimal": "Optimal",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
    "finished": "Finished",
}
_PROOFS = {
    "verified": "verified, rounding errors included",
    "solver": "rests on the solver's tolerance",
}


@dataclass(frozen=True)
class Table:
    """`words` are the positions of the columns that hold text. The others hold numbers."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = ()
    footer: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    """`verdict` is the finding in a sentence, and `settled` says that it leaves nothing to do."""

    title: str
    verdict: str
    settled: bool
    facts: Facts
    tables: list[Table]
    reading: Facts


def summarise(result: Reportable) -> Summary:
    if isinstance(result, Curve):
        return _of_path(result)
    if isinstance(result, Audited):
        return _of_audit(result, result)
    return _of_solve(result)


def summarise_verdict(verdict: Verdict, instance: Instance) -> Summary:
    reading = _reading(instance.source)
    if not verdict.valid or verdict.k is None or verdict.r is None:
        return Summary("Certificate", f"Rejected. {verdict.reason}", False, [], [], reading)

    def names(features: Sequence[int]) -> list[str]:
        return [instance.feature_names[i] for i in features]

    rivals = _rivals(verdict.k, bool(verdict.include or verdict.exclude))
    facts = [
        ("Problem", _problem(verdict.k, verdict.r)),
        *_forced(names(verdict.include), names(verdict.exclude)),
        ("Features", ", ".join(names(verdict.support))),
        ("Variance explained", text.number(verdict.value)),
        ("Upper bound", text.bound(verdict.upper_bound)),
        ("Gap", text.gap(verdict.gap)),
    ]
    claim = _claim(rivals, "the certified one", verdict.gap, verdict.upper_bound)
    return Summary("Certificate", f"Valid: the certificate proves that {claim}.", True, facts, [], reading)


def _problem(k: int, r: int) -> str:
    return f"{text.count(k, 'feature')}, {text.count(r, 'component')}"


def _rivals(k: int, constrained: bool) -> str:
    return f"{'allowed ' if constrained else ''}choice of {text.count(k, 'feature')}"


def _claim(rivals: str, subject: str, gap: float | None, upper_bound: float | None) -> str:
    if gap is None:  # there is no ratio to a value of 0
        return f"no {rivals} explains more than {text.bound(upper_bound)}"
    return f"no {rivals} beats {subject}" + (f" by more than {text.gap(gap)}" if gap > 0 else "")


def _finding(result: Result, subject: str, gap: float | None) -> str:
    """What the bound says of `subject`, and how surely."""
    if result.upper_bound is None:
        return f"there is no bound, so nothing is proven about how good {subject} is"
    basis = "it is proven that" if result.proof == "verified" else "if the solver is accurate,"
    rivals = _rivals(result.k, bool(result.include or result.exclude))
    return f"{basis} {_claim(rivals, subject, gap, result.upper_bound)}"


def _forced(include: Sequence[str], exclude: Sequence[str]) -> Facts:
    sides = ("Forced in", include), ("Kept out", exclude)
    return [(label, text.listed(names)) for label, names in sides if names]


def _constraints(result: Result) -> Facts:
    """A result names only its chosen features, so the excluded ones go by index."""
    names = dict(zip(result.support.tolist(), result.features, strict=True))
    return _forced([names[i] for i in result.include], [f"index {i}" for i in result.exclude])


def _reading(source: Source) -> Facts:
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


def _total_share(result: Result) -> float | None:
    ratios = result.explained_variance_ratio
    return None if ratios is None else float(ratios.sum())


def _value(result: Result) -> str:
    shares = (_total_share(result), "the total"), (result.dense_pca_ratio, "ordinary PCA's")
    known = ", ".join(f"{text.share(part)} of {whole}" for part, whole in shares if part is not None)
    return text.number(result.value) + (f" ({known})" if known else "")


def _bound(result: Result) -> str:
    if result.upper_bound is None:
        return "none"
    return f"{text.bound(result.upper_bound)} ({_PROOFS[result.proof]})"


def _effort(result: Result) -> Facts:
    facts = []
    if (result.primal, result.bound) != ("portfolio", "search"):
        facts.append(("Method", f"solution by {result.primal}, bound by {result.bound}"))
    if result.solver:
        solver = " ".join(filter(None, (result.solver, result.solver_version)))
        facts.append(("Solver", f"{solver} through {result.builder}: {result.native_status}"))
    nodes = f", {text.count(result.nodes, 'node')}" if result.nodes else ""
    return [*facts, ("Time", f"{result.seconds:.2f} s{nodes}")]


def _loadings(result: Result, title: str) -> Table:
    order = sorted(range(result.k), key=lambda row: -round(float((result.loadings[row] ** 2).sum()), 9))
    rows = [
        [str(result.support[row]), result.features[row], *(f"{x:z.4f}" for x in result.loadings[row])]
        for row in order
    ]
    footer = [["", "Variance", *map(text.number, result.explained_variance)]]
    if result.explained_variance_ratio is not None:
        footer.append(["", "Share of total", *map(text.share, result.explained_variance_ratio)])
    note = (
        "A component is a weighted sum of the features, and these are its weights, or loadings. "
        "The features that weigh most come first. An index counts from 0."
    )
    header = ["Index", "Feature", *(f"Component {j + 1}" for j in range(result.r))]
    return Table(title, note, header, rows, (1,), footer)


def _of_solve(result: Result) -> Summary:
    facts = [
        ("Problem", _problem(result.k, result.r)),
        *_constraints(result),
        ("Variance explained", _value(result)),
        ("Upper bound", _bound(result)),
        *([] if result.gap is None else [("Gap", text.gap(result.gap))]),
        *_effort(result),
    ]
    return Summary(
        "Sparse PCA",
        f"{_OPENINGS[result.status]}: {_finding(result, 'this one', result.gap)}.",
        result.status == "optimal",
        facts,
        [_loadings(result, "The chosen features")],
        _reading(result.input),
    )


def _amount(amount: str, fraction: str) -> str:
    return amount if fraction == text.ABSENT else f"{amount} ({fraction})"


def _of_audit(best: Result, audit: Audited) -> Summary:
    theirs = audit.audited_value
    beaten = audit.gain > _NEGLIGIBLE * abs(theirs)
    gain = text.share(audit.gain / abs(theirs) if theirs else None)
    if beaten:
        margin = f"{gain} more" if theirs else "more"
        quality = ", which is optimal" if best.status == "optimal" else ""
        opening = (
            f"The audited solution can be beaten: {text.number(best.value)} is reachable ({margin}){quality}."
        )
    else:
        opening = f"The audited solution is {'optimal' if best.status == 'optimal' else 'the best known'}."
    finding = _finding(best, "the audited one", audit.audited_gap)
    if best.status != "optimal":
        finding = f"{_OPENINGS[best.status]}: {finding}"
    facts = [
        ("Problem", _problem(best.k, best.r)),
        *_constraints(best),
        ("Audited variance", text.number(theirs)),
        ("Refitted", f"{text.number(audit.refitted_value)} (the best loadings on the same features)"),
        ("Best found", _value(best)),
        ("Upper bound", _bound(best)),
        ("Gain available", _amount(text.number(audit.gain), gain) if beaten else "none found"),
    ]
    if audit.max_loss is not None:
        facts.append(("Loss at most", _amount(text.bound(audit.max_loss), text.gap(audit.audited_gap))))
    swaps = ("Swap out", audit.swap_out), ("Swap in", audit.swap_in)
    facts += [(label, ", ".join(names)) for label, names in swaps if names]
    facts += [*(("Note", note) for note in audit.audit_notes), *_effort(best)]
    return Summary(
        "Audit of a sparse PCA solution",
        f"{opening} {finding[0].upper()}{finding[1:]}.",
        best.status == "optimal" and not beaten,
        facts,
        [_loadings(best, "The best solution found")],
        _reading(best.input),
    )


def _changes(before: Result | None, after: Result) -> str:
    old = {} if before is None else dict(zip(before.support.tolist(), before.features, strict=True))
    new = dict(zip(after.support.tolist(), after.features, strict=True))
    entering = [name for index, name in new.items() if index not in old]
    leaving = [name for index, name in old.items() if index not in new]
    return "; ".join(
        f"{side} {text.listed(names, 5)}" for side, names in (("+", entering), ("-", leaving)) if names
    )


def _path_verdict(results: Sequence[Result]) -> str:
    unsettled = [result for result in results if result.status != "optimal"]
    if not unsettled:
        opening = "Optimal at every k"
    else:
        status = max(
            (result.status for result in unsettled), key=("finished", "time_limit", "interrupted").index
        )
        opening = (
            f"{_OPENINGS[status]}, optimal at {len(results) - len(unsettled)} of {len(results)} values of k"
        )
    gaps = [result.gap for result in results if result.gap is not None]
    if len(gaps) < len(results):
        return f"{opening}: the table has each proven bound."
    claim = _claim("choice of as many features", "any of these", max(gaps), None)
    return f"{opening}: it is proven that {claim}."


def _of_path(path: Curve) -> Summary:
    results = path.results
    first, last = results[0], results[-1]
    rows = [
        [
            str(result.k),
            text.number(result.value),
            text.share(_total_share(result)),
            text.bound(result.upper_bound),
            text.gap(result.gap),
            result.status.replace("_", " "),
            _changes(before, result),
        ]
        for before, result in zip([None, *results[:-1]], results, strict=True)
    ]
    header = ["k", "Variance", "Of total", "Upper bound", "Gap", "Status", "Change in features"]
    note = "The last column names the features that enter (+) and leave (-), compared with the row above."
    facts = [
        ("Problem", f"{first.k} to {_problem(last.k, last.r)}"),
        *_constraints(first),
        ("Time", f"{path.seconds:.2f} s"),
    ]
    return Summary(
        "Choosing the number of features",
        _path_verdict(results),
        all(result.status == "optimal" for result in results),
        facts,
        [Table("The result for each k", note, header, rows, (5, 6))],
        _reading(first.input),
    )
