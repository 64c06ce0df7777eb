"""The tuning constants. They decide how good solutions are and how fast a bound falls, never if it holds.

"Room" is how far a bound still has to fall.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from certpca.search import settings as search


@dataclass(frozen=True)
class Solutions:
    features: int = 600  # held densely, unless the counts need more
    per_place: float = 2.0  # features held for each of k, at least
    entries: int = 60_000_000  # of A that are read to choose them, about half a second's worth
    rival: float = 0.5  # reading ends at this share of the k-th largest variance
    seeds: int = 48  # columns from which single components are grown, for each count
    starts: int = 100  # of a first search
    work: float = 2e5  # fewer where starts x r x (the sum of the squared counts) / 2 would pass this
    fresh: float = 0.4  # share of the starts that take nothing from the best solution
    spectral: float = 0.6  # share of those that start from the leading eigenvectors
    weights: tuple[float, float] = (0.1, 6.0)  # range of the first penalty, over the leading value
    last_weight: float = 1.5  # unless the first is larger, which makes the supports stick
    hard_weight: float = 30.0  # but holds a solution with disjoint supports that a smaller one would leave
    hard: float = 0.15  # share of the starts that use it throughout
    noise: float = 0.3  # in the choice of a seed, over the leading value
    drift: float = 0.01  # typical loss that the walk accepts, likewise
    sweeps: int = 24
    exchanges: int = 8  # for one component in one sweep
    polish: int = 300  # sweeps for a solution that is near the best
    refits: int = 6  # starts on supports that are given
    near: float = 1e-3  # share of the best value
    patience: float = 5e8  # operations between looks at the clock, which large counts meet with fewer sweeps
    first_share: float = 0.3  # of the time, that the first search may take

    def within_patience(self, counts: Sequence[int], sweeps: int) -> int:
        work = sum(int(count) ** 2 for count in counts) * (len(counts) + 40)
        return max(3, min(sweeps, int(self.patience / work)))


@dataclass(frozen=True)
class Pricing:
    rank: int = 4  # columns of L, beside two for each component
    max_rank: int = 24
    priced: float = 1.0  # the largest share of |L_i|^2 that a price may be
    turn: float = 6.0  # radians for a unit of the variable that sets a price
    root_rounds: int = 80  # of a descent and a search for new vectors
    rounds: int = 14
    steps: int = 25  # of L-BFGS in a round
    temperature: float = 0.03  # of the softmax, over the room of one component
    stiffness: float = 0.3  # at first; it falls after a round that gains, and rises after one that does not
    stiffnesses: tuple[float, float] = (0.02, 30.0)
    noise: float = 0.1  # added to L, over the root of the room, since a column of zeros has no slope
    active: int = 24  # vectors of each component that are refitted in a round
    climbers: int = 4  # of those, and as many new ones, that go on to a local optimum
    pool: int = 150  # vectors kept for each component
    patience: int = 4  # rounds, at least, over which progress is judged
    settled: float = 0.02  # share of the room that they must remove
    first_share: float = 0.3  # of A's leading part that LL' starts as
    ample: float = 0.5  # a node stops this share of its parent's room below the cutoff, for a quick proof


@dataclass(frozen=True)
class Proving:
    worth: float = 0.2  # share of the room that a proof must take off; else the node is split first
    stale: int = 3  # splits without a proof, past which that share falls in proportion
    loose: float = 0.25  # share of that gain which is left to the inner proofs as their gap
    loosest: float = 0.15  # but no more than this share of the estimate's own gap
    behind: float = 0.5  # or this share of how far it lies below the highest estimate
    narrow: float = 0.25  # an estimate this share of the gap below the cutoff is proved to close its node
    spent: float = 0.97  # share of the distance to the cutoff that the inner proofs may then use
    surprise: float = 1.0  # a support that beats the estimate by this many slacks ends the attempt
    refutations: int = 3  # unless that has happened this often at the node
    last_tries: int = 6  # at a node that cannot be split, before it is closed at its bound
    first_slice: float = 1.0  # seconds for an attempt; they double each time that it goes on
    plain_share: float = 0.15  # of the time left, for the bound with L = 0 where not all features are held
    shared_share: float = 0.4  # of the time left, for the shared problem where it promises more
    near_pca: float = 0.002  # ordinary PCA's value within this share of the cutoff has it tried first
    side_seconds: float = 30.0  # for either, at most
    blur: float = 4.0  # no gap is sought below this many times what the tolerance adds to a bound


@dataclass(frozen=True)
class Branching:
    unsure: float = 1.5  # split on the largest p (1 - z)^unsure: a large loading that is not yet certain
    candidates: int = 4  # splits that are tried at a node
    trial_rounds: int = 3  # for each of their children
    least_gain: float = 0.01  # of the room, added to each child's gain before the two are multiplied
    twins: int = 1000  # compared at one split, at most
    twin_loss: float = 0.25  # share of the gap that is asked for, which k exchanges of twins may cost
    open_size: int = 45_000_000  # features of the open nodes, a little below what the core accepts
    first_effort: float = 2.5  # of the search for solutions, before the first bound
    effort: float = 1.0  # of later ones
    first_look: int = 8  # they come after this many splits, and after each doubling
    memory: int = 400_000_000  # bytes of waiting nodes, past which new ones keep only their best vectors


@dataclass(frozen=True)
class Sizes:
    """Of the nodes of a priced search."""

    exhausted: int = 100_000  # entries in the blocks of all supports, up to which trying each is quickest
    light: int = 1_000_000  # such entries at the root, up to which the settings are `LIGHT`
    threaded: int = 30  # features from which the kernels outlast the Python around them


@dataclass(frozen=True)
class Settings:
    solutions: Solutions = Solutions()
    pricing: Pricing = Pricing()
    proving: Proving = Proving()
    sizes: Sizes = Sizes()
    branching: Branching = Branching()
    # A derived split is fitted without the prices, so W is written out at any size.
    priced: search.Settings = search.Settings(  # noqa: RUF009 (it is frozen)
        screening=search.Screening(enough=50, progress=0.85, widest=2000),
        tightening=search.Tightening(
            weights=(3.0, 3.6, 5.0, 1.7),
            single_weight=0.2,
            root_stall=0.12,
            stall=0.5,
            unsure=1.0,
            reward=2.5,
        ),
        descent=search.Descent(
            rank=10,
            steps=200,
            rates=(0.3, 0.015),
            temperatures=(0.03, 0.0015),
            outsider=1.0,
            first_factor=0.3,
        ),
        compacting=search.Compacting(explicit=4096),
    )


SETTINGS = Settings()
# Where proofs cost next to nothing, more nodes do more than better ones.
LIGHT = Settings(
    pricing=Pricing(rounds=4, pool=60, active=12, climbers=2),
    proving=Proving(worth=0.03),
    branching=Branching(candidates=1),
)
# Flat variances past the priced working set need the passes of the ordinary search, which has no prices.
WIDE = Settings(pricing=Pricing(priced=0.0), proving=Proving(first_slice=6.0, loose=0.4, loosest=0.4))
