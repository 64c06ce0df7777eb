"""Solutions and bounds with a support for each component (docs/method.md). None of it is trusted."""
