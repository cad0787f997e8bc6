"""Ranking samples by their scores."""
