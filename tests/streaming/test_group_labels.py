"""The labels of groups in a stream, as users hold them."""

import datetime
import io
import pickle

import numpy as np
import pandas as pd
import pytest

import gpumetrics as gm
from tests.streaming.test_groups import METRICS, assert_same_scores, fed, logits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DAYS = pd.date_range("2024-01-30", periods=3)
LABELS = {
    "strings": np.array(["b", "a", "c"]),
    "tuples": pd.Series([("b", 1), ("a", 2), ("a", 1)]),
    "mixed": pd.Series(["b", 1, 2.5]),
    "dates": pd.Series([datetime.date(2024, 1, day) for day in (3, 1, 2)]),
    "datetime64": DAYS.to_numpy(),
    "timestamps": pd.Series(DAYS.tz_localize("Europe/Paris")),
    "periods": pd.Series(pd.period_range("2024Q1", periods=3, freq="Q")),
    "intervals": pd.Series(pd.cut([9, 1, 5], 3)),
    "ordered": pd.Series(pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], True)),
    "columns": pd.DataFrame({"site": ["x", "x", "w"], "age": [2, 1, 2]}),
}


@pytest.mark.parametrize("kind", LABELS)
def test_every_kind_of_label_keeps_its_type_and_order_through_a_safe_checkpoint(kind):
    import torch

    groups, (y, p) = LABELS[kind].take(np.arange(30) // 10), logits(30)
    first, second = (gm.Accumulator(["accuracy"], predictions="logits") for _ in range(2))
    torch.save(fed(first, y[:20], p[:20], groups[:20], 10).state_dict(), file := io.BytesIO())
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    found = fed(second, y[20:], p[20:], groups[20:], 10).compute_groups()
    expected = gm.evaluate_groups(["accuracy"], y, p, groups, predictions="logits")
    assert_same_scores(found, expected)
    assert list(map(type, found)) == list(map(type, expected))
    assert found.to_pandas().index.names == expected.to_pandas().index.names


@pytest.mark.parametrize("padding", [None, np.nan, pd.NA])
def test_masked_and_ignored_samples_need_no_group_and_take_no_room(padding):
    y, p = logits(400)
    counts, groups = np.arange(400) < 40, ["ab"[row % 2] for row in range(40)] + [padding] * 360
    expected = gm.Accumulator(METRICS, predictions="logits", ignore_index=-100)
    found = pickle.loads(pickle.dumps(expected))
    expected.update(y[:40], p[:40], groups=groups[:40])
    found.update(
        np.where(np.arange(400) < 200, y, -100),
        p,
        groups=groups,
        mask=counts | (np.arange(400) >= 200),
    )
    assert_same_scores(found.compute_groups(), expected.compute_groups())
    assert len(pickle.dumps(found)) < 1.2 * len(pickle.dumps(expected))
    at_once = gm.evaluate_groups(METRICS, y, p, groups, mask=counts, predictions="logits")
    assert_same_scores(at_once, expected.compute_groups())
