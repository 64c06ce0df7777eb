import os, json, collections
from dataclasses import dataclass
LOG = print if os.environ.get("LOG") else lambda *a: None
STATS = collections.Counter()

@dataclass
class Tightening:
    step: float = 1.75
    batch: int = 10
    z_floor: float = 0.03
    y_floor: float = 0.05
    reward: float = 1.3
    edge: float = 0.01
    max_rank: int = 96
    b0: float = 0.7
    b1: float = 0.6
    b2: float = 1.0
    b3: float = 1.0
    e0: float=1.3
    e1: float=0
    e2: float=1
    e4: float=.45
    mass: float=.1
    deepen: float=1.5
    b4: float = 1.0
    stall: float = 0.1
    root_stall: float = 0.02
    window: int = 2
    root_window: int = 3
    drop_share: float = 0.15
    keepw: float = 0.5
    again: float = 0.15
    near: float = 0.5
    g: float = 0.8
    rule: int = 0
    ra: float = 0.3
    rb: float = 1.0
    rd: float=1
    slow_size: int=200
    precision: float=3e-5
    rc: float = 0.0

@dataclass
class Screening:
    width: int = 256
    widest: int = 4000
    widest_tight: int = 1000
    tight_width: int = 200
    tight_batches: int = 12
    growth: int = 3
    enough: int = 120
    per_k: int = 5
    limit: int = 1500
    direct: int = 600
    progress: float = 0.7
    variance: float = 0.5
    worth: float = .1
    spoil: float = .3
    roomy: float = .15
    promising: float = .5

@dataclass
class Descent:
    rank: int = 16
    steps: int = 120
    rates: tuple = (.3, .04)
    temperatures: tuple = (.03, .003)
    outsider: float = .5
    tau_rate: float = 1.3
    w_rate: float = 1
    t_rate: float = .5
    first_factor: float = .8
    first_tau: float = .4
    first_t: float = .1

@dataclass
class Extension:
    rest: float = 2
    ridge: tuple = (.6,.25)
    caution: float = 1.2
    spend: float = .55
    spend2: float = .9

@dataclass
class Branching:
    memory: int = 500_000_000
    ahead: int = 2
    first_heuristic: int = 2
    effort: int = 2


TIGHTENING = Tightening(**json.loads(os.environ.get("TT", "{}")))
SCREENING = Screening(**json.loads(os.environ.get("SS", "{}")))
BRANCHING = Branching(**json.loads(os.environ.get("BB", "{}")))
DESCENT = Descent(**json.loads(os.environ.get("DD", "{}")))
EXTENSION = Extension(**json.loads(os.environ.get("EE", "{}")))
