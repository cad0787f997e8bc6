"""The order from a sort of packed integers, which is several times as fast as an argsort."""

from gpumetrics._arrays.libraries import HostArray, is_floating
from gpumetrics._kernels.shared.keys import SortOrder, falling_order


def stable_order(values: HostArray) -> SortOrder:
    return falling_order(-values if is_floating(values) else ~values)
