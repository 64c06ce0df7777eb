"""The default bound: screen, tighten, branch. It proposes multipliers and proves nothing itself."""

from contextlib import suppress

from certpca.budget import Expired
from certpca.certificate import Implicit
from certpca.result import Bound
from certpca.run import Run
from certpca.search.closed_forms import semidefinite_shift, spectral
from certpca.search.tree import Waiting, branch


def search(run: Run) -> Bound:
    """Lower the run's bound until it meets the gap or the budget ends."""
    proof, problem, root = run.proof, run.problem, run.proof.root
    run.report(root.size)
    with suppress(Expired):
        if root.size <= 64:
            proof.tighten(root, spectral(problem, root), run.cutoff)
        sigma = None if root.closed else semidefinite_shift(proof, abs(run.value) / problem.k)
        if sigma is not None:
            proof.tighten(root, Implicit.diagonal(root.size, sigma), run.cutoff)
        run.report(root.size)
        if not root.closed:
            branch(run, Waiting(root))
    return Bound(proof.upper_bound, "verified", bool(proof.open), proof.node_count)
