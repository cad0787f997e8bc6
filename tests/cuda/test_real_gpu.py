"""What emulation cannot show. In a rehearsal of ci/gpu the same tests run at tiny sizes."""

import numpy as np
import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.cuda import workload

pytestmark = [pytest.mark.real_gpu, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture
def real(pytestconfig):
    return pytestconfig.on_real_gpu


@pytest.mark.parametrize("case", workload.CASES, ids=lambda case: case.id)
def test_repeated_runs_agree(case, real):
    """A race between blocks shows as a result that is sometimes wrong."""
    dtype, size = case.dtypes[0], case.real_size if real else case.sizes[0]
    backend, expected = BACKENDS["cupy"], case.expected(dtype, size)
    arguments, keywords = case.make(dtype, size)
    arguments = [backend.array(array) for array in arguments]
    keywords = {name: backend.array(array) for name, array in keywords.items()}

    for _ in range(30 if real else 2):
        result = case.function(*arguments, **keywords, **case.options)
        assert_agrees(result, expected, rtol=case.rtol, atol=case.atol)


class TestBeyond32BitIndices:
    """The last sample is the only one of its kind, so an index that wraps around misses it."""

    @pytest.fixture
    def size(self, cupy, real):
        yield 2**31 + 1001 if real else 1001
        cupy.get_default_memory_pool().free_all_blocks()

    def last_is_one(self, cupy, size, dtype):
        values = cupy.zeros(size, dtype)
        values[-1] = 1
        return values

    def test_counts(self, cupy, size):
        truth = self.last_is_one(cupy, size, np.int8)
        matrix = gpumetrics.confusion_matrix(truth, cupy.zeros_like(truth))
        assert matrix.tolist() == [[size - 1, 0], [1, 0]]

    def test_sums(self, cupy, size):
        truth = self.last_is_one(cupy, size, np.float16)
        error = gpumetrics.mean_absolute_error(truth, cupy.zeros_like(truth))
        assert_agrees(error, 1 / size, atol=0)

    def test_ranks(self, cupy, size):
        truth = self.last_is_one(cupy, size, np.int8)
        scores = self.last_is_one(cupy, size, np.float16)
        scores[0] = 2
        assert_agrees(gpumetrics.average_precision_score(truth, scores), 0.5)

    def test_points(self, cupy, size):
        features = 64
        rows = size // features + 1
        points = self.last_is_one(cupy, rows * features, np.float16).reshape(rows, features)
        labels = cupy.arange(rows) % 2
        members = (rows + 1) // 2  # of the last point's cluster
        result = gpumetrics.within_cluster_sum_of_squares(points, labels)
        assert_agrees(result, 1 - 1 / members)
