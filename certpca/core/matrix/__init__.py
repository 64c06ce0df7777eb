"""The matrix A that an input defines, with a bound on the error of each computed entry."""
