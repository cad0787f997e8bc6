"""What the ranking kernels ask of a GPU."""

import numpy as np
import pytest

from gpumetrics import roc_auc_score, roc_curve
from tests.backends import BACKENDS
from tests.cases.ranking import binary, multilabel
from tests.ranking.stream import Stream

pytestmark = pytest.mark.emulated
CUPY = BACKENDS["cupy"]


@pytest.fixture
def recording():
    from tests.emulation import device

    return device.recording


def on_device(data, dtype="float32"):
    y, scores = data(np.random.default_rng(0), 5000)
    return CUPY.array(y), CUPY.array(scores, dtype)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("shapes", [((8,), (8,)), ((8,), (8, 5)), ((8, 5), (8, 5))])
def test_an_update_is_one_launch(recording, exact, shapes):
    y, logits = CUPY.array(np.ones(shapes[0], int)), CUPY.array(np.ones(shapes[1]), "bfloat16")
    arrays = y, logits, CUPY.array(np.ones(8)), CUPY.array(np.ones(8, bool))
    stream = Stream(CUPY, predictions="logits", ignore_index=-100, exact=exact).add(*arrays)
    weights = stream.state.weights
    with recording() as log:
        stream.add(*arrays)
    assert (len(log.launches), log.syncs, log.uploads) == (1, [], [])
    assert stream.state.weights is weights


@pytest.mark.parametrize(
    ("data", "dtype", "options", "sorts"),
    [
        (binary, "float32", {}, 2),
        (binary, "bfloat16", {}, 0),
        (multilabel, "float32", {}, 2),
        (multilabel, "float32", {"average": "samples"}, 2),
    ],
)
def test_an_area_sorts_keys_only_and_downloads_little(recording, data, dtype, options, sorts):
    arrays = on_device(data, dtype)
    with recording() as log:
        roc_auc_score(*arrays, **options)
    assert [name for name in log.launches if "sort" in name] == ["thrust::sort"] * sorts
    assert len(log.syncs) <= 4
    assert sum(log.downloads) <= 256


def test_a_curve_stays_on_the_device(recording):
    arrays = on_device(binary)
    with recording() as log:
        roc_curve(*arrays)
    assert sum(log.downloads) <= 256


def test_scores_are_split_with_16_byte_loads():
    from gpumetrics._kernels.ranking.areas_cuda import _SPLIT_KEYS
    from tests.emulation.nvrtc import wide_loads

    assert wide_loads(_SPLIT_KEYS.source, _SPLIT_KEYS.variants[0]) >= 4
