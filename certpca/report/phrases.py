"""The wording of each fact about a result. A claim says no more than its bound shows."""

import math
import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from certpca.core.gaps import most_lost
from certpca.core.instance import Source
from certpca.errors import listing
from certpca.findings import NEAR_COPY, Audited, Progress, Solved
from certpca.options import Reading
from certpca.report import text
from certpca.report.parts import Facts

Counts = tuple[int, ...] | None

OPENINGS = {
    "optimal": "Optimal",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
    "finished": "Finished",
}
_SHOWN_GROUPS = 3  # of near-copies, and as many names of each
_LONGEST_NAME = 30
_PROOFS = {
    "verified": "verified, rounding errors included",
    "solver": "rests on the solver's tolerance",
}


def _each(nonzeros: tuple[int, ...]) -> str:
    if len(set(nonzeros)) == 1:
        return text.count(nonzeros[0], "feature") + " each" * (len(nonzeros) > 1)
    return f"{', '.join(map(str, nonzeros[:-1]))} and {nonzeros[-1]} features"


def problem(k: int, r: int, nonzeros: Counts) -> str:
    if not nonzeros:
        return f"{text.count(k, 'feature')}, {text.count(r, 'component')}"
    return f"{text.count(r, 'orthogonal component' if r > 1 else 'component')} of {_each(nonzeros)}"


def rivals(k: int, r: int, nonzeros: Counts, constrained: bool) -> str:
    what = problem(k, r, nonzeros) if nonzeros else text.count(k, "feature")
    return f"{'allowed ' * constrained}choice of {what}"


def rivals_of(result: Solved) -> str:
    return rivals(result.k, result.r, result.nonzeros, bool(result.include or result.exclude))


def easier(result: Solved) -> str:
    return f"a longer --time-limit, a wider --gap or {'fewer nonzeros' if result.nonzeros else 'a smaller k'}"


class Interval(NamedTuple):
    """A value, and the bound that it is measured against."""

    value: float
    upper_bound: float | None
    gap: float | None

    @property
    def is_relative(self) -> bool:
        """Whether a percentage of the value means anything."""
        return self.value > 0 and self.gap is not None


def interval(state: Solved | Progress | Interval) -> Interval:
    return Interval(state.value, state.upper_bound, state.gap)


def gap(state: Solved | Progress | Interval) -> str:
    """The gap as a percentage of a positive value, and otherwise in the units of the variance."""
    if interval(state).is_relative:
        return text.gap(state.gap)
    if state.upper_bound is None or not math.isfinite(state.upper_bound):
        return text.ABSENT
    return text.bound(most_lost(state.value, state.upper_bound))


def claim(rivals: str, subject: str, proved: Interval) -> str:
    if not proved.is_relative:
        return f"no {rivals} explains more than {text.bound(proved.upper_bound)}"
    return f"no {rivals} beats {subject}" + (f" by more than {gap(proved)}" if proved.gap else "")


def finding(result: Solved, subject: str, proved: Interval) -> str:
    """What the bound says of `subject`, and how surely."""
    if result.upper_bound is None:
        return "there is no bound, so nothing is proven about how much better another choice could be"
    basis = "it is proven that" if result.proof == "verified" else "if the solver is accurate,"
    return f"{basis} {claim(rivals_of(result), subject, proved)}"


def loss(audited: Interval) -> str:
    """The most that an audited solution can be losing."""
    if audited.upper_bound is None:
        return text.ABSENT
    amount = text.bound(most_lost(audited.value, audited.upper_bound))
    return f"{amount} ({gap(audited)})" if audited.is_relative else amount


def was_cut_short(result: Solved) -> bool:
    return result.status in ("time_limit", "interrupted") and result.upper_bound is not None


def way_on(result: Solved) -> Facts:
    """For a solve that was cut short: what holds all the same, and how to narrow the gap."""
    if not was_cut_short(result) or result.upper_bound is None:
        return []
    span = f"between {text.floor(result.value)} and {text.bound(result.upper_bound)}"
    holds = f"the features below are a valid choice, and the best possible variance lies {span}"
    step = f"run it again with {easier(result)}"
    if result.bound == "search" and not isinstance(result, Audited):
        if isinstance(result.certificate, str | os.PathLike):
            name = shlex.quote(os.fsdecode(result.certificate))
            step = f"add --resume {name} to the same command, to continue from here. Or try {easier(result)}"
        elif result.certificate:
            step = (
                f"solve again with resume=result.certificate, to continue from here. Or try {easier(result)}"
            )
        else:
            step += ". With --certificate FILE, a later run can continue by --resume FILE"
    return [("Still proven" if result.proof == "verified" else "By the solver", holds), ("To go on", step)]


def overrides(options: Reading) -> Facts:
    """The reading options that a `Source` does not show. A certificate may have chosen them."""
    switches = ("header", options.header), ("row-names", options.row_names)
    flags = [f"--{'' if on else 'no-'}{name}" for name, on in switches if on is not None]
    for name in "decimal", "format", "encoding", "labels":
        flags += [f"--{name} {given}"] if (given := getattr(options, name)) else []
    flags += [f"--mask {options.mask}"] if options.mask and not options.mask.isdecimal() else []
    flags += [f"--missing {options.missing}"] if options.missing != "refuse" else []
    flags += [f"--na {code}" for code in options.listed("na")]
    return [("Read with", " ".join(flags))] if flags else []


def forced(include: Sequence[str], exclude: Sequence[str]) -> Facts:
    sides = ("Forced in", include), ("Kept out", exclude)
    return [(label, listing(names)) for label, names in sides if names]


def constraints(result: Solved) -> Facts:
    """A result names only its chosen features, so the excluded ones go by index."""
    names = dict(zip(result.support.tolist(), result.features, strict=True))
    return forced([names[i] for i in result.include], [f"index {i}" for i in result.exclude])


def reading(source: Source) -> Facts:
    rows, columns = source.shape
    if source.kind == "matrix":
        what = f"a symmetric matrix, {rows:,} x {columns:,}"
        prepared = "scaled to a unit diagonal" if source.standardize else "none"
    else:
        what = f"data, {text.count(rows, 'sample')} x {text.count(columns, 'feature')}"
        prepared = "centred and scaled to variance 1" if source.standardize else "centred, not scaled"
    what += ", transposed from the file" if source.transpose else ""
    what += f", under the key {source.key}" if source.key is not None else ""
    what += f" (format: {source.format})" if source.format else ""
    sides = ("First features", source.first_features, columns), ("First samples", source.first_samples, rows)
    names = [
        (label, ", ".join(first) + ", ..." * (len(first) < size)) for label, first, size in sides if first
    ]
    return [
        ("Read as", what),
        *names,
        ("Preprocessing", prepared),
        *(("Note", note) for note in source.notes),
    ]


def total_share(result: Solved) -> float | None:
    ratios = result.explained_variance_ratio
    return None if ratios is None else float(ratios.sum())


def value(result: Solved) -> str:
    shares = (total_share(result), "the total"), (result.dense_pca_ratio, "ordinary PCA's")
    known = ", ".join(f"{text.share(part)} of {whole}" for part, whole in shares if part is not None)
    return text.number(result.value) + (f" ({known})" if known else "")


def redundancy(result: Solved) -> Facts:
    """What the scores say of all the features, and whether the chosen ones repeat each other."""
    facts = []
    if result.reproduced_ratio is not None:
        whole = "the variance that is not kept out" if result.exclude else "all the variance"
        pca = (
            "not found in time"
            if result.pca_reproduced_ratio is None
            else text.share(result.pca_reproduced_ratio)
        )
        words = f"{text.share(result.reproduced_ratio)} of {whole} (ordinary PCA's: {pca})"
        facts.append(("Scores reproduce", words))
    if groups := result.near_copies:
        named = [[text.shortened(name, _LONGEST_NAME) for name in group] for group in groups[:_SHOWN_GROUPS]]
        shown = "; ".join(f"{first} is repeated by {listing(rest, _SHOWN_GROUPS)}" for first, *rest in named)
        more = f"; {text.count(len(groups) - _SHOWN_GROUPS, 'more group')}" * (len(groups) > _SHOWN_GROUPS)
        count = copies(result)
        repeat = f"{count:,} of the {result.k:,} features nearly repeat{'s' * (count == 1)} another"
        facts.append(("Near-copies", f"{repeat} (correlation of {NEAR_COPY} or more in size): {shown}{more}"))
    elif result.nearest_correlation is not None:
        typical = f"a feature's closest correlation is typically {result.nearest_correlation:.2f}"
        facts.append(("Near-copies", f"none at {NEAR_COPY} or more ({typical})"))
    return facts


def copies(result: Solved) -> int:
    """How many chosen features could go, and leave a near-copy of each."""
    return sum(len(group) - 1 for group in result.near_copies or ())


def rotation(*results: Solved) -> Facts:
    if not results[0].rotation:
        return []
    words = f"{results[0].rotation}, which changes neither the total variance nor the bound"
    if not all(result.rotation_converged for result in results):
        words += ". It was stopped before it converged"
    return [("Rotation", words)]


def bound(result: Solved) -> str:
    if result.upper_bound is None:
        return "none"
    ceiling = "only the model's ceiling; " if result.at_ceiling else ""
    return f"{text.bound(result.upper_bound)} ({ceiling}{_PROOFS[result.proof]})"


def effort(result: Solved) -> Facts:
    facts = []
    if result.input.kind == "data" and result.r >= (n := result.input.shape[0]):
        held = text.count(n - 1, "component")
        facts.append(("Note", f"{n} samples hold at most {held}, so the later ones have no variance."))
    if recovery := result.recovery:
        found = f"F-score {recovery['f_score']:.3g}, distance {recovery['distance']:.3g}"
        facts.append(("Planted solution", found))
    if (result.primal, result.bound) != ("portfolio", "search"):
        facts.append(("Method", f"solution by {result.primal}, bound by {result.bound}"))
    if result.solver:
        solver = " ".join(filter(None, (result.solver, result.solver_version)))
        facts.append(("Solver", f"{solver} through {result.builder}: {result.native_status}"))
    nodes = f", {text.count(result.nodes, 'node')}" if result.nodes else ""
    return [*facts, ("Time", f"{result.seconds:.2f} s{nodes}")]
