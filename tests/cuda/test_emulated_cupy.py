"""CuPy's own operations give NumPy's results, so that tests which rest on them mean something."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.dtypes import numpy_dtype

pytestmark = pytest.mark.cuda

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(30, 50))
LABELS = RNG.integers(7, size=1500)


def add_at(xp, values, labels):
    totals = xp.zeros(7)
    xp.add.at(totals, labels, values.ravel())
    return totals


OPERATIONS = {
    "elementwise": lambda xp, x, labels: xp.where(x > 0, xp.log1p(abs(x)), x),
    "float16": lambda xp, x, labels: x.astype("float16"),
    "sum": lambda xp, x, labels: x.sum(axis=0),
    "argmax": lambda xp, x, labels: x.argmax(axis=1),
    "cumsum": lambda xp, x, labels: labels.cumsum(),
    "cumsum along an axis": lambda xp, x, labels: x.cumsum(axis=1),
    "sort": lambda xp, x, labels: xp.sort(x, axis=0),
    "argsort": lambda xp, x, labels: xp.argsort(x, axis=1),
    "lexsort": lambda xp, x, labels: xp.lexsort(x[:2]),
    "searchsorted": lambda xp, x, labels: xp.searchsorted(xp.sort(labels), labels),
    "take": lambda xp, x, labels: xp.take(x, labels, axis=0),
    "mask": lambda xp, x, labels: x[x > 0],
    "add.at": add_at,
    "bincount": lambda xp, x, labels: xp.bincount(labels),
    "unique": lambda xp, x, labels: xp.unique(labels),
    "concatenate": lambda xp, x, labels: xp.concatenate([x, x[:3]]),
    "matmul": lambda xp, x, labels: x[:7] @ x.T,
    "matrix times vector": lambda xp, x, labels: x @ x[0],
    "batched matmul": lambda xp, x, labels: x.reshape(3, 10, 50) @ x.reshape(3, 50, 10),
    "dlpack": lambda xp, x, labels: xp.from_dlpack(x),
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_operation_agrees_with_numpy(cupy, operation):
    result = operation(cupy, cupy.asarray(VALUES), cupy.asarray(LABELS))
    np.testing.assert_allclose(result.get(), operation(np, VALUES, LABELS), rtol=1e-9)


def test_bfloat16_converts_but_does_not_sort(cupy):
    bfloat16 = numpy_dtype("bfloat16")
    narrow = cupy.asarray(VALUES.astype(bfloat16))
    np.testing.assert_array_equal(narrow.astype(float).get(), VALUES.astype(bfloat16).astype(float))
    with pytest.raises((NotImplementedError, TypeError, RuntimeError)):
        cupy.sort(narrow)


def test_float32_denormals_are_flushed_and_float64_ones_kept(cupy):
    assert not cupy.asarray(np.float32([1e-40])) > np.float32(0)
    assert cupy.asarray([1e-310]) > 0


def test_threads_share_the_device(cupy):
    def total(offset):
        return [int((cupy.asarray(LABELS) + offset).sum()) for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(total, range(4)))
    assert totals == [[(LABELS + offset).sum()] * 20 for offset in range(4)]
