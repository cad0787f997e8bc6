"""Metrics that compare two partitions of the same samples."""
