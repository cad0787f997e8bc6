"""`sum_in_bins` in two loops."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.jit import flat, lean_kernel


def sum_in_bins(
    chance: HostArray,
    complement: HostArray,
    outcome: HostArray,
    weights: HostArray | None,
    groups: HostArray | None,
    shape: tuple[int, ...],
    nudge: float,
) -> HostArray:
    sums, cells = np.zeros(shape), np.empty(chance.size, np.uint32)
    _add_to_bins(
        sums.reshape(-1, 4 * shape[-3]),
        cells,
        flat(chance, np.float64),
        flat(complement, np.float64),
        flat(weights, np.float64),
        flat(outcome, np.int64),
        flat(groups, np.int64),
        nudge,
    )
    return sums


@lean_kernel
def _add_to_bins(
    sums: HostArray,
    cells: HostArray,
    chance: HostArray,
    complement: HostArray,
    weights: HostArray,
    outcome: HostArray,
    groups: HostArray,
    nudge: float,
) -> None:
    n_bins = sums.shape[1] // 4
    for row in range(len(cells)):  # a loop of its own, so that it is vectorised
        nudged = chance[row] * nudge
        edge = np.floor(nudged * n_bins + 0.5)
        index = edge - 1 if nudged <= edge * (1 / n_bins) else edge
        cells[row] = 4 * np.int32(min(index, n_bins - 1.0) if index > 0 else 0.0) + 2 * outcome[row]
    for row in range(len(cells)):
        weight, group = weights[row] if len(weights) else 1.0, groups[row] if len(groups) else 0
        sums[group, cells[row]] += weight * chance[row]
        sums[group, cells[row] + np.uint32(1)] += weight * complement[row]
