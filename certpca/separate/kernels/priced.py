"""The kernels of the projector relaxation, with a price on each z."""

from certpca.search.kernels.douglas_rachford import Controls, State, Weights, iterate
from certpca.search.kernels.estimate import Terms, best_t, estimate
from certpca.search.kernels.jit import Block, Vector64
from certpca.separate.kernels.jit import kernel


@kernel
def iterate_priced(
    block: Block, state: State, weights: Weights, controls: Controls, steps: int, prices: Vector64
) -> None:
    """Take steps from a state that has its projections.

    As z = p + q, a price acts on each like a shift of its reflection 2 projection - point. Moving the
    projection by s, and the point by s times the over-relaxation, shifts that and nothing else.
    """
    point, projection, stride = state.point, state.projection, controls.over_relaxation
    for _ in range(steps):
        for i in range(len(prices)):
            shift = prices[i] / (weights.rows * (2 - stride))
            projection.p[i] += shift / weights.boost
            point.p[i] += stride * shift / weights.boost
            projection.q[i] += shift * weights.boost
            point.q[i] += stride * shift * weights.boost
        iterate(block, state, weights, controls, 1, False)


@kernel
def estimate_priced(
    block: Block, state: State, weights: Weights, t: float, terms: Terms, prices: Vector64
) -> float:
    """Write the terms of the scores, with the prices in Y, for the best t, which is returned."""
    estimate(block, state, weights, t, terms)
    for i in range(len(prices)):
        terms.Y[i] += prices[i]
    return best_t(block, terms, t)
