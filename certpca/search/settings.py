"""The tuning constants of each stage. They decide how fast a bound falls, never whether it holds.

Scores are measured in value / k. "Room" is how far a bound still has to fall.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Floors:
    small: int = 64  # features up to which the spectral bound is tried first
    promising: float = 0.3  # or if it leaves this share of the room; else it waits for one round
    whole: int = 500  # features up to which a full decomposition beats Lanczos
    samples: int = 3000  # up to which their Gram matrix is decomposed
    deeper: int = 8  # eigenvalues past the r-th that are tried as t
    slacks: tuple[float, ...] = (0.0, 1e-5, 1e-3, 3e-2)  # of t in turn, over the largest eigenvalue
    glance: int = 32  # features whose least eigenvalue tells whether a negative shift is worth a test
    cheap_shift: int = 1000  # features up to which a matrix is proved semidefinite without a reason to
    speed: float = 2e10  # operations a second that a plain machine reaches in a factorisation
    share: float = 0.2  # of the time left, that one may take


@dataclass(frozen=True)
class Flatness:
    least: int = 150  # features below which stage 2 alone is as quick
    rival: float = 0.8  # a feature with this share of the k-th largest variance cannot be told apart by it
    crowd: float = 0.5  # share of the features that must be such rivals
    speed: float = 5e7  # entries of A that one thread reads and ranks in a second
    passes: float = 0.4  # share of the time left that one pass over A may take, since two are needed


@dataclass(frozen=True)
class Enumerating:
    scattered: int = 10  # leaders for each feature chosen, past which they are not one cluster
    widths: tuple[int, ...] = (2, 4, 8)  # neighbours for each feature chosen; the cost is their square
    sample: int = 6  # leaders on which an enumeration is tried first
    speed: float = 3e7  # cases times width^2 that one thread goes through in a second
    share: float = 0.6  # of the time left, that an enumeration may take
    longest: float = 60.0  # seconds that it may take in any case, since it proves nothing until it ends
    trial: float = 0.3  # seconds that a sample may take
    levels: tuple[float, ...] = (0, 1 / 64, 1 / 16, 1 / 4)  # shares of the room to leave, if 0 costs too much


@dataclass(frozen=True)
class Leading:
    """Sums are in units of the cutoff. `scale` is the gap of Gershgorin's bound. Pairs are (first, last)."""

    least_node: int = 300  # features below which a working set screens as well, and sooner
    first: int = 3  # features in the first core for each one chosen: the best cluster and its rim
    least: int = 64  # but no fewer, since a small core costs nothing
    widest: int = 3000  # core; a round then takes about 5 seconds
    spare: float = 1.125  # features that join for each outsider that failed, since a new round moves the caps
    least_growth: float = 0.1  # of the core, or rounds are spent on a few stragglers
    compromises: int = 3  # levels tried, when time ends before the outsiders leave the core's bound standing
    hopeless: int = 3000  # core and failing outsiders together, past which too many would survive a drop
    rounds_left: int = 6  # times the last round that must remain: the next may be 4, and a pass follows
    ranks: tuple[int, int] = (16, 64)  # M has k columns within this range; half as many double the gap
    seed_size: float = 1e-3  # of M's random start, over the root of an entry: M = 0 has no gradient
    steps: int = 250  # in a round; half as many double the gap, and twice as many gain little
    largest_scale: float = 0.1  # past this, steps in proportion to the gap would overshoot
    tau_rates: tuple[float, float] = (0.25, 0.002)  # of log tau, times its distance from its ceiling
    farthest: float = 0.4  # that distance counts as at least the scale, and at most this
    tau_calm: float = 1e-3  # added to the mean square of tau's gradient, so that it settles
    M_rates: tuple[float, float] = (0.2, 0.002)  # of a row of M, times the root of scale / k
    momentum: float = 0.3  # share of M's new gradient in its mean, since pairs flicker on and off
    memory: float = 0.1  # the same for the mean squares
    gain: float = 0.5  # share of its Newton step that log w takes, since all move at once
    dampings: tuple[float, float] = (0.03, 0.1)  # added to that step's slope, which can be 0
    leap: float = 0.3  # the longest step of log w
    least_w: float = 0.02  # over the largest; lower gains nothing, and takes long to climb back from
    full_w: float = 0.2  # a row with less weight is held lower in proportion, which leaves it more to offer
    slack: float = 0.015  # times the scale: how far below the cutoff a row of least weight is held
    safety: float = 1e-6  # left below the cutoff for rounding
    tiny: float = 1e-6  # the least tau or cap, so that float32 quotients stay finite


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
    costly: int = (
        1200  # the same where entries take a pass over the data, and the most that are searched first
    )
    growth: int = 3  # of the working set, at most, in one round
    variance: float = 0.5  # weight of a feature's variance, beside its gain, in choosing the working set
    flat_width: int = 700  # working set past which flat variances are better annealed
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
class Whitening:
    """Here and in `Annealing`, sizes are in units of the residual: (the k largest variances - value) / k."""

    least_unit: float = 1e-4  # of a variance: float32 cannot resolve a smaller residual
    whitened: float = 3.0  # the mean diagonal of the first A - Y; descents end between 1.5 and 3.5
    most_whitened: float = 0.55  # of the variance, or L would have too few columns to lower Y with
    weakest: float = 1 / 3  # times h: a direction with less gets no column of L
    least_share: float = 0.02  # of a weak direction in the first Y, since a zero column of L has no gradient
    probes: int = 128  # columns of A in the first guess at its range; doubled while they are independent
    max_probes: int = 1024  # the columns of L that a step can afford
    memory: int = 600_000_000  # bytes of A that are kept; the rest is computed again in each step


@dataclass(frozen=True)
class Calm:
    """What a restart multiplies these by, if all of M was fitted before."""

    L_rate: float = 0.05
    M_rate: float = 0.3
    ramp: float = 0.3
    new: float = 0.05  # the size and the growth of M's new columns


@dataclass(frozen=True)
class Annealing:
    first_t: float = 0.4  # times k / r; Newton's method does the rest
    first_Z: float = 1.0  # the diagonal that new columns of M add: less grows slowly, and more is noise
    L_rate: float = 0.4  # times h / sqrt(mu), which moves R alike along every direction
    M_rate: float = 0.55  # the length of a row's step; 0.35 to 1.2 do nearly as well
    calm: Calm = Calm()
    momentum: float = 0.75  # short, as a descent has tens of steps and not thousands
    memory: float = 0.8  # of Adam's squares, for the same reason
    growth: float = 1.5  # new columns of M are inflated by e^(growth / 2): their length is the slowest mode
    grid: float = 0.05  # of a column's rate; entries on a grid compress about fourfold
    ramp: tuple[float, float] = (0.3, 0.05)  # first and last; Z piles the entries up at the kink it smooths
    max_pairs: tuple[int, int] = (16, 256)  # a k + b a feature, which only tied entries reach
    balances: tuple[int, int, int] = (6, 2, 20)  # in the first step, the others, and the last, which counts
    tau_damping: float = 0.8  # both ends of a pair move at once
    least_tau: float = 1e-3  # tau moves by factors, so it must not reach zero
    stiffness: float = 0.4  # added to -dc / d log z, which is zero for a feature that carries its pairs alone
    z_stride: float = 1.2  # the most that log z moves at once
    least_z: float = 0.003  # times k / n: more misleads the insiders, and from less an outsider returns late
    least_steps: int = 38  # with fewer, M has no time to grow and its rank is wasted
    widening: float = 0.4  # share of a fresh start's rank that a restart adds, or it would gain nothing
    warm_steps: int = 26  # the fewest that such a restart leaves itself
    least_rank: int = 16  # these columns cost little beside L's
    max_rank: int = 1024  # M is then a byte or two times 1024 n in a certificate
    rank_per_step: int = 7  # more time is shared so between rank and steps
    rank_per_k: int = 16  # a row has about k entries to cancel, and more columns only slow the steps
    seconds: tuple[float, float, float] = (1.6e-11, 3e-10, 8e-9)  # of a column in a step, per n^2, n k and n
    overhead: int = 50  # the rest of a step costs as much as this many columns


@dataclass(frozen=True)
class Rounds:
    """How the time is cut into annealings, each of which ends in a proof."""

    first: float = 1.0  # seconds of one core; enough to see whether a node is easy
    first_steps: int = 6  # but a first round with fewer is too rough to be worth its proof
    growth: float = 20.0  # from a round to the next: a restart loses more the later it comes
    longest: float = 240.0  # seconds of one core, which is the most that Ctrl-C can cost
    efficiency: float = 0.85  # of each further thread
    closing: float = 4.0  # the last step and the core's pass, in ordinary steps
    grace: float = 1.5  # seconds by which that pass may be late, since the whole round depends on it
    stall: float = 0.02  # share of the room that a round must remove, or the node is split
    saturated: int = 400  # steps past which a round gains little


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
    flatness: Flatness = Flatness()
    enumerating: Enumerating = Enumerating()
    leading: Leading = Leading()
    screening: Screening = Screening()
    descent: Descent = Descent()
    extension: Extension = Extension()
    whitening: Whitening = Whitening()
    annealing: Annealing = Annealing()
    rounds: Rounds = Rounds()
    tightening: Tightening = Tightening()
    compacting: Compacting = Compacting()
    branching: Branching = Branching()
