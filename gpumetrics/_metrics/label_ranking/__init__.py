"""label_ranking metrics."""

__all__: list[str] = []
