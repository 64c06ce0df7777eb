"""Each relaxation, written once against the builder interface."""
