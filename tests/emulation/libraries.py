"""NumPy in place of the binary libraries that CuPy calls: Thrust and cuBLAS."""

import numpy as np

from tests.emulation.memory import view


class Library:
    def __init__(self, runtime):
        self._runtime = runtime

    def _record(self, name):
        import cupy

        self._runtime.record_launch(name, cupy.cuda.get_current_stream().ptr)


class Thrust(Library):
    """Stable sorts along the last axis, with NaN last."""

    def sort(self, dtype, data, keys, shape):
        self._record("thrust::sort")
        self._sortable(data, dtype, shape).sort(kind="stable")

    def argsort(self, dtype, indices, data, keys, shape):
        self._record("thrust::argsort")
        values = self._sortable(data, dtype, shape)
        view(indices, np.intp, shape)[...] = values.argsort(kind="stable")
        values.sort(kind="stable")  # Thrust sorts the keys along with the indices

    def lexsort(self, dtype, indices, keys, key_count, size):
        self._record("thrust::lexsort")
        view(indices, np.intp, size)[...] = np.lexsort(
            self._sortable(keys, dtype, (key_count, size))
        )

    def _sortable(self, address, dtype, shape):
        if np.dtype(dtype).kind not in "biufc":
            raise NotImplementedError(f"Sorting arrays with dtype '{dtype}' is not supported")
        return view(address, dtype, shape)


class Cublas(Library):
    """The matrix products behind `matmul` and `dot`. Matrices are column-major."""

    CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C = range(3)
    CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP = -1, 99
    CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_COMPUTE_32F_FAST_TF32 = 68, 69, 77
    CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC = 70, 71
    DTYPES = (np.float32, np.float64, np.float16)  # by cudaDataType

    def create(self):
        return 1

    def destroy(self, handle):
        pass

    def gemmEx(self, handle, op_a, op_b, m, n, k, alpha, *operands):
        a, b, c = operands[0:3], operands[3:6], operands[7:10]
        self._multiply(op_a, op_b, m, n, k, (*a, 0), (*b, 0), (*c, 0), batches=1)

    def gemmStridedBatchedEx(self, handle, op_a, op_b, m, n, k, alpha, *operands):
        a, b, c = operands[0:4], operands[4:8], operands[9:13]
        self._multiply(op_a, op_b, m, n, k, a, b, c, batches=operands[13])

    def _multiply(self, op_a, op_b, m, n, k, a, b, c, batches):
        """c = a @ b: CuPy always passes alpha = 1 and beta = 0."""
        self._record("cublas::gemm")
        with np.errstate(all="ignore"):
            product = self._matrices(a, op_a, batches, m, k) @ self._matrices(
                b, op_b, batches, k, n
            )
        self._matrices(c, self.CUBLAS_OP_N, batches, m, n)[...] = product

    def _matrices(self, operand, op, batches, rows, columns):
        address, data_type, leading, batch_stride = operand
        first = view(address, self.DTYPES[data_type], 1)
        steps = (batch_stride, 1, leading) if op == self.CUBLAS_OP_N else (batch_stride, leading, 1)
        strides = [step * first.itemsize for step in steps]
        return np.lib.stride_tricks.as_strided(first, (batches, rows, columns), strides)
