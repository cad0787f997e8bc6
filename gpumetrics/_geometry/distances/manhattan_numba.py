"""The two scans of a feature, for all clusters at once and with no temporaries."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.manhattan import sum_over_features
from gpumetrics._kernels.shared.prefetch import prefetch_row
from gpumetrics._runtime.jit import kernel

_STEPS_AHEAD = 16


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
    ascending, ascending_codes = values[order], codes[order]
    for direction in (1, -1):
        rows, line, members = (
            order[::direction],
            ascending[::direction],
            ascending_codes[::direction],
        )
        behind, running, previous = np.zeros(n_clusters), np.zeros(n_clusters), line[0]
        for step, row in enumerate(rows):
            prefetch_row(sums, rows[min(step + _STEPS_AHEAD, len(rows) - 1)])
            gap, previous = abs(line[step] - previous), line[step]
            for cluster in range(n_clusters):
                running[cluster] += behind[cluster] * gap
                sums[row, cluster] += running[cluster]
            if 0 <= members[step] < n_clusters:
                behind[members[step]] += 1
