"""Pairs of tiles skip the clusters that cannot be nearest."""

import contextlib
from unittest import mock

import dask.array as da
import pytest

import gpumetrics
from gpumetrics._dask import skipping
from tests.agreement import assert_agrees
from tests.data_clustering import reference
from tests.data_clustering.limits import limited
from tests.data_clustering.tempting_shapes import SHAPES, clustered
from tests.data_clustering.test_skipping import always_skipping, blobs, pairs_summed

pytestmark = pytest.mark.usefixtures("synchronous")


@contextlib.contextmanager
def skipping_on_dask(tile_rows):
    """Yields a spy on the sums that skip."""
    with (
        always_skipping(band_rows=10),
        limited(rows=tile_rows),
        mock.patch.object(skipping, "_sums", wraps=skipping._sums) as spy,
    ):
        yield spy


@pytest.mark.parametrize("tile_rows", [20, 70])  # clusters in several tiles, and several in one
@pytest.mark.parametrize("shape", SHAPES)
def test_tempting_shapes_on_dask(shape, tile_rows):
    X, labels = clustered(shape, "float64")
    with skipping_on_dask(tile_rows) as spy:
        result = gpumetrics.silhouette_score(da.from_array(X, chunks=(100, -1)), labels)
    assert spy.called
    assert_agrees(result, reference.silhouette_samples(X, labels).mean())


@pytest.mark.cuda
def test_dask_chunks_on_a_gpu():
    import cupy

    X, labels = clustered("uneven sizes", "float32")
    chunks = (da.from_array(cupy.asarray(array), asarray=False) for array in (X, labels))
    with skipping_on_dask(tile_rows=60) as spy:
        result = gpumetrics.silhouette_score(*chunks)
    assert spy.called
    assert_agrees(result, reference.silhouette_samples(X, labels).mean(), atol=1e-6)


def test_dask_skips_most_pairs_of_blobs():
    X, labels = blobs(17_000, 30, spread=3)
    assert pairs_summed(da.from_array(X, chunks=(5000, -1)), labels) < 0.3
