"""Counting true and predicted labels."""
