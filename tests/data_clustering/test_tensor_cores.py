"""The Euclidean tiles in split float16: their accuracy, and when direct differences take over."""

import contextlib
import functools
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpumetrics._geometry.distances.sums import distance_sums, tensor_cores_at_any_size
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.cuda.test_mutations import Mutation, planted
from tests.data_clustering.test_accuracy import assert_silhouettes
from tests.emulation import device

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("error:The tensor cores")]

CUPY = BACKENDS["cupy"]
SPLIT, DIRECT = "sum_split_distances", "sum_distances"


@pytest.fixture
def split_sums():
    """The module, with the device's test behind it, and its kernel chosen at any size."""
    import cupy

    from gpumetrics._geometry.distances import split_sums_cuda

    if not split_sums_cuda._is_trusted(cupy.cuda.runtime.getDevice()):
        pytest.skip("this GPU is older than sm_75")
    with tensor_cores_at_any_size():
        yield split_sums_cuda


@contextlib.contextmanager
def tile_kernels():
    """Gives a list that receives the names of the tile kernels that were launched."""
    names = []
    with device.recording() as log:
        yield names
    names += [name for full in log.launches if (name := full.partition("<")[0]) in (SPLIT, DIRECT)]


def blobs(rng, n=270, features=40, clusters=2, apart=1.0):
    labels = np.arange(n) % clusters
    centres = apart * rng.normal(size=(clusters, features))
    return centres[labels] + rng.normal(size=(n, features)), labels


def changed(change, **shape):
    def make(rng):
        X, labels = blobs(rng, **shape)
        return change(X, rng), labels

    return make


def with_outlier(X, size):
    X[7] *= size
    return X


def with_copies(X, rng, copies, noise):
    X[:copies] = X[rng.integers(copies, len(X), copies)] + noise * rng.normal(size=X[:copies].shape)
    return X


def random_labels_on_far_blobs(rng):
    X, labels = blobs(rng, clusters=3, apart=100)
    return X, rng.integers(0, 2, len(labels))


def embeddings(rng):
    X, labels = blobs(rng, n=140, features=768, apart=0.3)
    X = X * np.arange(1, 769) ** -0.5 + 0.2
    return X / np.linalg.norm(X, axis=1, keepdims=True), labels


def equal_features(rng):
    """Every step adds the same product, so all roundings agree."""
    return rng.uniform(-1, 1, (12, 1)) * np.ones(2048), np.arange(12) % 2


HARD_DATA = {
    "far apart": lambda rng: blobs(rng, apart=1e4),
    "no clusters": lambda rng: blobs(rng, apart=0),
    "offset": changed(lambda X, rng: X + 1e5),
    "tiny": changed(lambda X, rng: X * 1e-36),
    "huge": changed(lambda X, rng: X * 1e36),
    "one huge constant feature": changed(lambda X, rng: np.c_[X * 1e-9, np.full(len(X), 1e9)]),
    "features of all sizes": changed(lambda X, rng: X * np.logspace(-6, 6, 40)),
    "rows of all sizes": changed(lambda X, rng: X * np.logspace(-4, 4, len(X))[:, None]),
    "outlier": changed(lambda X, rng: with_outlier(X, 1e5)),
    "outlier at the edge of the guard": changed(lambda X, rng: with_outlier(X, 700)),
    "some duplicates": changed(lambda X, rng: with_copies(X, rng, 60, 0)),
    "some near duplicates": changed(lambda X, rng: with_copies(X, rng, 60, 1e-3)),
    "five distinct points": changed(lambda X, rng: X[np.arange(len(X)) % 5]),
    "one distinct point": changed(lambda X, rng: X * 0 + 0.1),
    "rank two": changed(lambda X, rng: X @ rng.normal(size=(2, 64)), features=2),
    "three features": lambda rng: blobs(rng, features=3),
    "singletons": lambda rng: (blobs(rng, n=40)[0], np.maximum(np.arange(40), 36)),
    "random labels on far blobs": random_labels_on_far_blobs,
    "embeddings": embeddings,
    "equal features": equal_features,
}


@pytest.mark.parametrize("name", HARD_DATA)
def test_silhouettes_of_hard_data(split_sums, name):
    X, labels = HARD_DATA[name](np.random.default_rng(0))
    with mock.patch.object(split_sums, "add_tiles", wraps=split_sums.add_tiles) as add_tiles:
        assert_silhouettes(CUPY, X.astype(np.float32), labels)
    assert add_tiles.called


def assert_sums(X, row_sizes, column_sizes=None):
    """Of the first rows of X, to themselves or to the rest."""
    X, row_starts = X.astype(np.float32), np.cumsum([0, *row_sizes])
    x = y = X[: row_starts[-1]]
    rows = columns = CUPY.array(x)
    column_starts = row_starts
    if column_sizes:
        y, column_starts = X[len(x) :], np.cumsum([0, *column_sizes])
        columns = CUPY.array(y)

    of_rows, of_columns = distance_sums(rows, row_starts, columns, column_starts, "euclidean")

    distances = cdist(x, y)
    assert_agrees(of_rows.get(), np.add.reduceat(distances.T, column_starts[:-1]), rtol=5e-7)
    assert_agrees(of_columns.get(), np.add.reduceat(distances, row_starts[:-1]), rtol=5e-7)


@pytest.mark.parametrize(
    ("features", "row_sizes", "column_sizes"),
    [(15, [127, 1, 129], None), (16, [128, 65], [257, 7]), (17, [1], [63, 64]), (49, [9], [130])],
)
def test_sums_at_the_edges_of_tiles_and_steps(split_sums, features, row_sizes, column_sizes):
    rng = np.random.default_rng(0)
    X, _ = blobs(rng, sum(row_sizes) + sum(column_sizes or []), features)
    assert_sums(with_copies(X, rng, 20, 1e-4), row_sizes, column_sizes)


@pytest.mark.emulated
def test_a_few_suspect_pairs_are_redone_in_their_tile(split_sums):
    X, _ = blobs(rng := np.random.default_rng(0), n=256)
    with tile_kernels() as launched:
        assert_sums(with_copies(X, rng, 120, 1e-4), [128], [128])
    assert launched == [SPLIT]


@pytest.mark.emulated
@pytest.mark.parametrize(("copies", "expected"), [(512, [SPLIT]), (513, [SPLIT, DIRECT])])
def test_a_tile_with_too_many_suspects_is_left_to_direct_differences(split_sums, copies, expected):
    height = {512: 16, 513: 19}[copies]
    X, _ = blobs(np.random.default_rng(0), n=384)
    X[:height] = X[128 : 128 + copies // height] = X[0]
    with tile_kernels() as launched:
        assert_sums(X, [128], [256])
    assert launched == expected


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("make", "expected"),
    [(blobs, [SPLIT] * 3), (random_labels_on_far_blobs, [SPLIT] + [DIRECT] * 3)],
)
def test_launches_are_bounded_and_the_first_decides_on_the_rest(split_sums, make, expected):
    X, _ = make(np.random.default_rng(0))
    limit = mock.patch("gpumetrics._geometry.distances.tile_grid_cuda._LAUNCH_OPERATIONS", 1)
    with limit, tile_kernels() as launched:
        assert_sums(X, [90, 90, 90])
    assert launched == expected


def test_a_grid_of_several_groups_of_strips(split_sums):
    with mock.patch("gpumetrics._geometry.distances.tile_grid_cuda._STRIPS_TOGETHER", 2):
        assert_sums(random_labels_on_far_blobs(np.random.default_rng(0))[0], [90, 3, 90])


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("dtype", "n", "features", "clusters", "suits"),
    [
        ("float32", 100_000, 64, 100, True),
        ("float32", 10_000, 768, 10, True),
        ("float64", 100_000, 64, 100, False),
        ("float32", 100_000, 8, 100, False),
        ("float32", 100_000, 4096, 100, False),
        ("float32", 100_000, 64, 1000, False),
        ("float32", 2_000, 64, 2, False),
    ],
)
def test_which_calls_suit_tensor_cores(dtype, n, features, clusters, suits):
    from gpumetrics._geometry.distances import split_sums_cuda

    starts = np.arange(clusters + 1) * n // clusters
    assert split_sums_cuda.suits(np.empty((0, features), dtype), starts, starts) == suits


@contextlib.contextmanager
def on_a_new_device(split_sums, correct, faulty):
    """With the kernel's source changed, and the device's test yet to be made."""
    is_trusted = functools.cache(split_sums._is_trusted.__wrapped__)
    with (
        mock.patch.object(split_sums, "_is_trusted", is_trusted),
        planted(Mutation("silhouette_samples", SPLIT, correct, faulty)),
    ):
        yield


WRONG_LAYOUTS = {
    "registers of A": (
        "emulator::mma_m16n8<16>(sums, a, b);",
        "const unsigned swapped[] = {a[0], a[2], a[1], a[3]};"
        "emulator::mma_m16n8<16>(sums, swapped, b);",
    ),
    "registers of the product": ("dots[i + k / 2][j + k % 2]", "dots[i + k % 2][j + k / 2]"),
    "low halves only": ("packets[Halves::LOW + lane / 16]", "packets[Halves::LOW + 1 - lane / 16]"),
    "a copy not waited for": ("wait_for_copies<STAGES - 2>", "wait_for_copies<STAGES - 1>"),
}


@pytest.mark.emulated
@pytest.mark.parametrize("name", WRONG_LAYOUTS)
def test_a_device_that_fails_its_test_warns_once_and_takes_direct_differences(split_sums, name):
    X, _ = blobs(np.random.default_rng(0), n=40)
    with on_a_new_device(split_sums, *WRONG_LAYOUTS[name]):
        with pytest.warns(UserWarning, match="tensor cores of GPU 0 failed"):
            assert_sums(X, [20, 20])
        with tile_kernels() as launched:
            assert_sums(X, [20, 20])
    assert launched == [DIRECT]


@pytest.mark.emulated
def test_the_instructions_of_sm_75_and_one_test_per_device(split_sums):
    import cupy

    X, _ = blobs(np.random.default_rng(0), n=150)
    with on_a_new_device(split_sums, "(__CUDA_ARCH__ >= 800)", "0"):
        for ordinal, launches in (0, 2), (0, 1), (1, 2):
            with cupy.cuda.Device(ordinal), tile_kernels() as launched:
                assert_sums(X, [130, 20])
            assert launched == [SPLIT] * launches


@pytest.mark.emulated
def test_an_older_gpu_takes_direct_differences(split_sums):
    with mock.patch("cupy.cuda.runtime.getDeviceProperties", return_value={"major": 7, "minor": 0}):
        assert not split_sums._is_trusted.__wrapped__(0)


@pytest.mark.emulated
def test_without_the_guard_duplicates_break_the_promise(split_sums):
    X, labels = HARD_DATA["some near duplicates"](np.random.default_rng(0))
    unguarded = Mutation("silhouette_samples", SPLIT, "GUARD = 1.0f / 32", "GUARD = 0")
    with planted(unguarded), pytest.raises(AssertionError):
        assert_silhouettes(CUPY, X[:80].astype(np.float32), labels[:80])
