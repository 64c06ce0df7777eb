"""The tuning constants of the search for alternatives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class _Settings:
    solving: float = 0.75  # of the time left: until the optimum is known, little can be proved of the margin
    sorting: tuple[float, float] = (0.5, 0.85)  # before and after that; a witness may yet need a narrower gap
    least_turn: float = 0.1  # of the time limit, since every turn restarts the work on its nodes
    leaving: int = 4  # weakest members of a support that each outsider is tried in place of
    optimism: float = 1.1  # times an estimated gain, which is a little low
    effort: int = 2  # of the portfolio that runs without each feature that seems always to be in
    misses: int = 16  # in a row, after which no more supports are grown until the node has been bounded again
    runners_up: int = 50  # best supports that are listed even if no list needs them
    entries: int = 4_000_000  # features in all the witnesses, past which a certificate could not hold them
    questions: int = 1000  # unseen features up to which a node branches on them, and not on the strong ones
    batch: float = 0.08  # share of those that is split off before the node is bounded again
    least_batch: int = 10  # fewer cost less to split off than that bound does
    patient_from: int = 40  # unseen features past which the next three replace those of a solve
    window: int = 8
    stall: float = 0.01
    tolerance: float = 0.005  # the room holds the whole margin, and the features to drop lie much nearer
    parked: int = 20_000_000  # size of the nodes that fit, past which none is split: `verify` has a limit
    most_new: int = 64  # features that one support is filled with, where any will do
    ritz: int = 32  # spare vectors in the values of those supports
    strip: int = 128  # features whose block is read at a time for them


SETTINGS = _Settings()
