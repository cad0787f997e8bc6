"""Clustering scores from the data itself."""
