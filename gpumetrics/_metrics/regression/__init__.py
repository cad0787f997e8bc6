"""Regression metrics."""
