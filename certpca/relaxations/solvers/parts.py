"""Short quadratic rows for SCIP, which takes the eigenvalues of each one whatever the time limit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from certpca.relaxations.program import Products, Program

_LONG, _PART = 400, 50  # squares in a row that is split, and in each of its parts


def in_parts(program: Program) -> Program:
    """The same program, with a new variable above each part of a long sum of squares.

    In a cone the variable is squared, so that the parts and the whole are cones too.
    """
    size, count = len(program.c), len(program.row_names)
    products, entries = dict(program.products), []
    starts: list[float] = []
    for i, row in program.products.items():
        is_square = (row.left == row.right) & (row.weights > 0)
        if is_square.sum() <= _LONG or program.row_lower[i] > -np.inf:
            continue
        in_cone, first = not is_square.all(), len(starts)
        for part in np.array_split(np.flatnonzero(is_square), is_square.sum() // _PART):
            x, weights, new = row.left[part], row.weights[part], len(starts)
            total = float(weights @ program.start[x] ** 2)
            starts.append(np.sqrt(total) if in_cone else total)
            if in_cone:
                x, weights = np.r_[x, size + new], np.r_[weights, -1]
            else:
                entries += [(count + new, size + new, -1), (i, size + new, 1)]
            products[count + new] = Products(x, x, weights)
        heads = size + np.arange(first, len(starts))
        kept = (row.left, heads), (row.right, heads), (row.weights, np.ones(len(heads)))
        products[i] = Products(*(np.r_[old[~is_square], new] for old, new in kept))
        if not in_cone:
            del products[i]
    if not (more := len(starts)):
        return program
    A, (rows, columns, signs) = program.A.copy(), np.array(entries, int).reshape(-1, 3).T
    A.resize(count + more, size + more)
    names = [f"part[{j}]" for j in range(more)]
    return replace(
        program,
        c=np.pad(program.c, (0, more)),
        A=A + csr_array((signs, (rows, columns)), A.shape),
        row_lower=np.pad(program.row_lower, (0, more), constant_values=-np.inf),
        row_upper=np.pad(program.row_upper, (0, more)),
        products=products,
        lower=np.pad(program.lower, (0, more)),
        upper=np.pad(program.upper, (0, more), constant_values=np.inf),
        integer=np.pad(program.integer, (0, more)),
        start=np.r_[program.start, starts],
        names=program.names + names,
        row_names=program.row_names + names,
    )
