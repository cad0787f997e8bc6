"""Keeping a row per sample, for the metrics that no totals can give."""
