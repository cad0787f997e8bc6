"""CuPy with CUB on, as it is on a GPU, to see which calls would compile CUB's templates.

`sum`, `prod`, `min`, `max`, `mean` and whole-array `argmax` of a contiguous array have precompiled
code for most dtypes. Any other reduction over 128 or more adjacent elements is compiled against
CUB's headers, which takes seconds: `any`, `all`, `count_nonzero`, `argmax` along an axis, and a
`sum` or `max` of booleans or with another `dtype`. CuPy itself makes that choice here.
"""

import contextlib
import re
from unittest import mock

KERNEL_PREFIXES = ("cupy_cub_", "cupyx_cub_")
_INCLUDE = re.compile(r"(#include <cub/.*>\n)+")
_STAND_INS = """
namespace cub {
constexpr int BLOCK_LOAD_DIRECT = 0;

template <typename T, int THREADS, int ITEMS, int>
struct BlockLoad {
  struct TempStorage {};
  BlockLoad(TempStorage&) {}

  template <typename Input>
  void Load(const Input* tile, T (&items)[ITEMS], int size, T otherwise) {
    for (int j = 0, i = threadIdx.x * ITEMS; j < ITEMS; ++j, ++i) {
      items[j] = i < size ? T(tile[i]) : otherwise;
    }
  }
};

template <typename T, int THREADS>
struct BlockReduce {
  struct TempStorage {
    alignas(T) char bytes[THREADS * sizeof(T)];
  };
  T* partial;
  BlockReduce(TempStorage& storage) : partial((T*)storage.bytes) {}

  template <int ITEMS, typename Operation>
  T Reduce(T (&items)[ITEMS], Operation operation) {
    T total = items[0];
    for (int j = 1; j < ITEMS; ++j) total = operation(total, items[j]);
    partial[threadIdx.x] = total;
    __syncthreads();
    for (int i = 1; i < THREADS && threadIdx.x == 0; ++i) total = operation(total, partial[i]);
    return total;
  }
};
}
"""


def with_fakes(source):
    return _INCLUDE.sub(_STAND_INS, source)


def compiled_in(log):
    """The reductions in a log that a GPU would compile against CUB."""
    return [name for name in log.launches if name.startswith(KERNEL_PREFIXES)]


@contextlib.contextmanager
def switched_on():
    from cupy.cuda import cub

    def reduce(x, op, reduce_axis, out_axis, out=None, keepdims=False, segment_size=None):
        method = {
            cub.CUPY_CUB_SUM: x.sum,
            cub.CUPY_CUB_PROD: x.prod,
            cub.CUPY_CUB_MIN: x.min,
            cub.CUPY_CUB_MAX: x.max,
            cub.CUPY_CUB_ARGMIN: x.argmin,
            cub.CUPY_CUB_ARGMAX: x.argmax,
        }[op]
        with _accelerators([]):
            result = method(axis=reduce_axis, out=out, keepdims=keepdims)
        return result if "arg" in method.__name__ else result.astype(x.dtype, copy=False)

    # The precompiled code is for a GPU. Scans and histograms decline, and CuPy's own take over.
    binary = dict.fromkeys(("device_reduce", "device_segmented_reduce"), reduce)
    binary |= dict.fromkeys(("cub_scan", "cub_histogram"), lambda *arguments: None)
    with mock.patch.multiple(cub, **binary), _accelerators(["cub"]):
        yield


@contextlib.contextmanager
def _accelerators(names):
    from cupy import _core

    before = _core.get_routine_accelerators()
    try:
        _core.set_routine_accelerators(names)
        _core.set_reduction_accelerators(names)
        yield
    finally:
        _core.set_routine_accelerators(before)
        _core.set_reduction_accelerators(before)
