"""The tuning constants of the search for alternatives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class _Settings:
    sorting: float = 0.85  # of the time left, once the gap is closed: a witness may need a narrower one
    least_turn: float = 0.1  # of the time limit, since every turn restarts the work on its nodes
    leaving: int = 4  # weakest members of a support that each outsider is tried in place of
    optimism: float = 1.1  # times an estimated gain, which is a little low
    runners_up: int = 50  # best supports that are listed even if no list needs them
    entries: int = 4_000_000  # features in all the witnesses, past which a certificate could not hold them
    questions: int = 30  # unseen features up to which a node branches on them, and not on the strong ones
    batch: float = 0.25  # share of those that is split off before the node is bounded again
    parked: int = 20_000_000  # size of the nodes that fit, past which none is split: `verify` has a limit
    most_new: int = 64  # features that one support is filled with, where any will do
    ritz: int = 32  # spare vectors in the values of those supports
    strip: int = 128  # features whose block is read at a time for them


SETTINGS = _Settings()
