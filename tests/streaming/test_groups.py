"""update(groups=) and compute_groups."""

import pickle
import zlib

import numpy as np
import pytest
import sklearn.metrics as sk

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.streaming.helpers import (
    Data,
    accumulator_for,
    one_case_per_metric,
    random_batches,
    streamed_metric,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CURVES = ("curve", "thresholds", "report", "gains_table")
CASES = [case for case in one_case_per_metric() if not case.metric.endswith(CURVES)]
METRICS = ["accuracy", "log_loss", "roc_auc_ovr", "confusion_matrix", "ece"]


def logits(n, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=n)
    return y, (rng.normal(size=(n, classes)) + np.eye(classes)[y]).astype(np.float32)


def assert_same_scores(found, expected, **tolerances):
    assert list(found) == list(expected)
    for group, scores in expected.items():
        assert list(found[group]) == list(scores)
        assert_agrees(tuple(found[group].values()), tuple(scores.values()), **tolerances)


def fed(accumulator, y, p, groups, size, **others):
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        keywords = {name: values[rows] for name, values in others.items()}
        accumulator.update(y[rows], p[rows], groups=groups[rows], **keywords)
    return accumulator


@pytest.mark.parametrize(
    ("backend", "case"),
    [column(name, case, id=case.id) for name in ("numpy", "cupy") for case in CASES],
    indirect=["backend"],
)
def test_any_batches_merges_and_resumes_equal_one_call(backend, case):
    rng, data = np.random.default_rng(zlib.crc32(case.id.encode())), Data(case, backend)
    groups = np.sort(rng.integers(5, size=data.n))[::-1] * 7  # new ones come late, and sort first
    groups[::3] = 14
    workers = [accumulator_for(case), accumulator_for(case)]
    for index, rows in enumerate(random_batches(rng, np.arange(data.n), 3)):
        arguments, keywords = data.batch(rows)
        workers[index % 2].update(*arguments, **keywords, groups=backend.array(groups[rows]))
        workers[0] = pickle.loads(pickle.dumps(workers[0])) if index == 3 else workers[0]
    whole, tolerances = workers[0].merge(workers[1]), {"rtol": case.rtol, "atol": case.atol}
    arguments, keywords = data.batch(slice(None))
    metric, options = {"value": streamed_metric(case)}, whole.__getstate__()["options"]
    expected = gm.evaluate_groups(metric, *arguments, groups, **keywords, **options)
    assert_same_scores(whole.compute_groups(), expected, **tolerances)
    assert_agrees(whole.compute()["value"], data.at_once(), **tolerances)


@pytest.mark.parametrize("num_groups", [None, 4])
def test_each_group_has_scikit_learns_values(backend, num_groups):
    (y, p), groups = logits(200), np.arange(200) % 4
    accumulator = gm.Accumulator(METRICS, predictions="logits", num_groups=num_groups)
    scores = fed(accumulator, *map(backend.array, (y, p, groups)), 64).compute_groups()
    assert list(scores) == [0, 1, 2, 3]
    for group, found in scores.items():
        true, exps = y[groups == group], np.exp(p[groups == group].astype(float))
        chances = exps / exps.sum(1, keepdims=True)
        assert_agrees(found["accuracy"], sk.accuracy_score(true, chances.argmax(1)))
        assert_agrees(found["log_loss"], sk.log_loss(true, chances))
        assert_agrees(found["roc_auc_ovr"], sk.roc_auc_score(true, chances, multi_class="ovr"))


def test_a_large_confusion_matrix_per_group(backend):
    (y, p), groups = logits(90, classes=150), np.arange(90) // 30
    accumulator = gm.Accumulator(["confusion_matrix", "mcc"], predictions="logits")
    fed(accumulator, backend.array(y), backend.array(p), groups, 20)
    for group, found in accumulator.compute_groups().items():
        true, pred = y[groups == group], p[groups == group].argmax(1)
        assert_agrees(found["confusion_matrix"], sk.confusion_matrix(true, pred, labels=range(150)))
    assert_agrees(accumulator.compute()["mcc"], sk.matthews_corrcoef(y, p.argmax(1)))


@pytest.mark.parametrize("num_groups", [None, 2])
def test_fixed_memory_auc_is_exact_for_float16(backend, num_groups):
    (y, p), groups = logits(120, classes=2), np.arange(120) % 2
    scores = p[:, 1].astype(np.float16)
    accumulator = gm.Accumulator(["roc_auc"], exact=False, num_groups=num_groups)
    fed(accumulator, *map(backend.array, (y, scores, groups)), 50)
    assert_same_scores(
        accumulator.compute_groups(), gm.evaluate_groups("roc_auc", y, scores, groups)
    )
    assert_agrees(accumulator.compute()["roc_auc"], sk.roc_auc_score(y, scores))


@pytest.mark.parametrize(
    ("groups", "options", "cause"),
    [
        ([0, np.nan], {}, "groups contains NaN"),
        ([0, 2], {"num_groups": 2}, "groups contains a value that is not one of 0..num_groups-1"),
        ([0, -1], {"num_groups": 2}, "groups contains a value"),
    ],
)
def test_a_sample_that_counts_needs_a_group(backend, groups, options, cause):
    data = backend.array([0, 1]), backend.array([0, 0])

    def score(**more):
        accumulator = gm.Accumulator(["accuracy", "n_invalid"], num_classes=2, **options, **more)
        accumulator.update(*data, groups=backend.array(groups))
        return accumulator

    with pytest.raises(ValueError, match=cause):
        score().compute()
    assert score(invalid="skip").compute() == {"accuracy": 1, "n_invalid": 1}
    assert score(invalid="skip").compute_groups()[0] == {"accuracy": 1, "n_invalid": 0}


def test_groups_come_with_every_batch_or_with_none():
    grouped, plain = gm.Accumulator("accuracy"), gm.Accumulator("accuracy")
    with pytest.raises(ValueError, match="groups has shape"):
        plain.update([0, 1], [0, 1], groups=["a"] * 3)
    plain.update([0], [0])
    grouped.update([0], [1], groups=["a"])
    for refused in (
        lambda: plain.update([0], [1], groups=["a"]),
        lambda: grouped.update([0], [0]),
        lambda: grouped.merge(plain),
    ):
        with pytest.raises(ValueError, match="with every batch, or with none"):
            refused()
    with pytest.raises(ValueError, match="Pass groups= to update"):
        plain.compute_groups()
    with pytest.raises(ValueError, match="pass groups="):
        gm.Accumulator("accuracy", num_groups=2).update([0], [0])
    assert (plain.compute(), grouped.compute_groups()) == ({"accuracy": 1}, {"a": {"accuracy": 0}})


def test_the_state_has_one_copy_of_the_rows_and_only_the_groups_that_occur():
    (y, p), groups = logits(5000), np.arange(5000) % 50 * 10**15
    plain = gm.Accumulator(METRICS[:3], predictions="logits")
    grouped = fed(pickle.loads(pickle.dumps(plain)), y, p, groups, 500)
    plain.update(y, p)
    assert len(pickle.dumps(grouped)) < 2 * len(pickle.dumps(plain))


def test_tokens_by_domain_with_a_running_loss_and_classes():
    (y, p), domains = logits(48), ["web", "code", "web", "code"]
    y, p = np.where(np.arange(48) % 5, y, -100).reshape(4, 12), p.reshape(4, 12, 3)
    metrics = [
        "perplexity",
        gm.mean("loss"),
        gm.per_class("recall", {2: "c"}),
        gm.per_image("accuracy"),
    ]
    options, losses = {"predictions": "logits", "ignore_index": -100}, np.arange(4.0)
    accumulator = gm.Accumulator(metrics, **options)
    for rows in slice(1), slice(1, 4):
        accumulator.update(y[rows], p[rows], groups=domains[rows], values={"loss": losses[rows]})
    expected = {
        name: gm.evaluate(metrics, y[rows], p[rows], values={"loss": losses[rows]}, **options)
        for name, rows in [("code", slice(1, 4, 2)), ("web", slice(0, 4, 2))]
    }
    assert_same_scores(accumulator.compute_groups(), expected)
    assert expected["code"]["loss"] == 2


@pytest.mark.parametrize("form", ["array", "frame", "columns", "in memory"])
def test_dask_collections_give_the_same_groups(form):
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd

    (y, p), site = logits(90), np.sort(np.arange(90) % 4)[::-1]
    frame = pd.DataFrame({"site": site, "age": np.where(y % 2, "old", "young")})
    lazy = dd.from_pandas(frame, npartitions=3)
    groups, expected = {
        "array": (da.from_array(site, 20), site),
        "frame": (lazy, frame),
        "columns": ({"site": lazy.site, "age": lazy.age}, frame),
        "in memory": (list(frame.age), frame.age),
    }[form]
    metrics, data = (
        ["f1_macro", "log_loss", gm.mean("x")],
        (da.from_array(y, 25), da.from_array(p, 40)),
    )
    found = gm.evaluate_groups(metrics, *data, groups, values={"x": data[0]}, predictions="logits")
    expected = gm.evaluate_groups(metrics, y, p, expected, values={"x": y}, predictions="logits")
    assert_same_scores(found, expected)
    with pytest.raises(TypeError, match="Pass exact=False"):
        gm.evaluate_groups("roc_auc_ovr", *data, groups, predictions="logits")
