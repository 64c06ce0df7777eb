"""The relaxations against Wang and Dey's tables and against each other. It fails if a check is not met.

`socip-impl` takes 24 minutes.
"""

import resource
import sys
import tempfile
from functools import cache, partial

import numpy as np

import certpca
from benchmarks import cases, generated
from benchmarks.harness import Parser, command, duration, row, table
from benchmarks.root import root_bound
from certpca.instance import Problem

MEMORY_CAP = 2 * 2**30
load = cache(cases.load)


def excesses(data, column, bound, prefix=""):
    """How far our bound is above the paper's, as a fraction, in each case that has one."""
    found = []
    for case in cases.rows("reference"):
        if column in case and case["instance"].startswith(prefix):
            result = certpca.solve(load(data, case["instance"]), case["k"], case["r"], bound=bound, threads=1)
            if result.upper_bound < case["best_value"] * (1 - 1e-9):
                sys.exit(f"{bound} is below the best known value on {case}")
            found.append(result.upper_bound / case[column] - 1)
    return np.array(found)


def baseline(data, column, bound):
    errors = np.abs(excesses(data, column, bound))
    figure = f"Within {errors.max():.4%} on all {len(errors)} cases"
    yield f"`{bound}` against the paper's baseline", figure, errors.max() <= 1e-3


def socip_impl(data):
    found = excesses(data, "paper_socip", "socip-impl", "eisen")
    figure = f"At most 2% above on {sum(found <= 0.02)} of {len(found)}, and {found.max():+.2%} at worst"
    yield "`socip-impl` against the paper's", figure, sum(found <= 0.02) >= 20


def socip_on(data, name, limit, **keywords):
    """The result at k = 10 and r = 2, and its figures in words."""
    result = certpca.solve(load(data, name), 10, 2, bound="socip-impl", time_limit=limit, **keywords)
    reached = f"bound {result.upper_bound:.1f} after {duration(result.seconds)} of {limit} s"
    return result, f"Built in {duration(result.build_seconds)}; {reached}"


def colon(data, limit=20):
    for builder in "pyomo", "cvxpy":
        result, figure = socip_on(data, "colon", limit, builder=builder)
        met = result.build_seconds < 5 and result.seconds < limit + 10 and np.isfinite(result.upper_bound)
        yield f"`socip-impl` on colon, in {builder}", figure, met


def routes(data):
    """Each open solver that is called directly, beside Pyomo's own call of it."""
    for solver in "scip", "scip_direct", "highs", "appsi_highs":
        result, figure = socip_on(data, "colon", 10, solver=solver)
        yield f"`socip-impl` on colon, on `{solver}`", figure, np.isfinite(result.upper_bound)


def reddit(data, limit=60):
    """The paper's largest size, whole and then screened."""
    diagonal = certpca.solve(load(data, "reddit"), 10, 2, bound="diagonal").upper_bound
    for screen in False, True:
        result, figure = socip_on(data, "reddit", limit, options={"screen": screen})
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        met = result.seconds < limit + 5 and peak < 4 and (not screen or result.upper_bound < diagonal)
        figure += f" (`diagonal` gives {diagonal:.1f}); peak so far {peak:.1f} GB"
        yield "`socip-impl` on reddit" + ", screened" * screen, figure, met


def projector(data):
    errors = []
    for name in "pitprops", "eisen2", "communities":
        corner = certpca.Instance.from_matrix(load(data, name).dense()[:25, :25])
        for k, r in (5, 1), (5, 2), (8, 3):
            conic = certpca.solve(corner, k, r, bound="projector-sdp", solver="clarabel").upper_bound
            errors.append(abs(root_bound(Problem.of(corner, k, r)) / conic - 1))
    what = "`projector-sdp` on Clarabel against the search's stage 2"
    yield what, f"Within {max(errors):.4%}", max(errors) <= 1e-4


def refusal(data):
    """Whole processes that ask for a model on 25,000 features, with their memory capped."""
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/wide.npz", X=generated.noise(200, 25_000))
        for bound in "sdp", "socp", "socip", "sdcip", "socip-impl", "projector-sdp":
            process = command("solve", path, "--k=10", f"--bound={bound}", check=False, preexec_fn=cap)
            met = process.code == 2 and "too large" in process.errors and process.seconds < 5
            yield f"`{bound}` refuses 25,000 features", duration(process.seconds), met


CHECKS = {
    "diagonal": partial(baseline, column="paper_baseline1", bound="diagonal"),
    "sdp": partial(baseline, column="paper_baseline2", bound="sdp"),
    "colon": colon,
    "projector-sdp": projector,
    "refusal": refusal,
    "routes": routes,
    "reddit": reddit,
}
SLOW = {"socip-impl": socip_impl}


def main():
    given, missed = Parser(__doc__, CHECKS, SLOW).parse_args(), False
    table("What", "Figure")
    for name in given.parts:
        for what, figure, met in (CHECKS | SLOW)[name](given.data):
            row(what, figure + ", NOT MET" * (not met))
            missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
