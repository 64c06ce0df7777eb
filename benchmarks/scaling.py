"""Every job on generated data of a usual size and of ten times it, at k = 10 and r = 2.

wide, tall, sparse, standardised   each command as a whole process, then the API and the estimator
start                              small commands, the first after an install among them
models                             building each relaxation
"""

import json
import re
import statistics
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import certpca
from benchmarks import generated
from benchmarks.harness import ROOT, Parser, command, duration, figure, python, row, table, timed
from certpca import relaxations

# name: how to make it, and its two shapes
SHAPES = {
    "wide": (generated.factors, (100, 2_000), (100, 20_000)),
    "tall": (generated.factors, (10_000, 200), (100_000, 200)),
    "sparse": (generated.words, (5_000, 5_000), (5_000, 50_000)),
    "standardised": (partial(generated.planted, strengths=(20, 15, 10)), (200, 500), (200, 5_000)),
}
COMMANDS = {
    "`solve --certificate`": "solve data.npz --k 10 --r 2 --certificate proof",
    "`verify`": "verify data.npz proof",
    "`solve --scores`": "solve data.npz --k 10 --r 2 --scores scores.csv",
    "`solve --report`": "solve data.npz --k 10 --r 2 --report report.html",
    "`solve --nonzeros 5,5`": "solve data.npz --nonzeros 5,5",
    "`audit`": "audit data.npz chosen.txt --r 2",
    "`path --k 4:8:2`": "path data.npz --k 4:8:2 --r 2",
    "`tune --k 5:15:5 --r 1:2`": "tune data.npz --k 5:15:5 --r 1:2",
    "`alternatives`": "alternatives data.npz --k 10 --r 2",
}
STUDY = 'instances = [{{path = "data.npz", standardize = {}}}]\nk = 10\nr = 2\ntime_limit = {}'

# A process for each, so that the peak of memory is its own. Imports, reading and kernels are not timed.
CALL = """
import json, sys, time, certpca, numpy, scipy.sparse
standardize, limit = json.loads(sys.argv[1])
stored = numpy.load("data.npz")
X = stored["X"] if "X" in stored else scipy.sparse.load_npz("data.npz")
def api(X, limit):
    return certpca.solve(certpca.Instance.from_data(X, standardize), 10, 2, time_limit=limit).status
def estimator(X, limit):
    model = certpca.CertifiedSparsePCA(2, 10, standardize=standardize, time_limit=limit)
    model.fit_transform(X)
    return model.result_.status
work = globals()[sys.argv[2]]
work(X[:50, :20], 0.1)
started = time.perf_counter()
print(json.dumps({"status": work(X, limit), "seconds": time.perf_counter() - started}))
"""


def cell(process):
    """Its seconds, starred if the time limit stopped it, and its peak of memory."""
    if process.code:
        print(process.errors, file=sys.stderr)
        return "failed"
    stopped = re.search(r'"status": ?"time_limit"', process.output)
    return figure(process.seconds) + "\\*" * bool(stopped) + f" ({process.peak:,.0f})"


def jobs(X, standardize, limit):
    """Each job's name and process, in an empty working folder."""
    sparse.save_npz("data.npz", X) if sparse.issparse(X) else np.savez("data.npz", X=X)
    Path("chosen.txt").write_text("\n".join(map(str, range(10))))
    Path("study.toml").write_text(STUDY.format(json.dumps(standardize), limit))
    for name, line in COMMANDS.items():
        limits = [f"--time-limit={limit}"] * (not line.startswith("verify"))
        yield name, command(*line.split(), *limits, *["--standardize"] * standardize, "--json", check=False)
    study = command("study", "study.toml", "--output", "study", "--workers=1")
    yield "`study`, one run", study._replace(output=Path("study/runs.jsonl").read_text())
    for name, work in ("API: `from_data`, `solve`", "api"), ("Estimator: `fit_transform`", "estimator"):
        call = python("-c", CALL, json.dumps([standardize, limit]), work)
        yield name, call._replace(seconds=json.loads(call.output)["seconds"])


def shapes(names, limit):
    for _ in jobs(generated.factors(60, 700), True, 0.5):  # fills the cache of compiled kernels
        pass
    columns = {}
    for name in names:
        make, *sizes = SHAPES[name]
        for n, d in sizes:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                found = jobs(make(n, d, seed=7), name == "standardised", limit)
                columns[f"{name.capitalize()}, {n:,} x {d:,}"] = {job: cell(done) for job, done in found}
    table("Seconds (MB)", *columns)
    for job in next(iter(columns.values())):
        row(job, *(column[job] for column in columns.values()))
    table("Seconds (MB)", "d = 500", "d = 5,000")
    for kind in "wigner", "three-peak", "block-spiked":
        row(
            f"`generate {kind}`",
            *(cell(command("generate", kind, "made.npz", "--d", d)) for d in (500, 5000)),
        )


def start(checkouts):
    """The first run has an empty cache of compiled kernels. Later ones are the median of three."""
    np.savez("tiny.npz", X=generated.noise(30, 12))
    digits = ROOT / "instances" / "digits.npz"
    lines = {
        "`--help`": ["--help"],
        "`solve`, 30 x 12": ["solve", "tiny.npz", "--k=4", "--r=2"],
        "`solve`, the digits of `make run`": ["solve", digits, "--k=10", "--r=2"],
    }
    table("Whole process", *(f"{when} run{which}" for which in checkouts for when in ("First", "Later")))
    for name, line in lines.items():
        cells = []
        for checkout in checkouts.values():
            cache = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=Path.cwd())}
            first, *later = (command(*line, checkout=checkout, environment=cache).seconds for _ in range(4))
            cells += [first, statistics.median(later)]
        row(name, *map(duration, cells))


def models():
    table("Model", "Builder", "d = 30", "d = 300")
    small, large = (certpca.Instance.from_data(generated.factors(100, d)) for d in (30, 300))
    for name in filter(relaxations.uses_solver, relaxations.BOUNDS):
        for builder in ("cvxpy",) if name.endswith("sdp") else ("pyomo", "cvxpy"):
            build = partial(timed, relaxations.build, builder=builder)
            _, *times = (build(instance, 10, 2, name)[1] for instance in (small, small, large))
            row(f"`{name}`", builder, *map(duration, times))


def main():
    parser = Parser(__doc__, SHAPES, ("start", "models"), data=False, time_limit=4)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another version, for `start`")
    given = parser.parse_args()
    checkouts = {"": ROOT} | ({", the other checkout": given.beside.resolve()} if given.beside else {})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if names := [name for name in given.parts if name in SHAPES]:
            shapes(names, given.time_limit)
        if "start" in given.parts:
            start(checkouts)
        if "models" in given.parts:
            models()


if __name__ == "__main__":
    main()
