"""What there is to say about a result, as text. The terminal, the page and the notebook lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass

from certpca.core.instance import Instance
from certpca.core.replay import Verdict
from certpca.findings import Audited, Curve, Reportable, Solved
from certpca.report import phrases, text
from certpca.report.phrases import Facts, Interval
from certpca.report.table import TextTable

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
    tables: list[TextTable]
    reading: Facts


def summarise(result: Reportable) -> Summary:
    if isinstance(result, Curve):
        return _of_path(result)
    if isinstance(result, Audited):
        return _of_audit(result)
    return _of_solve(result)


def summarise_verdict(verdict: Verdict, instance: Instance, exact: bool = False) -> Summary:
    reading = phrases.reading(instance.source) + phrases.overrides(instance.reading)
    if not verdict.valid or verdict.k is None or verdict.r is None or verdict.value is None:
        return Summary("Certificate", f"Rejected. {verdict.reason}", False, [], [], reading)

    def names(features: Sequence[int]) -> list[str]:
        return [instance.feature_names[i] for i in features]

    proved = Interval(verdict.value, verdict.upper_bound, verdict.gap)
    rivals = phrases.rivals(verdict.k, bool(verdict.include or verdict.exclude))
    facts = [
        ("Problem", phrases.problem(verdict.k, verdict.r)),
        *phrases.forced(names(verdict.include), names(verdict.exclude)),
        ("Features", ", ".join(names(verdict.support))),
        ("Variance explained", text.number(verdict.value)),
        ("Upper bound", text.bound(verdict.upper_bound)),
        ("Gap", phrases.gap(proved)),
    ]
    claim = phrases.claim(rivals, "the certified one", proved)
    if verdict.audited_value is not None:
        audited = Interval(verdict.audited_value, verdict.upper_bound, verdict.audited_gap)
        facts += [
            ("Audited features", ", ".join(names(verdict.audited_support))),
            ("Audited variance", text.number(audited.value)),
            ("Loss at most", phrases.loss(audited)),
        ]
        claim += f", and that the audited solution loses at most {phrases.loss(audited)}"
    if exact:
        facts.append(("Checked", "in ball arithmetic, by the second checker"))
    return Summary("Certificate", f"Valid: the certificate proves that {claim}.", True, facts, [], reading)


def _loadings(result: Solved, title: str) -> TextTable:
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
    return TextTable(title, note, header, rows, (1,), footer)


def _of_solve(result: Solved) -> Summary:
    facts = [
        ("Problem", phrases.problem(result.k, result.r)),
        *phrases.constraints(result),
        ("Variance explained", phrases.value(result)),
        ("Upper bound", phrases.bound(result)),
        *([] if result.upper_bound is None else [("Gap", phrases.gap(result))]),
        *phrases.effort(result),
        *phrases.way_on(result),
    ]
    return Summary(
        "Sparse PCA",
        f"{_OPENINGS[result.status]}: {phrases.finding(result, 'this one', phrases.interval(result))}.",
        result.status == "optimal",
        facts,
        [_loadings(result, "The chosen features")],
        phrases.reading(result.input),
    )


def _audit_opening(audit: Audited, gain: str | None) -> str:
    chosen = set(audit.audited_support.tolist())
    if not (chosen.issuperset(audit.include) and chosen.isdisjoint(audit.exclude)):
        return "is not an allowed one: it breaks the include or exclude list"
    if audit.audited_optimal:
        return "is optimal"
    if audit.upper_bound is not None and audit.audited_value > audit.upper_bound:
        return "lies above the bound, which is for solutions with as many components as were asked for"
    if gain is None:
        return "is the best known"
    quality = ", which is the optimum to within the gap" if audit.status == "optimal" else ""
    return f"can be beaten: a variance of {text.number(audit.value)} is reachable ({gain} more){quality}"


def _of_audit(audit: Audited) -> Summary:
    theirs = Interval(audit.audited_value, audit.upper_bound, audit.audited_gap)
    gain, available = None, "none found"
    # However small, a gain counts if it takes a swap, or keeps the solution outside the gap.
    matters = audit.swap_in or (audit.status == "optimal" and not audit.audited_optimal)
    if audit.gain > (0 if matters else _NEGLIGIBLE * abs(theirs.value)):
        gain = available = text.number(audit.gain)
        if theirs.value > 0:
            gain = text.share(audit.gain / theirs.value)
            available += f" ({gain})"
    finding = phrases.finding(audit, "the audited one", theirs)
    if audit.status != "optimal":
        finding = f"{_OPENINGS[audit.status]}: {finding}"
    facts = [
        ("Problem", phrases.problem(audit.k, audit.r)),
        *phrases.constraints(audit),
        ("Audited features", text.listed(audit.audited_features)),
        ("Audited variance", text.number(theirs.value)),
        ("Refitted", f"{text.number(audit.refitted_value)} (the best loadings on the same features)"),
        ("Best found", phrases.value(audit)),
        ("Upper bound", phrases.bound(audit)),
        ("Gain available", available),
    ]
    if audit.max_loss is not None:
        facts.append(("Loss at most", phrases.loss(theirs)))
    swaps = ("Swap out", audit.swap_out), ("Swap in", audit.swap_in)
    facts += [(label, ", ".join(names)) for label, names in swaps if names]
    facts += [*(("Note", note) for note in audit.audit_notes), *phrases.effort(audit), *phrases.way_on(audit)]
    return Summary(
        "Audit of a sparse PCA solution",
        f"The audited solution {_audit_opening(audit, gain)}. {finding[0].upper()}{finding[1:]}.",
        audit.audited_optimal,
        facts,
        [_loadings(audit, "The best solution found")],
        phrases.reading(audit.input),
    )


def _changes(before: Solved | None, after: Solved) -> str:
    old = {} if before is None else dict(zip(before.support.tolist(), before.features, strict=True))
    new = dict(zip(after.support.tolist(), after.features, strict=True))
    entering = [name for index, name in new.items() if index not in old]
    leaving = [name for index, name in old.items() if index not in new]
    return "; ".join(
        f"{side} {text.listed(names, 5)}" for side, names in (("in:", entering), ("out:", leaving)) if names
    )


def _path_verdict(results: Sequence[Solved]) -> str:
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
    intervals = list(map(phrases.interval, results))
    if not all(proved.is_relative for proved in intervals):
        return f"{opening}: the table has each proven bound."
    allowed = "allowed " if results[0].include or results[0].exclude else ""
    widest = max(intervals, key=lambda proved: proved.gap or 0.0)
    claim = phrases.claim(f"{allowed}choice of as many features", "any of these", widest)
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
            phrases.gap(result),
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
    if unfinished := list(filter(phrases.was_cut_short, results)):
        step = f"run it again with {phrases.EASIER}"
        if unfinished[0].certificate:
            step += ". `certpca solve --resume` continues one k from its certificate"
        holds = "at each k, the best possible variance lies between the variance and the bound below"
        facts += [("Still proven", holds), ("To go on", step)]
    return Summary(
        "Choosing the number of features",
        _path_verdict(results),
        all(result.status == "optimal" for result in results),
        facts,
        [TextTable("The result for each k", note, header, rows, (6,))],
        phrases.reading(first.input),
    )
