"""The tuning constants of each stage. They decide how fast a bound falls, never whether it holds.

Scores are measured in value / k. "Room" is how far a bound still has to fall.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Floors:
    small: int = 64  # features up to which the spectral bound is tried first
    promising: float = 0.1  # or if it leaves this share of the room; else it waits for one round
    whole: int = 500  # features up to which a full decomposition beats Lanczos
    samples: int = 3000  # up to which their Gram matrix is decomposed
    deeper: int = 8  # eigenvalues past the r-th that are tried as t
    slacks: tuple[float, ...] = (0.0, 1e-5, 1e-3, 3e-2)  # of t in turn, over the largest eigenvalue
    glance: int = 32  # features whose least eigenvalue tells whether a negative shift is worth a test
    cheap_shift: int = 1000  # features up to which a matrix is proved semidefinite without a reason to
    speed: float = 2e10  # operations a second that a plain machine reaches in a factorisation
    share: float = 0.2  # of the time left, that one may take


@dataclass(frozen=True)
class Screening:
    enough: int = 120  # features that stage 2 handles faster than a further screen would
    direct: int = 600  # features that stage 2 takes once the descent stops dropping
    limit: int = 1500  # features that stage 2 takes at most: a decomposition then lasts under a second
    width: int = 256  # of the first working set
    per_k: int = 5  # below this many features for each one chosen, the descent is too loose to drop any
    widest: int = 4000  # working set of the descent
    tight_width: int = 200  # of the first working set for stage 2, if 3 k is less
    tight_widest: int = 1000
    tight_batches: int = 12  # that stage 2 runs on a working set
    trial: int = 4000  # strongest features that multipliers are tried on, before a pass 10 times as long
    growth: int = 3  # of the working set, at most, in one round
    variance: float = 0.5  # weight of a feature's variance, beside its gain, in choosing the working set
    progress: float = 0.7  # a round that leaves at most this share of the features is repeated as it is
    worth: float = 0.1  # share of the room that pays for a pass over all pairs even if it drops nothing
    spoil: float = 0.3  # share of the slack that outsiders may use up before the working set grows
    roomy: float = 0.15  # slack, over the k-th score, at which a larger working set should drop more
    promising: float = 0.5  # slack, over the k-th score, at which stage 2 on the whole node beats branching


@dataclass(frozen=True)
class Descent:
    rank: int = 16  # columns of L and of M; where this is too few, stage 2 does better than more columns
    steps: int = 120  # more gain little
    rates: tuple[float, float] = (0.3, 0.04)  # of Adam, first and last
    temperatures: tuple[float, float] = (0.03, 0.003)  # of the soft top k, first and last
    outsider: float = 0.5  # total weight spread over all scores, since a drop test counts one weak feature
    tau_rate: float = 1.3  # relative to that of the factors
    w_rate: float = 1.0
    t_rate: float = 0.5  # times k / r
    first_factor: float = 0.8  # L starts as this much of A's leading factor
    first_tau: float = 0.4  # times the root of (the variance x the k-th largest variance)
    first_t: float = 0.1  # times k / r


@dataclass(frozen=True)
class Extension:
    rest: float = 2.0  # the insiders that are not chosen weigh this many times k, together
    ridge: tuple[float, float] = (0.6, 0.25)  # penalties on L_j and M_j, times t
    full_ridge: tuple[float, float] = (2.0, 8.0)  # for M of full rank, which would inflate outsiders' pairs
    caution: float = 1.2  # margin on a threshold, for the pairs that the regression does not see
    spend: tuple[float, float] = (0.55, 0.9)  # least and most of an outsider's slack put in its threshold


@dataclass(frozen=True)
class Tightening:
    batch: int = 10  # steps between estimates
    over_relaxation: float = 1.75
    # Weights at k / r = 10, and the powers of k / r that they grow with: each is near the size of a
    # multiplier over the size of what it constrains. Y matters little at r = 1.
    weights: tuple[float, float, float, float] = (5.0, 3.6, 1.8, 2.8)
    powers: tuple[float, float, float, float] = (1.3, 0.0, 1.0, 0.45)
    least_ratio: float = 4.0  # of k / r in that rule
    single_weight: float = 0.6
    drift: float = 2.0  # growth of the weights from one k to another, past which a start is not shared
    first_Y: float = 0.8  # at r > 1, Y starts as this much of A's leading part
    first_rank: int = 32
    max_rank: int = 96  # of Y, and of Diag(p) + O
    floors: tuple[float, float] = (0.015, 0.03)  # eigenvalues of -Z and Y that are neglected, over the room
    reward: float = 1.6  # slack sought for features at z = 0 or 1, over the room, so that they can be fixed
    edge: float = 0.02  # the range of z that earns the reward
    edge_mass: float = 1.5  # those ranges add up to no more: a larger sum holds the bound itself up
    fix_share: float = 0.15  # of the features, that must be fixable to pay for a call of the core
    root_window: int = 3  # batches over which progress is judged
    window: int = 2
    root_stall: float = 0.02  # share of the room that a batch must remove; children repeat what a root skips
    stall: float = 0.15  # the same deep in the tree
    deepen: float = 1.5  # growth from one to the other, for each level
    round_every: int = 4  # batches between looks for a better solution
    near: float = 0.1  # share of the room within which a rounded solution is worth improving
    slow_size: int = 200  # features from which a node's bound is proved as it falls, in case time runs out
    fall: float = 0.3  # share of the room that is left when that is done
    precision: float = 3e-5  # relative room below which float32 may be what stalls a node
    unsure: float = 0.6  # branch on the largest p (1 - z)^unsure: a large loading that is not yet certain


@dataclass(frozen=True)
class Compacting:
    tolerance: float = 0.05  # share of the room that rounding the multipliers may cost
    closing: float = 0.5  # the same for the slack of multipliers that close their node
    loss: float = 0.12  # what a bound loses, over k^1.5 times the spacing of the factors' grid
    spacings: tuple[float, float] = (2.0**-16, 2.0**-6)  # float32 has little below, and the rule fails above
    finer: int = 4  # the grid of a second try, and of a written W, whose many ties make it more sensitive
    explicit: int = 48  # features up to which writing W out costs less than deriving a split
    steps: int = 12  # of the fit of the split; more gain little
    strides: tuple[float, float, float, float] = (0.03, 0.2, 1.2, 0.5)  # see `Strides`


@dataclass(frozen=True)
class Branching:
    memory: int = 400_000_000  # bytes of waiting nodes, past which the search goes depth first
    ahead: int = 2  # tasks handed out for each thread, so that none waits for the next in order
    first_heuristic: int = 8  # the portfolio runs again after this many nodes, and after each doubling
    effort: int = 2  # of those runs
    twins: int = 1000  # compared at one branch, at most
    rounding: float = 1e-9  # an allowance past this share of k times the largest entry is not mere rounding


@dataclass(frozen=True)
class Settings:
    floors: Floors = Floors()
    screening: Screening = Screening()
    descent: Descent = Descent()
    extension: Extension = Extension()
    tightening: Tightening = Tightening()
    compacting: Compacting = Compacting()
    branching: Branching = Branching()
