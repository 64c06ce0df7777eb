"""The default bound. It proposes multipliers and proves nothing itself."""

from itertools import count

import numpy as np

from certpca.certificate import Explicit
from certpca.primal.solution import fit
from certpca.result import Bound
from certpca.run import Run


def search(run: Run) -> Bound:
    """Depth-first branching on the spectral bound."""
    proof, problem = run.proof, run.problem
    stack = [proof.root]
    for _ in count():
        if not stack or run.budget.expired or stack[-1].size > 600:
            break
        node = stack.pop()
        if not len(node.free):
            run.offer(fit(problem.instance, node.forced, problem.r))
        A = problem.instance.block(node.features, node.features)
        t = np.linalg.eigvalsh(A)[-problem.r]
        Y = A - t * np.eye(len(A))
        proof.tighten(
            node, Explicit.of(Y, -Y, 0 * Y, t, exact=True), run.cutoff if len(node.free) else np.inf
        )
        run.report(node.size)
        if not node.closed:
            best = node.free[np.argsort(-problem.instance.diagonal[node.free])[:1]]
            stack += proof.branch(node, best[0])[::-1] if len(best) else [node]
    return Bound(proof.upper_bound, "verified", run.budget.expired, proof.node_count)
