"""Douglas-Rachford steps on the projector relaxation.

Maximise <A, Diag(p) + O> with sum p = r and sum q = k - r, holding one copy for each constraint:

    matrices[0]                  O + Diag(p) >= 0                                  weight rho[0]
    matrices[1]                  O - Diag(q) <= 0                                  weight rho[1]
    matrices[2], vectors         each row: |O_i|^2 <= (boost p_i) (q_i / boost)    weight rho[2]

The bounds on z = p + q are met exactly in the averaging step, which converges far sooner than a fourth
copy would. The boost rho[3] leaves the cone as it is, and evens out p, of order r / k, and q, of order 1.
Index 0 of the state is the point, and index 1 its projection. Their difference gives the multipliers.
"""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.search.cone import project_row
from certpca.search.eigen import positive_part
from certpca.search.jit import inner, kernel

_TILE = 32


@inner
def transposed_difference(out: Floats, a: Floats, weight: np.float32, b: Floats) -> None:
    """out = (weight * a - b)'."""
    n = len(out)
    for top in range(0, n, _TILE):
        rows = np.uint64(min(n, top + _TILE))
        for j in range(n):
            for i in range(np.uint64(top), rows):
                out[j, i] = weight * a[i, j] - b[i, j]


@inner
def _indicator(target: Floats, fixed: int, k: int, reward: float, edge: float, z: Floats) -> None:
    """The z nearest to `target` with 0 <= z <= 1, z = 1 where forced and sum z = k, after the rewards."""
    low, high, shift = -np.inf, np.inf, 0.0
    for attempt in range(100):
        surplus, moving = -float(k), 0.0
        for i in range(len(z)):
            x = target[i] - shift
            x = min(x + reward, edge) if x < edge else max(x - reward, min(x, 1 - edge))
            z[i] = 1.0 if i < fixed else min(max(x, 0.0), 1.0)
            surplus += z[i]
            moving += (z[i] > 0) & (z[i] < 1) & (z[i] != edge) & (z[i] != 1 - edge)
        if abs(surplus) < 1e-8:
            break
        low, high = (shift, high) if surplus > 0 else (low, shift)
        shift += surplus / moving if moving else surplus * 2.0**attempt / len(z)
        if not low < shift < high:
            shift = (low + high) / 2


@inner
def _average(
    A: Floats,
    fixed: int,
    k: int,
    r: int,
    T: Floats,
    V: Floats,
    z: Floats,
    rho: Floats,
    controls: Floats,
    work: Floats,
) -> None:
    """Move each copy by a multiple of (the best common point for the reflections - its projection)."""
    n, boost, step = len(A), rho[3], controls[0]
    p_weight, q_weight = rho[0] + rho[2] * boost**2, rho[1] + rho[2] / boost**2
    p, target = np.empty(n), np.empty(n)
    p_shift = r / n
    for i in range(n):
        p_pull = rho[0] * (2 * T[1, 0, i, i] - T[0, 0, i, i]) + rho[2] * boost * (2 * V[1, 0, i] - V[0, 0, i])
        q_pull = rho[1] * (T[0, 1, i, i] - 2 * T[1, 1, i, i]) + rho[2] / boost * (2 * V[1, 1, i] - V[0, 1, i])
        p[i] = (p_pull + A[i, i]) / p_weight
        target[i] = p[i] + q_pull / q_weight
    _indicator(target, fixed, k, controls[3] * (1 / p_weight + 1 / q_weight), controls[4], z)
    for i in range(n):
        p[i] += (z[i] - target[i]) * q_weight / (p_weight + q_weight)
        p_shift -= p[i] / n

    two, move, total = np.float32(2), np.float32(step), rho[0] + rho[1] + 2 * rho[2]
    a, w0, w1, w2 = np.float32(1 / total), np.float32(rho[0]), np.float32(rho[1]), np.float32(rho[2])
    transposed_difference(work, T[1, 2], two, T[0, 2])
    for i in range(n):
        O, row = work[i], A[i]
        t0, t1, t2, y0, y1, y2 = T[0, 0, i], T[0, 1, i], T[0, 2, i], T[1, 0, i], T[1, 1, i], T[1, 2, i]
        for j in range(n):
            pull = w0 * (two * y0[j] - t0[j]) + w1 * (two * y1[j] - t1[j])
            O[j] = a * (row[j] + pull + w2 * (two * y2[j] - t2[j] + O[j]))
        p_i = p[i] + p_shift
        q_i = z[i] - p_i
        for copy in range(3):
            O[i] = (p_i, -q_i, 0.0)[copy]
            point, projection = T[0, copy, i], T[1, copy, i]
            for j in range(n):
                point[j] += move * (O[j] - projection[j])
        V[0, 0, i] += step * (boost * p_i - V[1, 0, i])
        V[0, 1, i] += step * (q_i / boost - V[1, 1, i])


@kernel(
    "void(f4[:, ::1], i8, i8, i8, f4[:, :, :, ::1], f8[:, :, ::1], f8[::1], f4[:, ::1], f4[:, :, ::1],"
    " i8[::1], f4[:, ::1], f8[::1], f8[::1], i8, b1)"
)
def iterate(
    A: Floats,
    fixed: int,
    k: int,
    r: int,
    T: Floats,
    V: Floats,
    z: Floats,
    warm: Floats,
    bases: Floats,
    sizes: Indices,
    factor: Floats,
    rho: Floats,
    controls: Floats,
    steps: int,
    projected: bool,
) -> None:
    """Take `steps` steps, the first of them only a projection unless the state is `projected`.

    `controls` holds the over-relaxation, the least eigenvalues of Z and Y that matter, and a reward with
    its range: it is paid for the first bit of each z and of each 1 - z, which pushes the multipliers to
    leave that much room for fixing features. `factor` ends as the root of Y / rho[1].
    """
    n, m = len(A), k - fixed
    work = np.empty((n, n), np.float32)
    for number in range(steps):
        if projected or number:
            _average(A, fixed, k, r, T, V, z, rho, controls, work)
        for copy in range(2):
            floor = controls[1 + copy] / rho[copy]
            size = sizes[copy] = positive_part(T[0, copy], bases[copy], sizes[copy], floor, factor)
            np.dot(factor[:size].T, factor[:size], T[1, copy])
        for i in range(n):
            point, projection = T[0, 1, i], T[1, 1, i]
            for j in range(n):
                projection[j] = point[j] - projection[j]
            s, v = (V[0, 0, i] + V[0, 1, i]) / 2, (V[0, 0, i] - V[0, 1, i]) / 2
            s, v = project_row(T[0, 2, i], T[1, 2, i], fixed, m if i < fixed else m - 1, s, v, warm[i])
            V[1, 0, i], V[1, 1, i] = s + v, s - v
