"""`per_image` against scikit-learn on each image alone, and against MONAI."""

import pickle
from functools import partial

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
    dice = gm.per_image(partial(gm.f1_score, average=None), name="dice")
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
        gm.per_image(partial(gm.f1_score, average=None))(Y, LABELS)
    with pytest.warns(gm.UndefinedMetricWarning, match="every image"):
        assert np.isnan(gm.per_image("dice")([[0, 0]], [[0, 0]]))


def channels(maps, k=3):
    return np.moveaxis(np.eye(k, dtype=np.float32)[maps], -1, 1).copy()


def test_a_missed_image_counts_and_an_absent_class_does_not(backend):
    y = np.array([[[0, 1], [2, 2]], [[0, 1], [1, 1]]])
    p = y * np.array([1, 0])[:, None, None]
    for function in (gm.f1_score, gm.jaccard_score, gm.precision_score, gm.recall_score):
        organs = gm.per_image(partial(function, average="macro", labels=[1, 2]), name="m")
        assert organs(backend.array(y), backend.array(p)) == 0.5
        every = gm.per_image(partial(function, average="macro"), name="m")
        masks = (backend.array(channels(each)[:, 1:].copy()) for each in (y, p))
        options = {"predictions": "probabilities", "task": "multilabel", "class_axis": 1}
        assert gm.evaluate(every, *masks, **options) == {"m": 0.5}


def own_precision(tp, fp, fn, tn):
    return tp / (tp + fp)


def own_f1(tp, fp, fn, tn):
    return 2 / ((tp + fp) / tp + (tp + fn) / tp)


def false_discoveries(tp, fp, fn, tn):
    return fp / (tp + fp)


# Perfect, missed, invented, and rightly empty.
TRUTH, FOUND = np.array([[[1, 0], [1, 0], [0, 0], [0, 0]], [[1, 0], [0, 0], [1, 0], [0, 0]]])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        *((each, 1 / 3) for each in ("dice", "iou", "precision", "mcc", "cohen_kappa_score")),
        *((gm.from_counts(each), 1 / 3) for each in (own_precision, own_f1)),
        (partial(gm.balanced_accuracy_score, adjusted=True), 1 / 3),
        (gm.from_counts(false_discoveries), 2 / 3),
        *((each, 1 / 2) for each in ("recall", gm.false_negative_rate)),
        ("specificity", 7 / 8),
        (partial(gm.f1_score, zero_division=1), 1 / 2),
        (partial(gm.precision_score, zero_division=np.nan), 1 / 2),
    ],
)
def test_errors_that_leave_a_metric_undefined_count_against_it(backend, metric, expected):
    assert_agrees(gm.per_image(metric)(backend.array(TRUTH), backend.array(FOUND)), expected)


def organs(seed, n=12):
    """Maps that lack some of the classes 1 to 3, and good predictions of the classes they have."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=(n, 6, 6))
    y *= np.take_along_axis(rng.random((n, 4)) < 0.6, y.reshape(n, -1), 1).reshape(y.shape)
    return y, np.where(rng.random(y.shape) < 0.15, np.roll(y, 1, axis=2), y)


def spoiled(y, p):
    """Right pixels made wrong in one image: a class missed, or another put in its place."""
    for image in range(4):
        for true, wrong in ((1, 0), (2, 0), (0, 1), (0, 3), (2, 3)):
            for rows in (slice(1), slice(None)):
                worse = p.copy()
                worse[image, rows][((y == p) & (y == true))[image, rows]] = wrong
                yield worse
        worse = p.copy()
        worse[image][(y == p)[image]] = 0
        yield worse


RATIOS = [
    *(gm.f1_score, gm.jaccard_score, gm.precision_score, gm.recall_score, gm.specificity_score),
    *(gm.negative_predictive_value, gm.false_positive_rate, gm.false_negative_rate),
    gm.from_counts(own_f1, greater_is_better=True),
    gm.from_counts(false_discoveries, greater_is_better=False),
]


@pytest.mark.parametrize("form", ["num_classes", "labels", "channels", "one class"])
def test_spoiling_an_image_never_improves_the_mean(form):
    averages = ["binary"] if form == "one class" else ["macro", "micro"]
    chosen = {"labels": [1, 2, 3]} if form == "labels" else {}
    metrics = {
        f"{each.__name__} {average}": partial(each, average=average, **chosen)
        for each in RATIOS
        for average in averages
    }
    if form == "channels":
        metrics |= {name: name for name in ("dice_samples", "precision_samples", "recall_samples")}
    else:
        metrics |= {name: name for name in ("mcc", "cohen_kappa_score", "balanced_accuracy")}
    metrics = {key: gm.per_image(metric) for key, metric in metrics.items()}
    signs = np.array([2 * each.declaration.greater_is_better - 1 for each in metrics.values()])
    options = {"task": "multiclass", "num_classes": 4 if form == "num_classes" else None}
    if form == "channels":
        options = {"task": "multilabel", "predictions": "probabilities"}
    shown = {
        "channels": lambda maps: channels(maps, 4)[:, 1:],
        "one class": lambda maps: maps == 1,
    }.get(form, np.asarray)

    def goodness(y, p):
        return signs * list(gm.evaluate(metrics, shown(y), shown(p), **options).values())

    y, p = organs(0)
    y[0] = p[0] = 0
    before = goodness(y, p)
    changes = np.array([goodness(y, worse) - before for worse in spoiled(y, p)])
    most, least = (
        dict(zip(metrics, each, strict=True)) for each in (changes.max(0), changes.min(0))
    )
    assert [key for key in metrics if not most[key] < 1e-12] == []
    assert [key for key in metrics if not least[key] < 0] == []


@pytest.mark.parametrize(("ours", "theirs"), [("dice", "DiceMetric"), ("iou", "MeanIoU")])
def test_against_monai(ours, theirs):
    torch, monai = pytest.importorskip("torch"), pytest.importorskip("monai.metrics")

    def reference(y, p, **options):
        metric = getattr(monai, theirs)(**options)
        metric(torch.tensor(channels(p, 4)), torch.tensor(channels(y, 4)))
        return pytest.approx(metric.aggregate().item(), rel=1e-6)

    y, p = organs(1, n=40)
    y[0] = p[:4] = 0
    metric = gm.per_image(f"{ours}_macro", name="m")
    as_channels = partial(gm.evaluate, metric, predictions="probabilities", task="multilabel")
    assert metric(y, p) == as_channels(channels(y, 4), channels(p, 4))["m"] == reference(y, p)
    function = {"dice": gm.f1_score, "iou": gm.jaccard_score}[ours]
    foreground = partial(function, average="macro", labels=[1, 2, 3])
    assert gm.per_image(foreground)(y, p) == reference(y, p, include_background=False)

    # The deliberate difference: by default MONAI does not see a class that is only predicted.
    y, p = np.array([[[[0, 0, 1]]], [[[0, 2, 1]]]])
    assert reference(y, p, include_background=False) == 1
    assert gm.per_image(foreground)(y, p) == 0.5
    lenient = gm.per_image(partial(foreground, zero_division=1))
    assert lenient(y, p) == reference(y, p, include_background=False, ignore_empty=False)


def test_classes_that_an_image_lacks_count_for_specificity(backend):
    y, p = np.array([[[0, 0, 1, 9], [0, 0, 0, 0]], [[0, 2, 1, 1], [0, 0, 0, 0]]])
    expected = np.mean([(1 + 1 + 2 / 3) / 3, 1])
    metric, data = gm.per_image("specificity_macro", name="m"), [*map(backend.array, (y, p))]
    results = gm.evaluate(metric, *data, task="multiclass", num_classes=3, ignore_index=9)
    assert_agrees(results, {"m": expected})
    with pytest.raises(ValueError, match="labels=, or pass num_classes"):
        metric(*data)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (partial(gm.cohen_kappa_score, labels=[1, 2]), "List every class"),
        ("positive_likelihood_ratio", "no mean over images"),
        (gm.from_counts(lambda tp, fp, fn, tn: (fp + fn) * tp / tp), "no worst value"),
    ],
)
def test_a_metric_that_would_drop_failures_is_refused(metric, message):
    with pytest.raises(ValueError, match=message):
        gm.per_image(metric)(TRUTH, FOUND)


def test_the_positive_label_of_a_call_reaches_the_metric_inside():
    metric = gm.per_image("recall", name="m")
    assert gm.evaluate(metric, TRUTH, FOUND, task="multiclass", pos_label=0) == {"m": 7 / 8}
