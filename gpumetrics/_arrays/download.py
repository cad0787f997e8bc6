"""Several small arrays for one wait on the GPU."""

import functools
import itertools
from collections.abc import Callable, Sequence

from gpumetrics._arrays.libraries import Array, HostArray, is_cupy, namespace, to_numpy

_ALIGNMENT = 8


class Download:
    """Arrays that all come to the host when the first of them is asked for."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self._arrived: list[HostArray] = []

    def add(self, array: Array) -> Callable[[], HostArray]:
        """Returns a getter of the host copy, to be called in the array's device context."""
        self._arrays.append(array)
        return functools.partial(self._get, len(self._arrays) - 1)

    def _get(self, index: int) -> HostArray:
        if index >= len(self._arrived):
            self._arrived += to_numpy_together(self._arrays[len(self._arrived) :])
        return self._arrived[index]


def to_numpy_together(arrays: Sequence[Array]) -> list[HostArray]:
    """`to_numpy` of each. CuPy's are first laid end to end, by copies that need no kernel."""
    on_gpu = [array for array in arrays if is_cupy(array)]
    if len(on_gpu) < 2:
        return list(map(to_numpy, arrays))
    xp, lengths = namespace(on_gpu[0]), (-(-each.nbytes // _ALIGNMENT) for each in on_gpu)
    *starts, total = (_ALIGNMENT * start for start in itertools.accumulate(lengths, initial=0))
    packed = xp.empty(total, dtype=xp.uint8)
    for array, start in zip(on_gpu, starts, strict=True):
        dense = array.astype(array.dtype, order="C", copy=False)
        (packed.data + start).copy_from_device_async(dense.data, dense.nbytes)
    host = to_numpy(packed)
    arrived = (
        host[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        for array, start in zip(on_gpu, starts, strict=True)
    )
    return [to_numpy(next(arrived) if is_cupy(array) else array) for array in arrays]
