"""The emulated mma.sync, against the layouts that CUTLASS's `MMA_Traits` give."""

import numpy as np
import pytest

pytestmark = pytest.mark.emulated

SOURCE = """
template <int K>
__global__ void multiply(const unsigned* a, const unsigned* b, float* c) {
  const int lane = threadIdx.x;
  emulator::mma_m16n8<K>(c + 4 * lane, a + K / 4 * lane, b + K / 8 * lane);
}
"""

# The steps in a column-major matrix for each bit of a value's index; then for lane % 4.
# Consecutive quads are always one apart.
A_STRIDES = {8: ([16, 8], 32), 16: ([16, 8, 128], 32)}
B_STRIDES = {8: ([8], 16), 16: ([8, 64], 16)}
C_STRIDES = [16, 8], 32


def fragments(matrix, bit_strides, lane_stride):
    lanes, values = np.ogrid[:32, : 2 ** len(bit_strides)]
    within = sum((values >> bit & 1) * stride for bit, stride in enumerate(bit_strides))
    return matrix.ravel("F")[lanes % 4 * lane_stride + lanes // 4 + within]


def multiply(cupy, a, b, c):
    """The fragments of a @ b.T + c."""
    k = a.shape[1]
    name = f"multiply<{k}>"
    module = cupy.RawModule(code=SOURCE, name_expressions=["multiply<8>", "multiply<16>"])
    a, b = (
        cupy.asarray(fragments(matrix, *strides[k]).astype(np.float16).view(np.uint32))
        for matrix, strides in ((a, A_STRIDES), (b, B_STRIDES))
    )
    sums = cupy.asarray(fragments(c, *C_STRIDES).astype(np.float32))
    module.get_function(name)((1,), (32,), (a, b, sums))
    return sums.get()


@pytest.mark.parametrize("k", [8, 16])
def test_the_layout(cupy, k):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-99, 99, shape) for shape in ((16, k), (8, k), (16, 8)))
    assert (multiply(cupy, a, b, c) == fragments(a @ b.T + c, *C_STRIDES)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_terms_and_their_sum_are_truncated(cupy, sign):
    a, b, c = np.full((16, 16), sign * 0.75), np.ones((8, 16)), np.full((16, 8), sign * 2.0**23)
    assert (multiply(cupy, a, b, c) == sign * 2**23).all()
    a[:, 0] = sign * 4
    assert (multiply(cupy, a, b, 2 * c - sign) == sign * (2**24 + 2)).all()
