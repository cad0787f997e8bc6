"""Orders of rows without a comparison sort."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.partition import Partition


def stable_order(codes: HostArray, n_clusters: int) -> HostArray:
    """NumPy sorts keys of up to 16 bits by radix."""
    return np.argsort(codes.astype(np.min_scalar_type(n_clusters)), stable=True)


def one_member_each(codes: HostArray, partition: Partition) -> HostArray:
    rows = np.empty(partition.n_clusters, np.int64)
    rows[codes] = np.arange(len(codes))
    return rows


def inverse(order: HostArray) -> HostArray:
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks
