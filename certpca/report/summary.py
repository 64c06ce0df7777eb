"""What there is to say about a result, as text. The terminal, the page and the notebook lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass

from certpca.certificate import Verdict
from certpca.instance import Instance
from certpca.report import phrases, text
from certpca.report.kinds import Audited, Curve, Reportable
from certpca.report.phrases import Facts
from certpca.report.table import Table
from certpca.result import Result

_NEGLIGIBLE = 1e-6  # a relative gain that loadings saved to a few digits would leave anyway
_OPENINGS = {
    "optimal": "Optimal",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
    "finished": "Finished",
}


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
    reading = phrases.reading(instance.source)
    if not verdict.valid or verdict.k is None or verdict.r is None:
        return Summary("Certificate", f"Rejected. {verdict.reason}", False, [], [], reading)

    def names(features: Sequence[int]) -> list[str]:
        return [instance.feature_names[i] for i in features]

    rivals = phrases.rivals(verdict.k, bool(verdict.include or verdict.exclude))
    facts = [
        ("Problem", phrases.problem(verdict.k, verdict.r)),
        *phrases.forced(names(verdict.include), names(verdict.exclude)),
        ("Features", ", ".join(names(verdict.support))),
        ("Variance explained", text.number(verdict.value)),
        ("Upper bound", text.bound(verdict.upper_bound)),
        ("Gap", text.gap(verdict.gap)),
    ]
    claim = phrases.claim(rivals, "the certified one", verdict.gap, verdict.upper_bound)
    return Summary("Certificate", f"Valid: the certificate proves that {claim}.", True, facts, [], reading)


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
        ("Problem", phrases.problem(result.k, result.r)),
        *phrases.constraints(result),
        ("Variance explained", phrases.value(result)),
        ("Upper bound", phrases.bound(result)),
        *([] if result.gap is None else [("Gap", text.gap(result.gap))]),
        *phrases.effort(result),
    ]
    return Summary(
        "Sparse PCA",
        f"{_OPENINGS[result.status]}: {phrases.finding(result, 'this one', result.gap)}.",
        result.status == "optimal",
        facts,
        [_loadings(result, "The chosen features")],
        phrases.reading(result.input),
    )


def _amount(amount: str, fraction: str) -> str:
    return amount if fraction == text.ABSENT else f"{amount} ({fraction})"


def _of_audit(best: Result, audit: Audited) -> Summary:
    theirs = audit.audited_value
    beaten = audit.gain > _NEGLIGIBLE * abs(theirs)
    gain = text.share(audit.gain / abs(theirs) if theirs else None)
    chosen = set(audit.audited_support.tolist())
    allowed = chosen.issuperset(best.include) and chosen.isdisjoint(best.exclude)
    if not allowed:
        opening = "The audited solution is not an allowed one: it breaks the include or exclude list."
    elif beaten:
        margin = f"{gain} more" if theirs else "more"
        reached = f"a variance of {text.number(best.value)} is reachable ({margin})"
        quality = ", which is optimal" if best.status == "optimal" else ""
        opening = f"The audited solution can be beaten: {reached}{quality}."
    else:
        opening = f"The audited solution is {'optimal' if best.status == 'optimal' else 'the best known'}."
    finding = phrases.finding(best, "the audited one", audit.audited_gap)
    if best.status != "optimal":
        finding = f"{_OPENINGS[best.status]}: {finding}"
    facts = [
        ("Problem", phrases.problem(best.k, best.r)),
        *phrases.constraints(best),
        ("Audited features", text.listed(audit.audited_features)),
        ("Audited variance", text.number(theirs)),
        ("Refitted", f"{text.number(audit.refitted_value)} (the best loadings on the same features)"),
        ("Best found", phrases.value(best)),
        ("Upper bound", phrases.bound(best)),
        ("Gain available", _amount(text.number(audit.gain), gain) if beaten else "none found"),
    ]
    if audit.max_loss is not None:
        facts.append(("Loss at most", _amount(text.bound(audit.max_loss), text.gap(audit.audited_gap))))
    swaps = ("Swap out", audit.swap_out), ("Swap in", audit.swap_in)
    facts += [(label, ", ".join(names)) for label, names in swaps if names]
    facts += [*(("Note", note) for note in audit.audit_notes), *phrases.effort(best)]
    return Summary(
        "Audit of a sparse PCA solution",
        f"{opening} {finding[0].upper()}{finding[1:]}.",
        best.status == "optimal" and allowed and not beaten,
        facts,
        [_loadings(best, "The best solution found")],
        phrases.reading(best.input),
    )


def _changes(before: Result | None, after: Result) -> str:
    old = {} if before is None else dict(zip(before.support.tolist(), before.features, strict=True))
    new = dict(zip(after.support.tolist(), after.features, strict=True))
    entering = [name for index, name in new.items() if index not in old]
    leaving = [name for index, name in old.items() if index not in new]
    return "; ".join(
        f"{side} {text.listed(names, 5)}" for side, names in (("in:", entering), ("out:", leaving)) if names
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
    allowed = "allowed " if results[0].include or results[0].exclude else ""
    claim = phrases.claim(f"{allowed}choice of as many features", "any of these", max(gaps), None)
    return f"{opening}: it is proven that {claim}."


def _of_path(path: Curve) -> Summary:
    results = path.results
    first, last = results[0], results[-1]
    rows = [
        [
            str(result.k),
            text.number(result.value),
            text.share(phrases.total_share(result)),
            text.bound(result.upper_bound),
            text.gap(result.gap),
            result.status.replace("_", " "),
            _changes(before, result),
        ]
        for before, result in zip([None, *results[:-1]], results, strict=True)
    ]
    header = ["k", "Variance", "Of total", "Upper bound", "Gap", "Status", "Change in features"]
    note = "The last column names the features that come in and go out, compared with the row above."
    facts = [
        ("Problem", f"{first.k} to {phrases.problem(last.k, last.r)}"),
        *phrases.constraints(first),
        ("Time", f"{path.seconds:.2f} s"),
    ]
    return Summary(
        "Choosing the number of features",
        _path_verdict(results),
        all(result.status == "optimal" for result in results),
        facts,
        [Table("The result for each k", note, header, rows, (6,))],
        phrases.reading(first.input),
    )
