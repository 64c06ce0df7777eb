"""What there is to say about an audit."""

from certpca.errors import listing
from certpca.findings import Audited
from certpca.report import phrases, solution, text
from certpca.report.parts import Summary, TextTable
from certpca.report.phrases import Interval

_NEGLIGIBLE = 1e-6  # a relative gain that loadings saved to a few digits would leave anyway
_COMPARISONS = {
    "shared": "the best components that share this many features",
    "separate": "the best orthogonal components that each have this many features of their own",
}


def summary(audit: Audited) -> Summary:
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
        finding = f"{phrases.OPENINGS[audit.status]}: {finding}"
    facts = [
        ("Problem", phrases.problem(audit.k, audit.r, audit.nonzeros)),
        ("Compared with", _COMPARISONS[audit.comparison]),
        *phrases.constraints(audit),
        ("Audited features", listing(audit.audited_features)),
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
    facts += [*(("Note", note) for note in audit.audit_notes), *phrases.effort(audit), *phrases.way_on(audit)]
    return Summary(
        "Audit of a sparse PCA solution",
        f"The audited solution {_opening(audit, gain)}. {finding[0].upper()}{finding[1:]}.",
        audit.audited_optimal,
        facts,
        [*solution.tables(audit, "The best solution found"), *_inner_products(audit)],
        phrases.reading(audit.input),
    )


def _opening(audit: Audited, gain: str | None) -> str:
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


def _inner_products(audit: Audited) -> list[TextTable]:
    products = audit.inner_products
    if (
        products is None
        or not 1 < len(products) <= solution.SHOWN_PRODUCTS
        or (audit.orthogonal and not audit.nonzeros)
    ):
        return []
    note = "At unit length. Orthogonal components have 0 off the diagonal."
    return [solution.pairwise("Inner products of the audited components", note, products, "z.3g")]
