"""The lists of features that are in all, some or none of the supports within a margin of the optimum."""

from collections import Counter
from collections.abc import Iterable, Iterator

from flint import arb

from certpca.core.margin import Lists
from certpca.core.steps import Branch, Step
from certpca.errors import Rejected
from certpca.exact.balls import at_most
from certpca.exact.nodes import Node, Setting
from certpca.exact.steps import STEPS
from certpca.exact.tree import bounds


def edge(x: float, within: float) -> arb:
    return arb(x) - arb(within) * abs(x)


def check_sides(
    setting: Setting, first: Node, steps: Iterable[tuple[int, Step]], lists: Lists, value: float
) -> None:
    """Each support that is within the margin of `value` has all of `always`, and only listed features."""
    always = set(lists.always.tolist())
    listed = always.union(lists.sometimes.tolist(), lists.undecided.tolist())

    def with_twins_alike() -> Iterator[tuple[int, Step]]:
        for place, step in steps:
            group = [step.feature, *step.twins.tolist()] if isinstance(step, Branch) else []
            if len({(i in always, i in listed) for i in group}) > 1:
                raise Rejected("A branch lets a feature stand in for one that the lists treat otherwise.")
            yield place, step

    def fits(node: Node) -> bool:
        features = node.features.tolist()
        return always.issubset(features[: node.forced]) and listed.issuperset(features)

    for bound in bounds(setting, first, with_twins_alike(), STEPS, fits):
        if at_most(edge(value, lists.within), bound, "what does not fit the lists is outside the margin"):
            raise Rejected("Its steps do not prove that each support within the margin fits the lists.")


def check_both_ways(lists: Lists) -> None:
    """Each of `sometimes` is out of one witness, and in another or beside the spare."""
    counts = Counter(lists.witnesses.ravel().tolist())
    for i in lists.sometimes.tolist():
        if counts[i] == len(lists.witnesses) or not (counts[i] or len(lists.spare)):
            raise Rejected("A feature is listed as sometimes chosen, without a witness each way.")
