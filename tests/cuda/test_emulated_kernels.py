"""The CUDA C++ that kernels may use. On a GPU the same tests check the expected values."""

import math

import numpy as np
import pytest

from tests.dtypes import numpy_dtype
from tests.emulation.compiler import host_has_fma

pytestmark = pytest.mark.cuda

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda/std/cstdint>
#include <cuda/std/limits>

using cuda::std::int64_t;
constexpr unsigned kAllLanes = 0xffffffff;

__global__ void collectives(int64_t* out) {
  const int id = threadIdx.x;
  const int64_t results[] = {
      __shfl_sync(kAllLanes, id, 3, 8),
      __shfl_down_sync(kAllLanes, int64_t{id} << 40, 5) >> 40,
      static_cast<int>(__shfl_up_sync(kAllLanes, id + 0.5, 2)),
      __shfl_xor_sync(kAllLanes, id, 9),
      __ballot_sync(kAllLanes, id % 2),
      __any_sync(kAllLanes, id == 40),
      __all_sync(kAllLanes, id != 40),
      __popc(__match_any_sync(kAllLanes, id / 20)),
      __syncthreads_count(id < 10),
      __syncthreads_or(id == 63) != 0,
      __syncthreads_and(id != 63) != 0,
  };
  for (int row = 0; row < 11; ++row) out[row * blockDim.x + id] = results[row];
}

__global__ void atomics(unsigned long long* wide, unsigned* narrow, double* total) {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(wide, 1ull << 33);
  atomicMax(wide + 1, id + 0ull);
  atomicMin(narrow, id + 5);
  atomicOr(narrow + 1, 1u << id % 7);
  atomicAnd(narrow + 2, ~(1u << id % 3));
  atomicInc(narrow + 3, 99);
  atomicCAS(narrow + 4, 0u, 17u);
  atomicExch(narrow + 5, 4u);
  atomicAdd(total, 0.5);
}

struct Affine {
  const void* values;
  double scale;
  int shift;
};

template <typename T>
__global__ void reverse(Affine map, double* out) {
  __shared__ double first[64];
  extern __shared__ __align__(16) double second[];
  const unsigned id = threadIdx.x;
  first[id] = static_cast<float>(static_cast<const T*>(map.values)[id]) * map.scale;
  second[id] = map.shift;
  __syncthreads();
  out[id] = first[63 - id] + second[63 - id];
}

__global__ void functions(const float4* in, double* out) {
  const float4 v = __ldg(in);
  out[0] = fmaf(v.x, v.y, v.z);
  out[1] = rsqrtf(v.w);
  out[2] = lgamma(double{v.w});
  out[3] = log1p(expm1(double{v.x}));
  out[4] = isfinite(cuda::std::numeric_limits<float>::infinity());
  out[5] = __clz(__float_as_int(v.x));
  out[6] = min(v.y, cuda::std::numeric_limits<float>::quiet_NaN());
}

__global__ void multiply_add(const double* in, double* out) {
  out[0] = in[0] * in[1] + in[2];
  out[1] = __dmul_rn(in[3], in[4]) + in[2];
}
"""

AFFINE = np.dtype([("values", np.uintp), ("scale", np.float64), ("shift", np.int32)], align=True)
ELEMENT_TYPES = {"float32": "float", "float16": "__half", "bfloat16": "__nv_bfloat16"}


@pytest.fixture(scope="module")
def kernel(cupy):
    reversals = [f"reverse<{name}>" for name in ELEMENT_TYPES.values()]
    names = ["collectives", "atomics", "functions", "multiply_add", *reversals]
    return cupy.RawModule(code=SOURCE, name_expressions=names).get_function


def test_shuffles_and_votes(cupy, kernel):
    out = cupy.empty((11, 64), np.int64)
    kernel("collectives")((1,), (64,), (out,))

    thread = np.arange(64)
    warp, lane = np.divmod(thread, 32)
    expected = [
        thread // 8 * 8 + 3,
        np.where(lane < 27, thread + 5, thread),
        np.where(lane >= 2, thread - 2, thread),
        thread ^ 9,
        0xAAAAAAAA,
        warp == 1,
        warp == 0,
        np.repeat([20, 12, 8, 20, 4], [20, 12, 8, 20, 4]),
        10,
        True,
        False,
    ]
    np.testing.assert_array_equal(out.get(), np.broadcast_arrays(*expected))


def test_atomics(cupy, kernel):
    wide, total = cupy.zeros(2, np.uint64), cupy.zeros(1)
    narrow = cupy.asarray([99, 0, 255, 0, 0, 0], np.uint32)
    kernel("atomics")((3,), (50,), (wide, narrow, total))

    assert wide.tolist() == [150 << 33, 149]
    assert narrow.tolist() == [5, 127, 248, 50, 17, 4]
    assert total.item() == 75


@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_structs_shared_memory_and_narrow_floats(cupy, kernel, dtype):
    values, out = cupy.asarray(np.arange(64).astype(numpy_dtype(dtype))), cupy.empty(64)
    affine = np.array((values.data.ptr, 0.5, -3), AFFINE)[()]
    kernel(f"reverse<{ELEMENT_TYPES[dtype]}>")((1,), (64,), (affine, out), shared_mem=64 * 8)

    np.testing.assert_array_equal(out.get(), np.arange(64)[::-1] * 0.5 - 3)


def test_math_functions(cupy, kernel):
    out = cupy.empty(7)
    kernel("functions")((1,), (1,), (cupy.asarray([1, 2, 3, 4], np.float32), out))

    np.testing.assert_allclose(out.get(), [5, 0.5, math.log(6), 1, 0, 2, 2], rtol=1e-6)


def test_a_multiply_add_is_rounded_once(cupy, kernel, pytestconfig):
    if pytestconfig.emulated and not host_has_fma():
        pytest.skip("this CPU has no fused multiply-add")
    factors, out = [1 + 2**-30, 1 - 2**-30], cupy.empty(2)
    kernel("multiply_add")((1,), (1,), (cupy.asarray([*factors, -1, *factors]), out))

    assert out.tolist() == [-(2**-60), 0]
