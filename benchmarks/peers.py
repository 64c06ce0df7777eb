"""Calls to other people's tools. Each is the user's own installation, and none is timed starting up."""

import json
import os
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
from abess.decomposition import SparsePCA as Abess
from scipy.sparse.linalg import eigsh
from sklearn.decomposition import SparsePCA

from benchmarks.harness import timed

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "JULIA_NUM_THREADS": "1"}


class Given:
    """One problem's covariance A, and its centred data X if that is published."""

    def __init__(self, A, X=None):
        self.A, self.X = A, X

    @cached_property
    def samples(self):
        """Centred data whose covariance is the positive part of A."""
        if self.X is not None:
            return self.X
        values, vectors = np.linalg.eigh(self.A)
        kept = values > 1e-9 * values[-1]
        half = (vectors[:, kept] * np.sqrt(values[kept] * (kept.sum() - 0.5))).T
        return np.vstack([half, -half])


def abess(given, k):
    """Its support and seconds. It gets the matrix, since it fits no data with more features than samples."""
    ridge = 1e-6 * given.A.diagonal().max()  # it refuses what rounding has made indefinite
    Sigma = (given.A + given.A.T) / 2 + ridge * np.eye(len(given.A))
    model, seconds = timed(Abess(support_size=k).fit, Sigma=Sigma)
    return np.flatnonzero(model.coef_), seconds


def scikit_learn(given, k, limit):
    """The support and seconds of each fit with at most k features, as its penalty is bisected."""
    low, high = 0.0, float(np.linalg.norm(given.samples, axis=0).max())
    for _ in range(20):
        model, seconds = timed(SparsePCA(1, alpha=(low + high) / 2, random_state=0).fit, given.samples)
        support = np.flatnonzero(model.components_)
        low, high = (model.alpha, high) if len(support) > k else (low, model.alpha)
        if 0 < len(support) <= k:
            yield support, seconds
        if len(support) == k or (limit := limit - seconds) < 0:
            return


_MSPCA = """
given <- commandArgs(TRUE); sizes <- as.integer(given[3:6])
M <- matrix(readBin(given[1], "double", sizes[1] * sizes[2]), sizes[1], byrow = TRUE)
library(msPCA); invisible(mspca(diag(3) + 1, 1, 2L, verbose = FALSE)); set.seed(0); started <- Sys.time()
counts <- rep(sizes[4], sizes[3])
V <- mspca(M, sizes[3], counts, given[2], verbose = FALSE, scale = FALSE, checkPSD = FALSE)$x_best
writeBin(c(as.numeric(Sys.time() - started, units = "secs"), V), given[1])
"""
_R_STARTS = 2  # seconds that are added to the limit


def mspca(rscript, given, r, count, limit):
    """Its loadings and seconds, or None if it takes longer than the limit."""
    M, kind = (given.A, "Sigma") if given.X is None else (given.X, "X")
    with tempfile.TemporaryDirectory() as folder:
        M.tofile(file := Path(folder, "numbers"))
        (script := Path(folder, "call.R")).write_text(_MSPCA)
        line = [rscript, script, file, kind, *map(str, (*M.shape, r, count))]
        quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | ONE_THREAD}
        try:
            subprocess.run(line, check=True, timeout=limit + _R_STARTS, **quiet)
        except subprocess.TimeoutExpired:
            return None
        answer = np.fromfile(file)
    return (answer[1:].reshape(r, -1).T, answer[0]) if answer[0] <= limit else None


# It needs no Julia package this way: of those that it names it calls only Arpack, for a leading eigenvector.
# That of the whole matrix is handed over, untimed. Its warm start would take 20 s, so that gets a fifth of
# the limit.
_OPTIMAL_SPCA = """
using LinearAlgebra, Printf
module Arpack
    using LinearAlgebra
    const whole = Ref(zeros(0))
    function eigs(Q; options...)
        v = size(Q, 1) == length(whole[]) ? whole[] : eigvecs(Symmetric(Q))[:, end]
        [dot(v, Q, v)], reshape(copy(v), :, 1)
    end
end
# It was written for Julia 1.1, which could sort an empty range.
partialsort!(v, k; options...) = isempty(k) ? view(v, k) : Base.partialsort!(v, k; options...)
for file in ("utilities.jl", "branchAndBound.jl")
    include(line -> Meta.isexpr(line, :using) ? nothing : line, joinpath(ARGS[1], "Algorithm", file))
end
for line in eachline()
    words = split(line)
    n, d, k = parse.(Int, words[1:3])
    limit, gap = parse.(Float64, words[4:5])
    X, A, Arpack.whole[] = open(ARGS[2]) do file
        read!(file, zeros(n, d)), read!(file, zeros(d, d)), read!(file, zeros(d))
    end
    given = problem(X, A)
    GC.gc()
    found, seconds = redirect_stdout(devnull) do
        started = time()
        warm = subset(given, k, timeLimit = limit / 5)[2]
        left = limit - (time() - started)
        branchAndBound(given, k; outputFlag = 0, timeCap = left, warmStart = warm, gap), time() - started
    end
    println([findall(!iszero, found[2]) .- 1; seconds; found[8] / 100])
    flush(stdout)
end
"""


class OptimalSPCA:
    """One Julia process for all cases, so that compilation is over before the first."""

    def __init__(self, julia, checkout, folder):
        self._file, pipes = Path(folder, "numbers"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        line = [julia, "--startup-file=no", "-e", _OPTIMAL_SPCA, checkout, self._file]
        self.process = subprocess.Popen(line, env=os.environ | ONE_THREAD, text=True, **pipes)

    def solve(self, given, k, limit, gap):
        """Its support, its seconds, and the gap that it claims. Both gaps are shares of the value."""
        X = given.A if given.X is None else given.X  # of a square X it reads only the size
        leading = eigsh(given.A, 1, which="LA", v0=np.ones(len(given.A)))[1]
        with self._file.open("wb") as file:
            for array in X.T, given.A, leading:
                array.tofile(file)
        print(*X.shape, k, limit, gap / (1 + gap), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            sys.exit("Julia ended with no answer.")
        *support, seconds, of_bound = json.loads(answer)
        return np.array(support, int), seconds, of_bound / (1 - of_bound)
