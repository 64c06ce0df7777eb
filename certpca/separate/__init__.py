"""Solutions and bounds with a support for each component (docs/separate.md). None of it is trusted."""
