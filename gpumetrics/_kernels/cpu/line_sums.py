"""The two scans of a feature, for all clusters at once and with no temporaries."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.cpu.jit import kernel
from gpumetrics._kernels.line_sums import sum_over_features


def line_sums(points: HostArray, codes: HostArray, clusters: slice) -> HostArray:
    local_codes = codes - clusters.start

    def of_features(features: range) -> HostArray:
        sums = np.zeros((len(points), clusters.stop - clusters.start))
        for feature in features:
            values = points[:, feature].astype(np.float64)
            _add_scans(values, np.argsort(values), local_codes, sums)
        return sums

    return np.ascontiguousarray(sum_over_features(points, of_features).T)


@kernel
def _add_scans(values: HostArray, order: HostArray, codes: HostArray, sums: HostArray) -> None:
    n_clusters = sums.shape[1]
    for direction in (1, -1):
        rows = order[::direction]
        behind, running, previous = np.zeros(n_clusters), np.zeros(n_clusters), values[rows[0]]
        for row in rows:
            gap, previous = abs(values[row] - previous), values[row]
            for cluster in range(n_clusters):
                running[cluster] += behind[cluster] * gap
                sums[row, cluster] += running[cluster]
            if 0 <= codes[row] < n_clusters:
                behind[codes[row]] += 1
