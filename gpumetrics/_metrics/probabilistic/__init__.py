"""Metrics that compare each sample's class probabilities or scores with its true class."""
