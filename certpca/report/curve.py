"""What there is to say about a path."""

from collections.abc import Sequence

from certpca.errors import listing
from certpca.findings import Curve, Solved
from certpca.report import phrases, text
from certpca.report.parts import Summary, TextTable


def summary(path: Curve) -> Summary:
    results = path.results
    first, last = results[0], results[-1]
    varied, one = ("Nonzeros", "count") if first.nonzeros else ("k", "k")
    sizes = f"{first.k} to {phrases.problem(last.k, last.r, None)}"
    if first.nonzeros:
        sizes = phrases.problem(last.k, last.r, last.nonzeros).replace(" of ", f" of {first.size} to ")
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
        step = f"run it again with {phrases.easier(first)}"
        if unfinished[0].certificate:
            step += f". `certpca solve --resume` continues one {one} from its certificate"
        holds = f"at each {one}, the best possible variance lies between the variance and the bound below"
        facts += [("Still proven", holds), ("To go on", step)]
    return Summary(
        "Choosing the number of features",
        _verdict(results),
        all(result.status == "optimal" for result in results),
        facts,
        [TextTable(f"The result for each {one}", note, header, rows, (8,))],
        phrases.reading(first.input),
    )


def _verdict(results: Sequence[Solved]) -> str:
    unsettled = [result for result in results if result.status != "optimal"]
    one, many = ("count", "counts") if results[0].nonzeros else ("k", "values of k")
    if not unsettled:
        opening = f"Optimal at every {one}"
    else:
        status = max(
            (result.status for result in unsettled), key=("finished", "time_limit", "interrupted").index
        )
        opening = (
            f"{phrases.OPENINGS[status]}, optimal at {len(results) - len(unsettled)} of {len(results)} {many}"
        )
    intervals = list(map(phrases.interval, results))
    if not all(proved.is_relative for proved in intervals):
        return f"{opening}: the table has each proven bound."
    allowed = "allowed " if results[0].include or results[0].exclude else ""
    widest = max(intervals, key=lambda proved: proved.gap or 0.0)
    claim = phrases.claim(f"{allowed}choice of as many features", "any of these", widest)
    return f"{opening}: it is proven that {claim}."


def _changes(before: Solved | None, after: Solved) -> str:
    old = {} if before is None else dict(zip(before.support.tolist(), before.features, strict=True))
    new = dict(zip(after.support.tolist(), after.features, strict=True))
    entering = [name for index, name in new.items() if index not in old]
    leaving = [name for index, name in old.items() if index not in new]
    return "; ".join(
        f"{side} {listing(names, 5)}" for side, names in (("in:", entering), ("out:", leaving)) if names
    )
