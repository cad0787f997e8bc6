"""ranking metrics."""

__all__: list[str] = []
