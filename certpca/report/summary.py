"""What there is to say about a result or a certificate, as text."""

from collections.abc import Sequence

from certpca.core.instance import Instance
from certpca.core.replay import Verdict
from certpca.findings import Audited, Curve, Reportable, Surveyed, Tuned
from certpca.report import audited, curve, margin, phrases, solution, text, tuning
from certpca.report.parts import Summary
from certpca.report.phrases import Interval


def summarise(result: Reportable) -> Summary:
    if isinstance(result, Tuned):
        return tuning.summary(result)
    if isinstance(result, Curve):
        return curve.summary(result)
    if isinstance(result, Audited):
        return audited.summary(result)
    return margin.summary(result) if isinstance(result, Surveyed) else solution.summary(result)


def summarise_verdict(verdict: Verdict, instance: Instance, exact: bool = False) -> Summary:
    reading = phrases.reading(instance.source) + phrases.overrides(instance.reading)
    if not verdict.valid or verdict.k is None or verdict.r is None or verdict.value is None:
        return Summary("Certificate", f"Rejected. {verdict.reason}", False, [], [], reading)

    def names(features: Sequence[int]) -> list[str]:
        return [instance.feature_names[i] for i in features]

    proved = Interval(verdict.value, verdict.upper_bound, verdict.gap)
    rivals = phrases.rivals(verdict.k, verdict.r, verdict.nonzeros, bool(verdict.include or verdict.exclude))
    facts = [
        ("Problem", phrases.problem(verdict.k, verdict.r, verdict.nonzeros)),
        *phrases.forced(names(verdict.include), names(verdict.exclude)),
        ("Features", ", ".join(names(verdict.support))),
        ("Variance explained", text.number(verdict.value)),
        ("Upper bound", text.bound(verdict.upper_bound)),
        ("Gap", phrases.gap(proved)),
    ]
    claim = phrases.claim(rivals, "the certified one", proved)
    if verdict.audited_value is not None:
        theirs = Interval(verdict.audited_value, verdict.upper_bound, verdict.audited_gap)
        facts += [
            ("Audited features", ", ".join(names(verdict.audited_support))),
            ("Audited variance", text.number(theirs.value)),
            ("Loss at most", phrases.loss(theirs)),
        ]
        claim += f", and that the audited solution loses at most {phrases.loss(theirs)}"
    if verdict.within is not None:
        listed = [names(each or ()) for each in (verdict.always, verdict.sometimes, verdict.undecided)]
        facts += margin.lists(listed, instance.d)
        claim += f", and that {margin.finding(rivals, verdict.within, listed, instance.d)}"
    if exact:
        facts.append(("Checked", "in ball arithmetic, by the second checker"))
    return Summary("Certificate", f"Valid: the certificate proves that {claim}.", True, facts, [], reading)
