"""Distances, and all that is built on them: sweeps, bounds, trees and neighbours."""
