"""What a state that keeps samples stores, and how its optional columns come and go."""

import pickle
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column

RNG = np.random.default_rng(0)
LABELS, SCORES = RNG.integers(2, size=(4000, 3)), RNG.random((4000, 3))
VECTORS, MATRICES = (LABELS[:, 0], SCORES[:, 0]), (LABELS, SCORES)
OWN = gm.from_counts(lambda tp, fp, fn, tn: tp + tn / 2, name="own")
KEEPERS = {
    "auc": ("roc_auc", *VECTORS),
    "multilabel": ("average_precision", *MATRICES),
    "median": ("median_absolute_error", *MATRICES),
    "pinball": ("d2_absolute_error_score", *MATRICES),
    "spearman": ("spearman", *MATRICES),
    "queries": ("map", *VECTORS),
    "own": (gm.from_samples(gm.mean_squared_error), *VECTORS),
    "row counts": (partial(OWN, average="samples"), LABELS, LABELS[::-1].copy()),
}
pytestmark = pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "torch-native", "cupy"))], indirect=True
)


def fed(backend, name, *batches):
    """Each batch is its rows, and a mask or None."""
    metric, y, p = KEEPERS[name]
    accumulator = gm.Accumulator({"value": metric})
    for rows, mask in batches:
        extras = {"mask": mask, "query": rows % 7 if name == "queries" else None}
        extras = {key: backend.array(each) for key, each in extras.items() if each is not None}
        accumulator.update(backend.array(y[rows]), backend.array(p[rows]), **extras)
    return accumulator


@pytest.mark.parametrize("name", KEEPERS)
def test_a_masked_row_takes_no_room_in_a_stored_state(backend, name):
    rows = np.arange(4000)
    mask = (rows < 30) | (rows % 100 == 0)
    masked = fed(backend, name, (rows[:30], None), (rows[30:], mask[30:]))
    plain = fed(backend, name, (rows[mask], None))
    assert len(pickle.dumps(masked.state_dict())) < len(pickle.dumps(plain.state_dict())) + 300
    opened = fed(backend, name)
    opened.load_state_dict(masked.state_dict())
    for accumulator in (masked, opened):
        assert_agrees(accumulator.compute(), plain.compute())


@pytest.mark.parametrize("name", ["multilabel", "median", "pinball", "spearman"])
def test_a_row_that_counts_in_part_is_stored_with_its_mask(backend, name):
    rows, mask = np.arange(60), RNG.random((60, 3)) < 0.6
    mask[:10] = mask[50:] = True
    batches = (rows[:10], None), (rows[10:50], mask[10:50]), (rows[50:], None)
    opened = fed(backend, name)
    opened.load_state_dict(fed(backend, name, *batches).state_dict())
    metric, y, p = KEEPERS[name]
    each = [gm.evaluate(metric, y[:60, i][kept], p[:60, i][kept]) for i, kept in enumerate(mask.T)]
    assert_agrees(opened.compute()["value"], np.mean([value[metric] for value in each]))
