import functools
import pickle

import numpy as np
import pytest
import sklearn.metrics as sk

import gpumetrics as gm
from tests.streaming.test_groups import logits

NAMES = ["cat", "dog", "emu"]


def named(stem, values, names=NAMES):
    return pytest.approx(
        {f"{stem}_{name}": value for name, value in zip(names, values, strict=True)}
    )


def test_counts_and_rankings_equal_scikit_learns(backend):
    y, p = logits(80)
    chances = np.exp(p.astype(float)) / np.exp(p.astype(float)).sum(1, keepdims=True)
    expected = {
        "recall": sk.recall_score(y, p.argmax(1), average=None),
        "iou": sk.jaccard_score(y, p.argmax(1), average=None),
        "roc_auc": sk.roc_auc_score(y, chances, average=None, multi_class="ovr"),
        "average_precision": sk.average_precision_score(y, chances, average=None),
    }
    for name, values in expected.items():
        accumulator = gm.Accumulator([gm.per_class(name, NAMES)], predictions="logits")
        accumulator.update(backend.array(y), backend.array(p))
        assert pickle.loads(pickle.dumps(accumulator)).compute() == named(name, values)


def test_it_stands_beside_its_metric_and_takes_a_dicts_key():
    y, p = [0, 0, 1, 1], [0, 1, 1, 1]
    recall = gm.per_class("recall", NAMES[:2])
    assert gm.evaluate(["recall", recall], y, p) == {
        "recall": 1,
        "recall_cat": 0.5,
        "recall_dog": 1,
    }
    assert gm.evaluate({"r": recall}, y, p) == {"r_cat": 0.5, "r_dog": 1}
    with pytest.raises(ValueError, match="both be called 'r_cat'"):
        gm.Accumulator({"r": recall, "r_cat": "accuracy"})


def test_a_dict_goes_by_label_and_may_leave_classes_out():
    y, p = logits(60)
    words, classes = np.array(["z", "x", "y"])[y], ["z", "x", "y"]
    metrics = [gm.per_class(name, {"y": "last", "z": "first"}) for name in ("f1", "roc_auc")]
    by_column = [gm.per_class(name, {2: "last", 0: "first"}) for name in ("f1", "roc_auc")]
    expected = gm.evaluate(by_column, y, p, predictions="logits")
    assert gm.evaluate(metrics, words, p, predictions="logits", classes=classes) == expected
    assert list(expected) == ["f1_last", "f1_first", "roc_auc_last", "roc_auc_first"]
    chances = np.eye(3)[y] * 0.1 + 0.3
    chances[:9] = chances[9:18]
    found = gm.per_class("average_precision", {1: "one"})(y + 1, chances)
    assert found == named(
        "average_precision", [sk.average_precision_score(y == 0, chances[:, 0])], ["one"]
    )


def test_labels_and_outputs_are_columns():
    y, p = np.array([[1, 0], [1, 1], [0, 1]]), np.array([[1, 0], [0, 1], [0, 1]])
    assert gm.per_class("recall", ["a", "b"])(y, p) == {"recall_a": 0.5, "recall_b": 1}
    assert gm.per_class("mae", ["a", "b"])(y, p) == named("mae", [1 / 3, 0], "ab")


def test_dice_per_image_without_the_background():
    y, p = np.array([[0, 1, 1, 2], [0, 0, 1, 0]]), np.array([[0, 1, 0, 2], [0, 0, 1, 0]])
    found = gm.per_class(gm.per_image("dice"), {1: "liver", 2: "tumour"})(y, p)
    assert found == named("dice_per_image", [(2 / 3 + 1) / 2, 1], ["liver", "tumour"])


def test_error_bounds_and_groups_have_the_same_keys():
    y, p = logits(60)
    metrics = [gm.per_class("roc_auc", NAMES), gm.per_class("recall", NAMES)]
    accumulator = gm.Accumulator(metrics, predictions="logits", exact=False)
    accumulator.update(y, p, groups=np.zeros(60, int))
    values, exact = accumulator.compute(), gm.evaluate(metrics, y, p, predictions="logits")
    assert accumulator.compute_groups() == {0: values}
    assert all(
        abs(values[key] - exact[key]) <= bound + 1e-15
        for key, bound in accumulator.error_bounds().items()
    )


@pytest.mark.parametrize(
    ("metric", "names", "cause"),
    [
        ("accuracy", NAMES, "its 'recall'"),
        ("recall", "cat", "names"),
        ("recall", ["a", "a"], "all differ"),
        (functools.partial(gm.roc_auc_score), [*NAMES, "fox"], "names lists 4 classes"),
    ],
)
def test_what_has_no_value_per_class_is_refused(metric, names, cause):
    with pytest.raises(ValueError, match=cause):
        gm.evaluate([gm.per_class(metric, names)], *logits(20), predictions="logits")


def test_a_list_names_the_columns_whatever_their_labels():
    metric, options = gm.per_class("recall", ["B", "A"]), {"predictions": "logits"}
    results = gm.evaluate(metric, ["a", "b"], [[1, 0], [1, 0]], classes=["b", "a"], **options)
    assert results == {"recall_B": 1, "recall_A": 0}
