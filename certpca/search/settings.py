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
    b0: float = 1.0
    b1: float = 1.0
    b2: float = 1.0
    b3: float = 0.2
    b4: float = 1.0
    stall: float = 0.1
    root_stall: float = 0.02
    window: int = 1
    root_window: int = 3
    drop_share: float = 0.15
    keepw: float = 0.5
    again: float = 0.15
    near: float = 0.5
    g: float = 0.8
    rule: int = 0
    ra: float = 0.3
    rb: float = 1.0
    rc: float = 0.0

@dataclass
class Screening:
    width: int = 256
    widest: int = 6000
    growth: int = 3
    steps: int = 150
    enough: int = 120
    per_k: int = 6
    limit: int = 2500
    progress: float = 0.7
    diag: float = 0.5
    rank: int = 16
    lm: float = 1.0
    ld: float = 1.0
    lt: float = 1.0
    lw: float = 1.0
    ltt: float = 0.2
    l0: float = 0.1
    t0: float = 0.2
    start_one: tuple = (0.1, 0.6)
    start_many: tuple = (0.9, 0.25)
    rate: float = 0.15
    decay: float = 20
    hot: float = 0.05
    cold: float = 0.002
    floor: float = 0.01
    burden: float = 3.0
    kappa: float = 0.6

@dataclass
class Branching:
    memory: int = 500_000_000
    window: int = 2
    first_heuristic: int = 2
    effort: int = 2


TIGHTENING = Tightening(**json.loads(os.environ.get("TT", "{}")))
SCREENING = Screening(**json.loads(os.environ.get("SS", "{}")))
BRANCHING = Branching(**json.loads(os.environ.get("BB", "{}")))
