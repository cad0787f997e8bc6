"""Mergeable statistics: what is kept of the data, so that a formula can score it."""
