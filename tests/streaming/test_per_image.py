"""`per_image` against scikit-learn on each image alone."""

import functools
import pickle

import numpy as np
import pytest
import sklearn.metrics as sk

import gpumetrics as gm
from tests.agreement import assert_agrees

RNG = np.random.default_rng(0)
Y, LOGITS = RNG.integers(3, size=(6, 4, 5)), RNG.normal(size=(6, 3, 4, 5))
Y[0], Y[1, :2] = 255, 255
LABELS = LOGITS.argmax(1)


def each_miou(weights=None):
    weights = np.ones(Y.shape) if weights is None else weights
    return [
        sk.jaccard_score(y[y < 3], p[y < 3], average="macro", sample_weight=w[y < 3])
        for y, p, w in zip(Y[1:], LABELS[1:], weights[1:], strict=True)
    ]


@pytest.mark.parametrize("form", ["labels", "classes first", "classes last"])
def test_a_stream_leaves_out_empty_images_in_fixed_memory(backend, form):
    pred = {"labels": LABELS, "classes first": LOGITS}.get(form, np.moveaxis(LOGITS, 1, -1).copy())
    options = {"task": "multiclass"} if form == "labels" else {"predictions": "logits"}
    accumulator, sizes = gm.Accumulator([gm.per_image("miou")], ignore_index=255, **options), set()
    for rows in (slice(1), slice(1, 3), slice(3, None)):
        accumulator.update(backend.array(Y[rows]), backend.array(pred[rows]))
        accumulator = pickle.loads(pickle.dumps(accumulator))
        sizes.add(len(pickle.dumps(accumulator.state_dict()["states"])))
    assert_agrees(accumulator.compute(), {"miou_per_image": np.mean(each_miou())})
    assert len(sizes) == 1


def test_weights_per_row_weigh_images_and_those_per_pixel_count_within():
    def mean(weights):
        options = {"predictions": "logits", "ignore_index": 255, "sample_weight": weights}
        return gm.evaluate([gm.per_image("miou", name="m")], Y, LOGITS, **options)["m"]

    weights = np.random.default_rng(1).uniform(0.5, 2, Y.shape)
    assert_agrees(mean(weights), np.mean(each_miou(weights)))
    assert_agrees(mean(weights[:, 0, 0]), np.average(each_miou(), weights=weights[1:, 0, 0]))


def test_a_value_per_label_leaves_out_the_images_that_lack_it(backend):
    y, z = np.zeros((3, 2, 2, 3), int), np.full((3, 2, 2, 3), -1.0)
    y[:, 0, 0], z[:2, 0], y[0, 1], z[0, 1] = 1, 1, 1, 1
    dice = gm.per_image(functools.partial(gm.f1_score, average=None), name="dice")
    results = gm.evaluate(
        [dice], backend.array(y), backend.array(z), predictions="logits", task="multilabel"
    )
    assert_agrees(results, {"dice": np.array([4 / 9, 1])})


def test_groups_and_intervals():
    metric, options = gm.per_image("miou"), {"predictions": "logits", "ignore_index": 255}
    values = each_miou()
    by_group = gm.evaluate_groups([metric], Y, LOGITS, [0, 0, 0, 1, 1, 1], **options)
    means = tuple(scores["miou_per_image"] for scores in by_group.values())
    assert_agrees(means, (np.mean(values[:2]), np.mean(values[2:])))
    interval = gm.confidence_interval(metric, Y, LOGITS, random_state=0, **options)
    assert min(values) <= interval.low < np.mean(values) < interval.high <= max(values)


def test_refusals():
    with pytest.raises(ValueError, match="a metric of counts"):
        gm.per_image("log_loss")
    with pytest.raises(ValueError, match="num_classes"):
        gm.per_image(functools.partial(gm.f1_score, average=None))(Y, LABELS)
    with pytest.warns(gm.UndefinedMetricWarning, match="every image"):
        assert np.isnan(gm.per_image("dice")([[0, 0]], [[0, 0]]))
