"""Numba overrides of the primitives, for the `fast` extra."""
