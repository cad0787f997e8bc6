"""Metrics of how each sample's scores rank its labels or documents."""
