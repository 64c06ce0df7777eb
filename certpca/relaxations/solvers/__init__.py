"""The ways to a solver. `base` has what each offers, and `catalog` finds one by name."""
