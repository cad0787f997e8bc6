"""Answers built on the metrics: intervals, comparisons, groups and the choice of k."""
