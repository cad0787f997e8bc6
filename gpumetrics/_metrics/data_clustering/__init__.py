"""data_clustering metrics."""

__all__: list[str] = []
