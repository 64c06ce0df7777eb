"""One file a solver. Each has `version()` and `solve(program, budget, tolerance) -> SolverOutcome`."""
