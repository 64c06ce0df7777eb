"""LP and MPS files, in the part of each format that SCIP, Gurobi, CPLEX and Xpress read alike.

Readers differ on a constant in the objective, rows with two sides, default bounds and repeated terms. So the
constant is the cost of a variable fixed at 1, each row has one side, and all bounds are stated.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import numpy as np
from scipy import sparse

from certpca.relaxations.program import Products, Program

_LONGEST_NAME = 200  # readers take 255 characters, and two names must fit in a line of 510
_LINE = 100  # a line ends at the first term past this length
# What an LP reader may take for a number or a keyword, and an MPS reader for a marker.
_RESERVED = re.compile(
    r"$|[\d.(),]|e(\d|e|$)|inf|nan|(max|min)(imi[sz]e|imum)?$|(bound|general|gen|integer|int|semi|sos)s?$"
    r"|(s\.?t\.?|subject(to)?|such|to|that|free|bin|binary|binaries|end|lazy|user|s1|s2|marker|rhs)$",
    re.IGNORECASE,
)
_SENSES = {"E": "=", "L": "<=", "G": ">="}
_OBJECTIVE = "objective"


def write(program: Program, path: Path) -> None:
    """Write the program, with its objective in the units of A, in the format of the path's suffix."""
    lines = FORMATS[path.suffix](_portable(program))
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)


def _portable(program: Program) -> Program:
    """The same program with unit 1, no offset, rows that have one side or are equations, and safe names."""
    low, high = program.row_lower, program.row_upper
    equal = low == high
    rows, is_lower = np.nonzero(np.c_[np.isfinite(high), np.isfinite(low) & ~equal])
    A = program.A[rows]
    A.resize(len(rows), A.shape[1] + 1)
    A.eliminate_zeros()
    return replace(
        program,
        c=np.r_[program.unit * program.c, program.offset],
        unit=1.0,
        offset=0.0,
        A=A,
        row_lower=np.where(is_lower | equal[rows], low[rows], -np.inf),
        row_upper=np.where(is_lower, np.inf, high[rows]),
        products={i: program.products[row] for i, row in enumerate(rows.tolist()) if row in program.products},
        lower=np.r_[program.lower, 1],
        upper=np.r_[program.upper, 1],
        integer=np.r_[program.integer, False],
        names=_labels([*program.names, "constant"]),
        row_names=_labels([_OBJECTIVE, *(program.row_names[row] for row in rows)])[1:],
    )


def _labels(names: Iterable[str]) -> list[str]:
    """Distinct names that every reader takes. Other characters are escaped as in a URL: CD4+ is CD4%2B."""
    labels, seen = [], Counter[str]()
    for name in names:
        label = quote(name.replace("[", "(").replace("]", ")"), safe="(),", errors="replace")
        label = label.replace("-", "%2D").replace("~", "%7E")
        label = ("_" + label if _RESERVED.match(label) or label[0] == "%" else label)[:_LONGEST_NAME]
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label}#{seen[label]}")
    return labels


def _sides(program: Program) -> list[tuple[str, float]]:
    """The sense of each row, as MPS spells it, and its right side."""
    sides = zip(program.row_lower.tolist(), program.row_upper.tolist(), strict=True)
    return [
        ("E", low) if low == high else ("L", high) if high < np.inf else ("G", low) for low, high in sides
    ]


def _merged(products: Products) -> list[tuple[int, int, float]]:
    """(i, j, weight) with i <= j, and each pair once."""
    total: dict[tuple[int, int], float] = defaultdict(float)
    for i, j, weight in zip(products.left, products.right, products.weights.tolist(), strict=True):
        total[min(i, j), max(i, j)] += weight
    return [(i, j, weight) for (i, j), weight in sorted(total.items()) if weight]


def _set_names(program: Program) -> list[str]:
    return [f"sos2#{i}#" for i in range(len(program.sos2))]  # no label ends in #


def _wrapped(terms: Iterable[str]) -> Iterator[str]:
    line = ""
    for term in terms:
        if len(line) > _LINE:
            yield line
            line = ""
        line += " " + term
    yield line


def _sum(weights: Iterable[float], names: Iterable[str]) -> list[str]:
    return [f"{'-' if w < 0 else '+'} {abs(w)!r} {name}" for w, name in zip(weights, names, strict=True)]


def _lp(program: Program) -> Iterator[str]:
    names = np.array(program.names, object)
    # A variable is declared by its use, so one that is in no linear row is listed here at no cost.
    listed = (program.c != 0) | ~np.isin(np.arange(len(names)), program.A.indices)
    yield "Maximize"
    yield from _wrapped([f"{_OBJECTIVE}:", *_sum(program.c[listed].tolist(), names[listed])])
    yield "Subject To"
    for i, (sense, side) in enumerate(_sides(program)):
        places, coefficients = program.row(i)
        terms = _sum(coefficients.tolist(), names[places])
        if merged := _merged(program.products[i]) if i in program.products else []:
            pairs = (f"{names[a]} ^2" if a == b else f"{names[a]} * {names[b]}" for a, b, _ in merged)
            terms += ["+ [" if terms else "[", *_sum((weight for *_, weight in merged), pairs), "]"]
        terms = terms or [f"0 {names[-1]}"]
        yield from _wrapped([f"{program.row_names[i]}:", *terms, f"{_SENSES[sense]} {side!r}"])
    yield "Bounds"
    for name, low, high in zip(names, program.lower.tolist(), program.upper.tolist(), strict=True):
        yield f" {low!r} <= {name} <= {high:+}"
    if program.integer.any():
        yield "Generals"
        yield from _wrapped(names[program.integer])
    if program.sos2:
        yield "SOS"
    for name, members in zip(_set_names(program), program.sos2, strict=True):
        yield from _wrapped([f"{name}: S2 ::", *(f"{x} : {l}" for l, x in enumerate(names[members], 1))])
    yield "End"


def _mps(program: Program) -> Iterator[str]:
    names, rows, sides = program.names, program.row_names, _sides(program)
    yield from ("NAME certpca", "OBJSENSE", "    MAX", "ROWS", f" N  {_OBJECTIVE}")
    yield from (f" {sense}  {row}" for row, (sense, _) in zip(rows, sides, strict=True))
    yield "COLUMNS"
    yield from _mps_columns(program)
    yield "RHS"
    yield from (f"    RHS  {row}  {side!r}" for row, (_, side) in zip(rows, sides, strict=True) if side)
    yield "BOUNDS"
    for name, low, high in zip(names, program.lower.tolist(), program.upper.tolist(), strict=True):
        yield f" LO BOUND  {name}  {low!r}" if low > -np.inf else f" MI BOUND  {name}"
        yield f" UP BOUND  {name}  {high!r}" if high < np.inf else f" PL BOUND  {name}"
    if program.sos2:
        yield "SOS"
    for name, members in zip(_set_names(program), program.sos2, strict=True):
        yield f" S2 {name}"
        yield from (f"    {names[j]}  {l}" for l, j in enumerate(members, 1))
    for i, products in program.products.items():
        yield from _mps_matrix(rows[i], _merged(products), names)
    yield "ENDATA"


def _mps_columns(program: Program) -> Iterator[str]:
    A, costs = sparse.csc_array(program.A), program.c.tolist()
    for whole, columns in groupby(range(len(costs)), program.integer.__getitem__):
        if whole:
            yield "    MARKER  'MARKER'  'INTORG'"
        for j in columns:
            name, span = program.names[j], slice(*A.indptr[j : j + 2])
            yield f"    {name}  {_OBJECTIVE}  {costs[j]!r}"
            for i, coefficient in zip(A.indices[span], A.data[span].tolist(), strict=True):
                yield f"    {name}  {program.row_names[i]}  {coefficient!r}"
        if whole:
            yield "    MARKER  'MARKER'  'INTEND'"


def _mps_matrix(row: str, terms: list[tuple[int, int, float]], names: Sequence[str]) -> Iterator[str]:
    """The whole symmetric Q of x'Qx, in order of its rows."""
    halves = [(a, b, weight / 2) for i, j, weight in terms if i != j for a, b in ((i, j), (j, i))]
    if terms:
        yield f"QCMATRIX   {row}"
    for i, j, weight in sorted([*halves, *(term for term in terms if term[0] == term[1])]):
        yield f"    {names[i]}  {names[j]}  {weight!r}"


FORMATS = {".lp": _lp, ".mps": _mps}
