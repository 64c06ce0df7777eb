"""A support for each component: the problem, its sets of solutions, and its steps (docs/separate.md)."""
