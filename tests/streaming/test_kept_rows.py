"""What a state that keeps samples stores, and how its optional columns come and go."""

import lzma
import pickle
from functools import partial
from pathlib import Path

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
without_numba = pytest.mark.parametrize(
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


@without_numba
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


@without_numba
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


def masked_and_large():
    """Accumulators with all that format 1 marked its own way. 999c257 stored their states."""
    steps, mask = np.arange(16).reshape(8, 2) ** 2, np.arange(16).reshape(8, 2) % 5 > 0
    weights, whole = np.arange(8) % 3 + 1.0, mask.all(axis=1)
    regression = gm.Accumulator(["median_absolute_error", "d2_absolute_error_score"])
    for offset, dtype in ((2**63 - 200, np.uint64), (2**63 - 400, np.int64), (0, np.float32)):
        y = steps.astype(dtype) + dtype(offset)
        rows = slice(None) if offset else slice(2)
        regression.update(y[rows], y[::-1][rows], sample_weight=weights[rows], mask=mask[rows])
    large = gm.Accumulator(["d2_absolute_error_score"])
    large.update(y := steps.astype(np.uint64) + np.uint64(2**63 - 99), y[::-1], mask=mask)
    queries = gm.Accumulator(["map"])
    queries.update(steps[:, 1] % 3 == 0, weights, query=list("abbaabba"), mask=whole)
    own, torn = (gm.Accumulator([gm.from_samples(gm.r2_score)]) for _ in range(2))
    own.update(steps, steps[::-1], mask=whole)
    torn.update(steps, steps[::-1], mask=mask)
    counts = gm.Accumulator({"own": KEEPERS["row counts"][0]})
    counts.update(steps % 2, steps % 3 % 2, mask=whole, sample_weight=weights)
    return regression, large, queries, own, counts, torn


def test_the_marks_and_remainders_of_format_1():
    path = Path(__file__).with_name("kept_rows_format_1.pickle.xz")
    *states, torn = pickle.loads(lzma.decompress(path.read_bytes()))
    *fresh, with_torn_rows = masked_and_large()
    for state, accumulator in zip(states, fresh, strict=True):
        expected = accumulator.compute()
        accumulator.load_state_dict(state)
        assert_agrees(accumulator.compute(), expected)
    with_torn_rows.load_state_dict(torn)
    with pytest.raises(ValueError, match="a part of a row"):
        with_torn_rows.compute()
