"""Curves over a score's thresholds, and the areas under them."""
