"""classification metrics."""

__all__: list[str] = []
