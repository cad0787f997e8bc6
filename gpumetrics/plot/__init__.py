"""Plots of the metrics, with matplotlib. Only a bounded summary of the data leaves its device.

Each function draws on `ax`, or else in a new figure, and returns the `Axes`.
"""

from gpumetrics.plot._calibration import calibration
from gpumetrics.plot._clusters import clusters, silhouette
from gpumetrics.plot._confusion import confusion_matrix
from gpumetrics.plot._curves import precision_recall, roc
from gpumetrics.plot._regression import prediction_error, residuals
from gpumetrics.plot._selection import cluster_selection

__all__ = [
    "calibration",
    "cluster_selection",
    "clusters",
    "confusion_matrix",
    "precision_recall",
    "prediction_error",
    "residuals",
    "roc",
    "silhouette",
]

for _name in __all__:  # so that they pickle by these names
    globals()[_name].__module__ = __name__
