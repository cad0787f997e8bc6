"""Distances between points and their clusters."""
