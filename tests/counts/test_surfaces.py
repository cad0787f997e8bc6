"""Surface metrics where a structure is missed, and with each form of a model's output."""

import math
import sys
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.cases.surfaces import slices

Y, P = slices(np.random.default_rng(0), 4)
METRICS = {"hd": "hd", "hd95": "hd95", "assd": "assd", "nsd": partial(gm.surface_dice, tolerance=1)}
on_both_back_ends = pytest.mark.parametrize(
    "backend", [column("numpy"), column("cupy")], indirect=True
)


def one_hot(maps, axis=1):
    return np.moveaxis(np.eye(3)[maps], -1, axis)


@pytest.mark.parametrize(
    "spoil", [lambda p: p * (p != 2), np.zeros_like, lambda p: np.where(p, p, 3)]
)
def test_a_missed_or_invented_structure_makes_every_score_worse(spoil):
    good, bad = (gm.evaluate(METRICS, Y, p) for p in (P, np.concatenate([spoil(P[:1]), P[1:]])))
    assert bad.pop("nsd") < good["nsd"]
    assert all(bad[key] > good[key] for key in bad)


def test_a_class_on_one_side_counts_as_the_diagonal_and_on_neither_is_left_out():
    y, empty = Y * (np.arange(4) == 0)[:, None, None], np.zeros_like(Y)
    assert gm.hausdorff_distance(y, empty, spacing=[2, 1]) == pytest.approx(math.hypot(18, 14))
    assert gm.surface_dice(empty, y, tolerance=99) == 0
    with pytest.warns(gm.UndefinedMetricWarning):
        assert np.isnan(gm.average_surface_distance(empty, empty))


@on_both_back_ends
@pytest.mark.parametrize(
    ("y", "p", "options"),
    [
        (Y, one_hot(P), {"predictions": "logits"}),
        (Y, one_hot(P, -1), {"predictions": "probabilities"}),
        (Y[:, None], one_hot(P), {"predictions": "logits"}),
        (Y[:, None], P[:, None].astype(np.float32), {}),
        (one_hot(Y), one_hot(P), {"predictions": "logits", "task": "multiclass"}),
        (
            one_hot(Y)[:, 1:],
            one_hot(P)[:, 1:],
            {"predictions": "probabilities", "task": "multilabel"},
        ),
        (
            one_hot(Y, -1)[..., 1:],
            one_hot(P, -1)[..., 1:],
            {"task": "multilabel", "class_axis": -1},
        ),
        (np.array([0, 500, -3])[Y], np.array([0, 500, -3])[P], {}),
    ],
)
def test_the_form_does_not_matter(backend, y, p, options):
    metrics = METRICS | {"dice": gm.per_image("dice_macro")}
    results = gm.evaluate(metrics, backend.array(y), backend.array(p), **options)
    assert_agrees({key: results[key] for key in METRICS}, gm.evaluate(METRICS, Y, P))


def test_one_logit_per_pixel():
    logits = (P == 1)[:, None] - 0.5
    expected = gm.hausdorff_distance(Y, P, labels=[1])
    assert gm.evaluate("hd", Y == 1, logits, predictions="logits") == {"hd": expected}
    assert gm.hausdorff_distance(Y == 1, P == 1) == expected


def test_ignored_pixels_belong_to_no_class_on_either_side():
    y, inside = Y.copy(), np.arange(14) > 2
    y[..., :3] = 255
    assert_agrees(
        gm.evaluate(METRICS, y, P, ignore_index=255), gm.evaluate(METRICS, Y * inside, P * inside)
    )


def test_a_key_per_organ():
    results = gm.evaluate(gm.per_class("hd95", {2: "liver"}), Y, P)
    assert results == {"hd95_liver": gm.hausdorff_distance(Y, P, percentile=95, labels=[2])}


def test_a_list_of_names_must_start_at_the_background():
    with pytest.raises(ValueError, match="names lists 2 classes, but there are 3"):
        gm.evaluate(gm.per_class("hd95", ["liver", "spleen"]), Y, one_hot(P), predictions="logits")


def test_one_spacing_for_all_axes():
    assert gm.hausdorff_distance(Y, P, spacing=2) == 2 * gm.hausdorff_distance(Y, P)


def test_without_scipy(monkeypatch):
    expected = gm.evaluate(METRICS, Y, P)
    monkeypatch.setitem(sys.modules, "scipy", None)
    assert_agrees(gm.evaluate(METRICS, Y, P), expected)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ((Y, P), {"spacing": (1, 1, 1)}, "spacing has 3 values"),
        ((Y, P), {"spacing": (1, 0)}, "spacing must be"),
        ((Y, P), {"tolerance": (1, 2)}, "tolerance must be"),
        ((Y, P), {"average": None}, "pass labels="),
        ((Y[0], P[0]), {}, r"y_true\[None\]"),
        ((one_hot(Y), one_hot(P)), {}, "one-hot masks"),
        ((Y, P), {"spacing": np.ones((4, 2))}, "spacing must be one list"),
        ((Y, P + 0.5), {}, "y_pred"),
    ],
)
def test_bad_input_names_its_argument(arrays, options, message):
    with pytest.raises(ValueError, match=message):
        gm.surface_dice(*arrays, **{"tolerance": 1} | options)
