"""The metrics: each a signature, a docstring and a small formula over a statistic."""
