"""The words and tables for the features that are in all, some or none of the supports within a margin."""

from collections.abc import Sequence, Sized

import numpy as np

from certpca.arrays import Indices
from certpca.errors import listing
from certpca.findings import Surveyed
from certpca.report import phrases, solution, text
from certpca.report.parts import Facts, Summary, TextTable

_ROWS, _SUPPORTS = 60, 10  # shown in the tables of features and of supports


def summary(result: Surveyed) -> Summary:
    solved, opening = (
        solution.summary(result),
        "" if result.status == "optimal" else f"{phrases.OPENINGS[result.status]}: ",
    )
    verdict = opening + _verdict(result)
    facts = [fact for fact in solved.facts if fact not in phrases.way_on(result)]  # no --resume here
    return Summary(
        "Alternatives to a sparse PCA solution",
        verdict[0].upper() + verdict[1:],
        not len(result.undecided),
        [*_facts(result), *facts, *_way_on(result)],
        [*_tables(result), *solution.tables(result, "The best choice found")],
        solved.reading,
    )


def percent(within: float) -> str:
    return f"{100 * within:.10g}%"


def finding(choices: str, within: float, listed: Sequence[Sized], d: int) -> str:
    """What the three lists say of each of `choices`, which is in the singular."""
    always, sometimes, undecided = map(len, listed)
    near = f"within {percent(within)} of the best possible" if within else "that ties for the best possible"
    never, are = d - always - sometimes - undecided, "is" if always == 1 else "are"
    least, rest = ("at least ", f", with {undecided:,} undecided") if undecided else ("", "")
    return (
        f"{least}{text.count(always, 'feature')} {are} in every {choices} {near}, "
        f"{sometimes:,} in some but not all, and {never:,} in none{rest}"
    )


def lists(listed: Sequence[Sequence[str]], d: int) -> Facts:
    always, sometimes, undecided = listed
    named = [("Always", always), ("Sometimes", sometimes), *([("Undecided", undecided)] if undecided else [])]
    never = d - sum(len(names) for _, names in named)
    none = "none proved" if undecided else "none"
    facts = [(label, listing(names) or none) for label, names in named]
    return [*facts, ("Never", f"the other {text.count(never, 'feature')}" if never else none)]


def _verdict(result: Surveyed) -> str:
    listed = result.always, result.sometimes, result.undecided
    choices = phrases.rivals_of(result)
    return f"it is proven that {finding(choices, result.within, listed, result.input.shape[1])}."


def _facts(result: Surveyed) -> Facts:
    names = names_of(result)
    order = np.array(in_order(result))
    sometimes = [names[i] for i in order[np.isin(order, result.sometimes)]]
    return lists([result.always_features, sometimes, result.undecided_features], result.input.shape[1])


def _way_on(result: Surveyed) -> Facts:
    if not len(result.undecided):
        return []
    notes = []
    if count := len(result.tentative):
        words = "would be in some but not all, if the best solution found is the optimum"
        notes.append(("Of the undecided", f"{count:,} {words}"))
    if result.status == "finished":
        return [*notes, ("Why undecided", "rounding errors, or the limits on a proof's size, keep them open")]
    return [
        *notes,
        ("To go on", "run it again with a longer --time-limit, a narrower --within or a smaller k"),
    ]


def names_of(result: Surveyed) -> dict[int, str]:
    listed = np.concatenate([result.always, result.sometimes, result.undecided]).tolist()
    names = result.always_features + result.sometimes_features + result.undecided_features
    return dict(zip(listed, names, strict=True))


def _changing(result: Surveyed) -> Indices:
    """For each feature, the first support that differs from the best in it, or the number of supports."""
    supports, count = result.supports, len(result.supports)
    first = np.full(result.input.shape[1], count)
    np.minimum.at(first, supports, np.arange(count)[:, None])
    for feature in result.support:
        first[feature] = np.append((supports == feature).any(axis=1), False).argmin()
    return first


def in_order(result: Surveyed) -> list[int]:
    """The listed features: the best solution's from the surest, then the others from the nearest."""
    listed = np.concatenate([result.always, result.sometimes, result.undecided])
    first, is_chosen = _changing(result)[listed], np.isin(listed, result.support)
    return listed[np.lexsort((np.where(is_chosen, -first, first), ~is_chosen))].tolist()


def _loss(result: Surveyed, place: int) -> str:
    """Against the best solution. A tie is 0."""
    loss = result.value - result.support_values[place]
    loss = 0.0 if loss <= result.tolerance else loss
    return text.share(loss / result.value) if result.value > result.tolerance else text.number(loss)


def _tables(result: Surveyed) -> list[TextTable]:
    return [_features(result), _next_best(result)] if len(result.supports) > 1 else [_features(result)]


def _features(result: Surveyed) -> TextTable:
    """The names come last, so that long ones push nothing out of sight."""
    names, order, first = names_of(result), in_order(result), _changing(result)

    def row(i: int) -> list[str]:
        side, cost = "undecided", text.ABSENT
        if i in result.always:
            side, cost = "always", "forced in" if i in result.include else f"over {percent(result.within)}"
        elif i in result.sometimes:
            side, cost = "sometimes", _loss(result, first[i])
        return [side, "yes" if i in result.support else "no", cost, str(i), names[i]]

    most = max(_ROWS, result.k)
    more = [["", "", "", "", f"and {len(order) - most:,} more, which --output saves"]] * (len(order) > most)
    note = (
        "The cost is the least loss that was found for leaving out a feature of the best choice, or for "
        "bringing in another. An index counts from 0."
    )
    header, rows = ["Chosen", "In best", "Cost", "Index", "Feature"], list(map(row, order[:most]))
    return TextTable("How sure each feature is", note, header, rows, (0, 1, 4), more)


def _next_best(result: Surveyed) -> TextTable:
    names, rows = names_of(result), []
    for place, support in enumerate(result.supports[1 : _SUPPORTS + 1], 1):
        sides = (
            ("in:", np.setdiff1d(support, result.support)),
            ("out:", np.setdiff1d(result.support, support)),
        )
        change = "; ".join(f"{side} {listing([names[i] for i in some], 5)}" for side, some in sides)
        rows.append([text.number(result.support_values[place]), _loss(result, place), change])
    note = "How each differs from the best choice. Not every choice within the margin is listed."
    return TextTable(
        "The next best choices found", note, ["Variance", "Loss", "Change in features"], rows, (2,)
    )
