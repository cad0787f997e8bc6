"""How well embeddings retrieve the rows that are relevant to each."""

from gpumetrics._analysis.embeddings import evaluate

__all__ = ["evaluate"]
