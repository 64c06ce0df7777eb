"""certpca beside other tools, in one run, on one thread, with one time limit.

proofs     Optimal-SPCA at r = 1, to a gap of 0.01%. Needs --optimal-spca.
values     abess, scikit-learn and, with --rscript, msPCA at r = 1, beside `--bound none`
separate   msPCA with a support for each component, beside `--bound none`. Needs --rscript.

Every answer is checked for its count of features, and valued by the same code.
"""

import statistics
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import certpca
from benchmarks import cases, generated, peers
from benchmarks.harness import Parser, duration, outcome, row, table, timed

GAP = 1e-4
ABESS_FEATURES = 3000  # it has no time limit, and begins with all eigenvalues of the matrix
WARM_UP = 1  # seconds
TIE = 1e-4  # msPCA lets inner products sum to this, which may gain it as much
CASES = {
    "pitprops": (5, 10),
    "separate/wine": (5,),
    "eisen2": (20,),
    "communities": (10, 20),
    "arrhythmia": (10,),
    "colon": (10,),
    "lymphoma": (10, 120),
    "reddit": (10, 30),
    "prostate": (10,),
    "yale-std": (10, 50),
    "pie-std": (50,),
    "noise-std": (5, 20),
}


def centred(X, standardize=False):
    X = (X - X.mean(axis=0)) / (X.std(axis=0, ddof=1) if standardize else 1)
    return peers.Given(X.T @ X / (len(X) - 1), X)


def given_of(data, name):
    if name == "noise-std":
        arrays = {"X": generated.noise(100, 300)}
    else:
        arrays = np.load(cases.path_of(data, name.removesuffix("-std")))
    return peers.Given(arrays["A"]) if "A" in arrays else centred(arrays["X"], name.endswith("-std"))


def each_case(options):
    for name, counts in CASES.items():
        if name in (options.only or CASES):
            given = given_of(options.data, name)
            yield from (((cases.title(name), f"{len(given.A):,}", k), given, k) for k in counts)


def ours(given, limit, **keywords):
    """The result, and the seconds from the array on. A short solve loads the kernels first."""

    def work(limit):
        made = (
            certpca.Instance.from_matrix(given.A) if given.X is None else certpca.Instance.from_data(given.X)
        )
        return certpca.solve(made, gap=GAP, time_limit=limit, threads=1, **keywords)

    work(WARM_UP)
    return timed(work, limit)


def value_on(given, support, k):
    if not 0 < len(set(support)) == len(support) <= k:
        sys.exit(f"{support} is not a support of at most {k} features.")
    return np.linalg.eigvalsh(given.A[np.ix_(support, support)])[-1]


def proofs(options):
    limit = options.time_limit
    with tempfile.TemporaryDirectory() as folder:
        rival = peers.OptimalSPCA(options.julia, options.optimal_spca, folder)
        with rival.process:
            for n, d in (60, 20), (10, 30):  # compiles it, for tall and for wide data
                rival.solve(centred(generated.factors(n, d)), 5, 60, GAP)
            table("Instance", "d", "k", "certpca", "Optimal-SPCA", "Its value over ours")
            for cells, given, k in each_case(options):
                result, seconds = ours(given, limit, k=k)
                support, taken, gap = rival.solve(given, k, limit, GAP)
                own, theirs = value_on(given, result.support, k), value_on(given, support, k)
                if theirs > result.upper_bound * (1 + 1e-12):
                    sys.exit(f"Our bound is below Optimal-SPCA's value on {cells}.")
                claim = outcome("optimal" if gap <= GAP else "open", gap)
                claim += ", **but our value is above its bound**" * bool(own > theirs * (1 + max(gap, GAP)))
                proved = f"{outcome(result.status, result.gap)}, {duration(seconds)}"
                row(*cells, proved, f"{claim}, {duration(taken)}", f"{theirs / own:.2%}")


def values(options):
    limit = options.time_limit
    peers.abess(small := centred(generated.factors(30, 20)), 5)  # loads what the two need
    list(peers.scikit_learn(small, 5, WARM_UP))
    table("Instance", "d", "k", "`--bound none`", "abess", "scikit-learn", *["msPCA"] * bool(options.rscript))
    for cells, given, k in each_case(options):
        result, seconds = ours(given, limit, k=k, bound="none")
        abess = [peers.abess(given, k)] if len(given.A) <= ABESS_FEATURES else []
        tries = [[(result.support, seconds)], abess, peers.scikit_learn(given, k, 2 * limit)]
        if options.rscript:
            answer = peers.mspca(options.rscript, given, 1, k, limit)
            tries.append([(np.flatnonzero(answer[0]), answer[1])] if answer else [])
        valued = [[(value_on(given, S, k), len(S), taken) for S, taken in tool] for tool in tries]
        best = max(value for tool in valued for value, _, _ in tool)
        row(*cells, *(share(*max(tool), best, k) if tool else "no answer" for tool in valued))


def share(value, count, seconds, best, k):
    return f"{value / best:.2%}, {duration(seconds)}" + f" (k = {count})" * (count < k)


def value_of(given, V, count):
    """Tr(V'AV), and whether V keeps to the counts and is orthonormal to msPCA's tolerance."""
    feasible = (
        np.count_nonzero(V, axis=0).max() <= count and np.abs(V.T @ V - np.eye(V.shape[1])).max() <= TIE
    )
    return np.trace(V.T @ given.A @ V), feasible


def separate(options):
    table("Instance", "Components", "certpca", "msPCA", "Its value over ours")
    found, limit = [], options.time_limit
    listed = [case for case in cases.rows("separate") if not options.only or case["instance"] in options.only]
    for case in listed:
        given, r, count = given_of(options.data, f"separate/{case['instance']}"), case["r"], case["nonzeros"]
        result, seconds = ours(given, limit, r=r, nonzeros=count, bound="none")
        V = np.zeros((len(given.A), r))
        V[list(result.support)] = result.loadings
        own, feasible = value_of(given, V, count)
        if not feasible:
            sys.exit(f"Our solution is not feasible on {case}.")
        cells = "none in time", ""
        if answer := peers.mspca(options.rscript, given, r, count, limit):
            theirs, feasible = value_of(given, answer[0], count)
            cells = duration(answer[1]), f"{theirs / own:.2%}" if feasible else "not feasible"
            found += [(theirs / own, answer[1] / seconds)] * bool(feasible)
        row(case["instance"], f"{r} x {count}", duration(seconds), *cells)
    if found:
        ratios, slower = np.array(found).T
        table("msPCA beside `--bound none`", "Result")
        row("Cases that it ends in time, with a feasible answer", f"{len(found)} of {len(listed)}")
        row(
            "Its value is lower by more than 0.01%, and higher",
            f"{sum(ratios < 1 - TIE)} and {sum(ratios > 1 + TIE)}",
        )
        row(
            "Its value over ours", f"{ratios.mean():.2%} on average, {ratios.min():.2%} to {ratios.max():.2%}"
        )
        row("It is the faster", sum(slower < 1))
        row("Its time over ours, geometric mean", f"{statistics.geometric_mean(slower):.1f}")


def main():
    parts = {part.__name__: part for part in (proofs, values, separate)}
    parser = Parser(__doc__, parts, time_limit=10)
    parser.add_argument("--optimal-spca", type=Path, metavar="CHECKOUT", help="of lauren897/Optimal-SPCA")
    parser.add_argument("--julia", default="julia", help="the program that runs it (%(default)s)")
    parser.add_argument("--rscript", help="an Rscript that has the package msPCA")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the instances to keep")
    options = parser.parse_args()
    for part, needed in ("proofs", options.optimal_spca), ("separate", options.rscript):
        if part in options.parts and not needed:
            parser.error(
                f"`{part}` needs a tool that was not named. Name it, or run the other parts: see --help."
            )
    warnings.filterwarnings("ignore", module="sklearn|abess")
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
