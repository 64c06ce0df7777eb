"""The limit on open nodes counts what their slots hold, and an exhaustion's blocks hold the prices."""

import tracemalloc
from math import comb

import numpy as np
import pytest

import certpca
from certpca.core.proof import Proof
from certpca.core.rounding import CHECKING
from certpca.core.separate.assign import Assign
from certpca.core.separate.priced import Exhaustion, Priced
from certpca.core.separate.problem import problem_of
from certpca.core.steps import Close, Judge
from certpca.errors import Rejected


def barring_twins(d, r):
    """A proof whose one open node comes to bar most features from each of r distinct slots, step by step."""
    instance = certpca.Instance.from_matrix(np.eye(d))
    proof = Proof(Judge.of(problem_of(instance, None, None, range(1, r + 1)), CHECKING))

    def bar():
        for t in range(r):
            (node,) = proof.open.values()
            proof.apply(link := Assign(t, r, np.arange(r + 1, d)).link(proof.judge, node))
            proof.apply(Close().link(proof.judge, link.children[0]))

    return proof, bar


def test_a_node_counts_for_the_memory_of_its_slots():
    proof, bar = barring_twins(500, 10)
    tracemalloc.start()
    try:
        bar()
        before, (node,) = tracemalloc.get_traced_memory()[0], proof.open.values()
        counted = 8 * (node.size + 100)
        proof.apply(Close().link(proof.judge, node))
        del node
        held = before - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert counted / 4 <= held <= counted


def test_long_slots_reach_the_limit_on_open_nodes(monkeypatch):
    monkeypatch.setattr("certpca.core.proof.MAX_OPEN", 5_000)
    with pytest.raises(Rejected, match="more open nodes"):
        barring_twins(300, 10)[1]()


@pytest.mark.parametrize(
    ("d", "k", "include"), [(1, 1, ()), (3, 1, ()), (3, 1, (1,)), (3, 3, ()), (4, 2, (0, 3)), (4, 2, (2,))]
)
def test_an_exhaustion_prices_every_support_of_the_smallest_nodes(d, k, include):
    rng = np.random.default_rng(0)
    X, prices = rng.normal(size=(d, d)), rng.random(d)
    A = -X @ X.T
    judge = Judge.of(Priced(certpca.Instance.from_matrix(A), k, 1, include, prices=prices), CHECKING)
    supports, blocks = Exhaustion.blocks(judge, Proof(judge).root)
    assert len({frozenset(S) for S in supports.tolist()}) == comb(d - len(include), k - len(include))
    for S, block in zip(supports, blocks, strict=True):
        assert block == pytest.approx(A[np.ix_(S, S)] + prices[S].sum() * np.eye(k))
