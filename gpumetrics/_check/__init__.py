"""`python -m gpumetrics`, and its `check` of every kernel against the portable code."""
