"""SciPy's k-d tree, where it is installed and the points have few features."""

import importlib.util
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import even_slices, parallel_map

_MOST_FEATURES = 8
_QUERIES_PER_TASK = 1 << 12


def nearest_rows(points: HostArray, others: HostArray, count: int, advance: Advance) -> Any:
    if points.shape[1] > _MOST_FEATURES or not importlib.util.find_spec("scipy"):
        return NotImplemented
    from scipy.spatial import KDTree

    tree = KDTree(others, balanced_tree=False, compact_nodes=False)
    parts = even_slices(len(points), _QUERIES_PER_TASK)
    found = parallel_map(lambda rows: tree.query(points[rows], count)[1], parts)
    advance(1)
    return np.concatenate(found).reshape(-1, count)
