"""A support for each component: the problem, its nodes and its steps (docs/certificate-separate.md)."""
