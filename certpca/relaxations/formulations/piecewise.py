"""The piecewise-linear approximation xi >= g^2, and the three ways to state SOS-II."""

from __future__ import annotations

import numpy as np

from certpca.arrays import Floats
from certpca.relaxations.builders.base import Builder, Expression


def approximate_squares(
    b: Builder, g: Expression, start: Floats, theta: Floats, N: int, encoding: str | None
) -> Expression:
    """xi with g^2 <= xi <= g^2 + theta^2 / (4 N^2), from 2N equal pieces of [-theta_j, theta_j].

    g is p x r, with the warm start `start`. Row i p + j of eta holds the weights of g_ji on the breakpoints.
    With no encoding, SOS-II is left out and xi may rise to theta^2.
    """
    p, r = start.shape
    grid = np.arange(-N, N + 1) / N
    place = N * (1 + np.clip(start / np.where(theta > 0, theta, 1)[:, None], -1, 1)).T.ravel()
    weights = np.maximum(1 - np.abs(place[:, None] - np.arange(2 * N + 1)), 0)

    eta = b.variable("eta", weights, 0, 1)
    xi = b.variable("xi", (theta**2 * (weights @ grid**2).reshape(r, p)).T, 0, theta[:, None] ** 2)
    b.equal("eta_sum", eta.sum(axis=1), 1)
    for i in range(r):
        rows = eta[i * p : (i + 1) * p]
        b.equal(f"g_from_eta_{i}", g[:, i], b.multiply(theta, rows @ grid))
        b.equal(f"xi_from_eta_{i}", xi[:, i], b.multiply(theta**2, rows @ grid**2))

    piece = np.minimum(place.astype(int), 2 * N - 1)
    if encoding == "native":
        b.sos2("sos2", eta)
    elif encoding == "binary":
        _binary(b, eta, piece, 2 * N)
    elif encoding == "log":
        _logarithmic(b, eta, piece, 2 * N)
    return xi


def _binary(b: Builder, eta: Expression, piece: np.ndarray, pieces: int) -> None:
    """One y a piece, and eta_l <= y_(l-1) + y_l."""
    y = b.variable("y", 1.0 * (piece[:, None] == np.arange(pieces)), 0, 1, binary=True)
    b.equal("one_piece", y.sum(axis=1), 1)
    b.at_most("first_point", eta[:, 0], y[:, 0])
    b.at_most("inner_points", eta[:, 1:-1], y[:, :-1] + y[:, 1:])
    b.at_most("last_point", eta[:, -1], y[:, -1])


def _logarithmic(b: Builder, eta: Expression, piece: np.ndarray, pieces: int) -> None:
    """y is the piece's Gray code. A breakpoint has no weight if both its pieces differ from y in a bit."""
    number = np.arange(pieces)
    code = ((number ^ (number >> 1))[:, None] >> np.arange((pieces - 1).bit_length()) & 1).astype(float)
    before, after = np.r_[code[:1], code], np.r_[code, code[-1:]]
    y = b.variable("y", code[piece], 0, 1, binary=True)
    b.at_most("bit_set", b.matmul((before * after).T, eta.T).T, y)
    b.at_most("bit_clear", b.matmul(((1 - before) * (1 - after)).T, eta.T).T, 1 - y)
