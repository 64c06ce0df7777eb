"""The compiled loops for a support for each component. No bound rests on them."""
