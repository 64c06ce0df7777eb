"""All that Numba compiles. A kernel reads nothing outside this folder, whose sources key its cache."""
