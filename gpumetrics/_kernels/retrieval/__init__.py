"""How well scores rank the relevant rows of each query."""
