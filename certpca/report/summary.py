"""What there is to say about a result, as text. The terminal, the page and the notebook lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass

from certpca.arrays import Floats
from certpca.core.instance import Instance
from certpca.core.replay import Verdict
from certpca.findings import Audited, Curve, Reportable, Solved, Surveyed, Tuned
from certpca.report import margin, phrases, stating, text, tuning
from certpca.report.phrases import Facts, Interval
from certpca.report.table import TextTable

_NEGLIGIBLE = 1e-6  # a relative gain that loadings saved to a few digits would leave anyway
_OPENINGS = {
    "optimal": "Optimal",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
    "finished": "Finished",
}
_COMPARISONS = {
    "shared": "the best components that share this many features",
    "separate": "the best orthogonal components that each have this many features of their own",
}
_SPELLED = 4  # components up to which a heading has room for the word
_SHOWN_PRODUCTS = 12  # components up to which their inner products fit a table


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
    if isinstance(result, Tuned):
        said = tuning.verdict(result), tuning.is_settled(result), tuning.facts(result), tuning.tables(result)
        return Summary("Choosing k and r", *said, phrases.reading(result.input))
    if isinstance(result, Curve):
        return _of_path(result)
    if isinstance(result, Audited):
        return _of_audit(result)
    if isinstance(result, Surveyed):
        return _of_alternatives(result)
    return _of_solve(result)


def summarise_verdict(verdict: Verdict, instance: Instance, exact: bool = False) -> Summary:
    reading = phrases.reading(instance.source) + phrases.overrides(instance.reading)
    if not verdict.valid or verdict.k is None or verdict.r is None or verdict.value is None:
        return Summary("Certificate", f"Rejected. {verdict.reason}", False, [], [], reading)

    def names(features: Sequence[int]) -> list[str]:
        return [instance.feature_names[i] for i in features]

    proved = Interval(verdict.value, verdict.upper_bound, verdict.gap)
    rivals = stating.rivals(verdict.k, verdict.r, verdict.nonzeros, bool(verdict.include or verdict.exclude))
    facts = [
        ("Problem", stating.problem(verdict.k, verdict.r, verdict.nonzeros)),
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
    if verdict.within is not None:
        listed = [names(each or ()) for each in (verdict.always, verdict.sometimes, verdict.undecided)]
        facts += margin.lists(listed, instance.d)
        claim += f", and that {margin.finding(rivals, verdict.within, listed, instance.d)}"
    if exact:
        facts.append(("Checked", "in ball arithmetic, by the second checker"))
    return Summary("Certificate", f"Valid: the certificate proves that {claim}.", True, facts, [], reading)


def _loadings(result: Solved, title: str) -> TextTable:
    order, first = result.listed(), "The features that weigh most come first."
    if result.rotation:
        first = "Each feature stands with the component that it weighs most in."
    rows = [
        [str(result.support[row]), result.features[row], *(f"{x:z.4f}" for x in result.loadings[row])]
        for row in order
    ]
    footer = [["", "Variance", *map(text.number, result.explained_variance)]]
    if result.explained_variance_ratio is not None:
        footer.append(["", "Share of total", *map(text.share, result.explained_variance_ratio)])
    note = (
        "A component is a weighted sum of the features, and these are its weights, or loadings. "
        f"{first} An index counts from 0."
    )
    word = "Component " if result.r <= _SPELLED else "PC"
    header = ["Index", "Feature", *(f"{word}{j + 1}" for j in range(result.r))]
    return TextTable(title, note, header, rows, (1,), footer)


def _solution(result: Solved, title: str) -> list[TextTable]:
    tables = _components(result, title) if result.nonzeros else [_loadings(result, title)]
    C = result.score_correlations
    if C is None or result.r == 1 or not (result.rotation or result.nonzeros):
        return tables
    note = "The loadings are orthogonal, but the samples' scores on them may be correlated."
    title = "Correlations of the scores" + f", on the first {_SHOWN_PRODUCTS} components" * (
        result.r > _SHOWN_PRODUCTS
    )
    return [*tables, _pairwise(title, note, C[:_SHOWN_PRODUCTS, :_SHOWN_PRODUCTS], "z.3f")]


def _pairwise(title: str, note: str, pairs: Floats, style: str) -> TextTable:
    numbers = [str(j + 1) for j in range(len(pairs))]
    rows = [
        [number, *(f"{x:{style}}" for x in row.round(12))] for number, row in zip(numbers, pairs, strict=True)
    ]
    return TextTable(title, note, ["Component", *numbers], rows)


def _components(result: Solved, title: str) -> list[TextTable]:
    """A table for each component, with its own features."""
    tables, ratios = [], result.explained_variance_ratio
    note = "Its own features and their weights, or loadings, heaviest first. An index counts from 0."
    for j, column in enumerate(result.loadings.T):
        order = sorted(column.nonzero()[0], key=(-abs(column).round(9)).__getitem__)
        rows = [[str(result.support[row]), result.features[row], f"{column[row]:z.4f}"] for row in order]
        footer = [["", "Variance", text.number(result.explained_variance[j])]]
        footer += [] if ratios is None else [["", "Share of total", text.share(ratios[j])]]
        header = ["Index", "Feature", "Loading"]
        tables.append(TextTable(f"{title}: component {j + 1}", note, header, rows, (1,), footer))
    return tables


def _inner_products(audit: Audited) -> list[TextTable]:
    products = audit.inner_products
    if (
        products is None
        or not 1 < len(products) <= _SHOWN_PRODUCTS
        or (audit.orthogonal and not audit.nonzeros)
    ):
        return []
    note = "At unit length. Orthogonal components have 0 off the diagonal."
    return [_pairwise("Inner products of the audited components", note, products, "z.3g")]


def _of_solve(result: Solved) -> Summary:
    facts = [
        ("Problem", stating.problem(result.k, result.r, result.nonzeros)),
        *phrases.constraints(result),
        ("Variance explained", phrases.value(result)),
        ("Upper bound", phrases.bound(result)),
        *([] if result.upper_bound is None else [("Gap", phrases.gap(result))]),
        *phrases.rotation(result),
        *phrases.redundancy(result),
        *phrases.effort(result),
        *stating.way_on(result),
    ]
    return Summary(
        "Sparse PCA",
        f"{_OPENINGS[result.status]}: {stating.finding(result, 'this one', phrases.interval(result))}.",
        result.status == "optimal",
        facts,
        _solution(result, "The chosen features"),
        phrases.reading(result.input),
    )


def _of_alternatives(result: Surveyed) -> Summary:
    solved, opening = _of_solve(result), "" if result.status == "optimal" else f"{_OPENINGS[result.status]}: "
    verdict = opening + margin.verdict(result)
    facts = [fact for fact in solved.facts if fact not in stating.way_on(result)]  # no --resume here
    return Summary(
        "Alternatives to a sparse PCA solution",
        verdict[0].upper() + verdict[1:],
        not len(result.undecided),
        [*margin.facts(result), *facts, *margin.way_on(result)],
        [*margin.tables(result), *_solution(result, "The best choice found")],
        solved.reading,
    )


def _audit_opening(audit: Audited, gain: str | None) -> str:
    chosen = set(audit.audited_support.tolist())
    if not (chosen.issuperset(audit.include) and chosen.isdisjoint(audit.exclude)):
        return "is not an allowed one: it breaks the include or exclude list"
    if audit.audited_optimal:
        return "is optimal"
    above = audit.upper_bound is not None and audit.audited_value > audit.upper_bound
    if audit.nonzeros and not audit.orthogonal and gain is None:
        rival = "more than any orthogonal ones can" if above else "as much as any orthogonal ones found"
        return f"has components that are not orthogonal, and their span explains {rival} with these counts"
    if above:
        return "lies above the bound, which is for solutions with as many components as were asked for"
    if gain is None:
        return "is the best known"
    quality = ", which is the optimum to within the gap" if audit.status == "optimal" else ""
    return f"can be beaten: a variance of {text.number(audit.value)} is reachable ({gain} more){quality}"


def _refitted(audit: Audited) -> str:
    if audit.refitted_value is None:
        return "no orthogonal loadings were found on the same supports"
    how = (
        "orthogonal loadings found on the same supports"
        if audit.nonzeros
        else "loadings on the same features"
    )
    return f"{text.number(audit.refitted_value)} (the best {how})"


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
    finding = stating.finding(audit, "the audited one", theirs)
    if audit.status != "optimal":
        finding = f"{_OPENINGS[audit.status]}: {finding}"
    facts = [
        ("Problem", stating.problem(audit.k, audit.r, audit.nonzeros)),
        ("Compared with", _COMPARISONS[audit.comparison]),
        *phrases.constraints(audit),
        ("Audited features", text.listed(audit.audited_features)),
        ("Audited variance", text.number(theirs.value)),
        ("Refitted", _refitted(audit)),
        ("Best found", phrases.value(audit)),
        ("Upper bound", phrases.bound(audit)),
        ("Gain available", available),
    ]
    if audit.max_loss is not None:
        facts.append(("Loss at most", phrases.loss(theirs)))
    swaps = ("Swap out", audit.swap_out), ("Swap in", audit.swap_in)
    facts += [(label, ", ".join(names)) for label, names in swaps if names]
    facts += [
        (f"{label} (best)", words) for label, words in phrases.rotation(audit) + phrases.redundancy(audit)
    ]
    facts += [*(("Note", note) for note in audit.audit_notes), *phrases.effort(audit), *stating.way_on(audit)]
    return Summary(
        "Audit of a sparse PCA solution",
        f"The audited solution {_audit_opening(audit, gain)}. {finding[0].upper()}{finding[1:]}.",
        audit.audited_optimal,
        facts,
        [*_solution(audit, "The best solution found"), *_inner_products(audit)],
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
    one, many = ("count", "counts") if results[0].nonzeros else ("k", "values of k")
    if not unsettled:
        opening = f"Optimal at every {one}"
    else:
        status = max(
            (result.status for result in unsettled), key=("finished", "time_limit", "interrupted").index
        )
        opening = f"{_OPENINGS[status]}, optimal at {len(results) - len(unsettled)} of {len(results)} {many}"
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
    varied, one = ("Nonzeros", "count") if first.nonzeros else ("k", "k")
    sizes = f"{first.k} to {phrases.problem(last.k, last.r)}"
    if first.nonzeros:
        sizes = stating.problem(last.k, last.r, last.nonzeros).replace(" of ", f" of {first.size} to ")
    rows = [
        [
            str(result.size),
            text.number(result.value),
            text.share(phrases.total_share(result)),
            text.bound(result.upper_bound),
            phrases.gap(result),
            text.share(result.reproduced_ratio),
            text.ABSENT if result.near_copies is None else str(phrases.copies(result)),
            result.status.replace("_", " "),
            _changes(before, result),
        ]
        for before, result in zip([None, *results[:-1]], results, strict=True)
    ]
    header = [varied, "Variance", "Of total", "Upper bound", "Gap", "Reproduced", "Near-copies", "Status"]
    header.append("Change in features")
    note = (
        "Reproduced is the share of all the variance that the scores reproduce. Near-copies counts the "
        "features that nearly repeat another. The last column names those that come in and go out, compared "
        "with the row above."
    )
    pca = first.pca_reproduced_ratio
    facts = [
        ("Problem", sizes),
        *phrases.constraints(first),
        *phrases.rotation(*results),
        *([] if pca is None else [("Ordinary PCA", f"reproduces {text.share(pca)} of the variance")]),
        ("Time", f"{path.seconds:.2f} s"),
    ]
    if unfinished := list(filter(phrases.was_cut_short, results)):
        step = f"run it again with {stating.easier(phrases.EASIER, first)}"
        if unfinished[0].certificate:
            step += f". `certpca solve --resume` continues one {one} from its certificate"
        holds = f"at each {one}, the best possible variance lies between the variance and the bound below"
        facts += [("Still proven", holds), ("To go on", step)]
    return Summary(
        "Choosing the number of features",
        _path_verdict(results),
        all(result.status == "optimal" for result in results),
        facts,
        [TextTable(f"The result for each {one}", note, header, rows, (8,))],
        phrases.reading(first.input),
    )
