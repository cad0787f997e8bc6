"""NumPy in place of the binary libraries that CuPy calls: Thrust and cuBLAS."""

import numpy as np

from tests.emulation.memory import view


class Library:
    def __init__(self, queue):
        self._queue = queue


class Thrust(Library):
    """Stable sorts along the last axis, with NaN last."""

    def sort(self, dtype, data, keys, shape):
        values = self._sortable(data, dtype, shape)
        self._queue("thrust::sort", [data], lambda: values.sort(kind="stable"))

    def argsort(self, dtype, indices, data, keys, shape):
        values = self._sortable(data, dtype, shape)

        def work():
            view(indices, np.intp, shape)[...] = values.argsort(kind="stable")
            values.sort(kind="stable")  # Thrust sorts the keys along with the indices

        self._queue("thrust::argsort", [indices, data], work)

    def lexsort(self, dtype, indices, keys, key_count, size):
        values = self._sortable(keys, dtype, (key_count, size))

        def work():
            view(indices, np.intp, size)[...] = np.lexsort(values)

        self._queue("thrust::lexsort", [indices, keys], work)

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

        def work():
            left = self._matrices(a, op_a, batches, m, k)
            with np.errstate(all="ignore"):
                product = left @ self._matrices(b, op_b, batches, k, n)
            self._matrices(c, self.CUBLAS_OP_N, batches, m, n)[...] = product

        self._queue("cublas::gemm", [a[0], b[0], c[0]], work)

    def _matrices(self, operand, op, batches, rows, columns):
        address, data_type, leading, batch_stride = operand
        first = view(address, self.DTYPES[data_type], 1)
        steps = (batch_stride, 1, leading) if op == self.CUBLAS_OP_N else (batch_stride, leading, 1)
        strides = [step * first.itemsize for step in steps]
        return np.lib.stride_tricks.as_strided(first, (batches, rows, columns), strides)
