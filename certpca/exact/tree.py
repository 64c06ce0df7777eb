"""Following the steps of a proof through its tree of cases."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from flint import arb

from certpca.arrays import Indices
from certpca.core.steps import Step
from certpca.errors import Rejected
from certpca.exact.balls import ZERO, total
from certpca.exact.nodes import Node, Setting, narrowed


def first_node(setting: Setting, include: Iterable[int]) -> Node:
    """Every allowed support. f(S) <= sqrt(r) (the sum of a over S), for magnitudes a."""
    c, forced = setting.A.magnitude * arb(setting.r).sqrt(), set(include)
    bound = total(c) + (ZERO if setting.prices is None else total(setting.prices))
    whole = Node.of(setting.k, forced, set(setting.allowed.tolist()) - forced, bound, ZERO)
    return narrowed(setting, whole, ZERO, c[whole.features], [], []).children[0]


def without(d: int, excluded: Iterable[int]) -> Indices:
    return np.setdiff1d(np.arange(d), np.array(list(excluded), np.intp))


def bounds(
    setting: Any,
    first: Any,
    steps: Iterable[tuple[int, Step]],
    rules: Mapping[str, Callable[[Any, Any, Any], Any]],
    excused: Callable[[Any], bool] = lambda node: False,
) -> Iterator[arb]:
    """The bound of everything that the steps discard, and then of each open node that is not `excused`."""
    nodes, used = {0: first}, 1
    for place, step in steps:
        if place not in nodes:
            raise Rejected(f"A step refers to node {place}, which is not open.")
        if step.name not in rules:
            raise Rejected(f"The exact check cannot decide a step of the kind {step.name!r}.")
        outcome = rules[step.name](setting, nodes.pop(place), step)
        for child in outcome.children:
            if outcome.renumbered:
                place, used = used, used + 1
            nodes[place] = child
        yield from outcome.discarded
    yield from (node.bound for node in nodes.values() if not excused(node))
