"""Groups × classes: a block of groups at a time gives the values of one table, in less memory."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array

import gpumetrics as gm
from gpumetrics._statistics import many_groups
from tests.agreement import assert_agrees
from tests.backends import column
from tests.memory import at_most

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OWN = gm.from_counts(lambda tp, fp, fn, tn: (tp + 0.5 * tn + 1) / (fp + fn + tn + 2), name="own")
SOME = [7, 0, 3]
OF_CLASSES = {
    **{name: name for name in ("accuracy", "f1_macro", "f1_micro", "recall_weighted")},
    **{name: name for name in ("specificity_macro", "npv_micro", "hamming_loss")},
    "own": partial(OWN, average="macro"),
    "own_micro": partial(OWN, average="micro"),
    "each": partial(gm.precision_recall_fscore_support, zero_division=1),
    "all_four": partial(gm.precision_recall_fscore_support, average="weighted", zero_division=1),
    "some": partial(gm.specificity_score, average=None, labels=SOME),
    "some_macro": partial(gm.jaccard_score, average="macro", labels=SOME, zero_division=0),
    "tables": gm.multilabel_confusion_matrix,
}
OF_ONE_LABEL = {name: name for name in ("mcc", "balanced_accuracy", "cohen_kappa_score")}
OF_PAIRS = {
    "matrix": gm.confusion_matrix,
    "some_matrix": partial(gm.confusion_matrix, labels=SOME, normalize="true"),
    "linear": partial(gm.cohen_kappa_score, weights="linear"),
    "quadratic": partial(gm.cohen_kappa_score, weights="quadratic", labels=SOME),
    "served": "f1_macro",
}
OF_CLUSTERS = [
    *("adjusted_rand_score", "adjusted_mutual_info_score", "homogeneity_completeness_v_measure"),
    *("purity_score", "cluster_accuracy", "pair_confusion_matrix", "contingency_matrix"),
]


def assert_blocks_agree(monkeypatch, call):
    expected = call()
    monkeypatch.setattr(many_groups, "_most_cells", lambda n: 0)
    monkeypatch.setattr(many_groups, "BLOCK", 60)
    assert_agrees(call(), expected)


def labels_in_groups(n=70, k=20):
    rng = np.random.default_rng(0)
    y, groups = rng.integers(k, size=n), rng.integers(9, size=n) ** 2 // 4
    y[:3] = SOME
    return y, np.where(rng.random(n) < 0.5, y, rng.integers(k, size=n)), groups


@pytest.mark.parametrize(
    "options", [{}, {"ignore_index": 5}, {"num_classes": 25, "ignore_index": 30}], ids=str
)
@pytest.mark.parametrize("metrics", [OF_CLASSES | OF_ONE_LABEL, OF_PAIRS, OF_CLUSTERS], ids=len)
@pytest.mark.parametrize(
    "backend", [*map(column, ("numpy", "torch-native", "cupy"))], indirect=True
)
def test_blocks_agree_with_one_table(backend, monkeypatch, metrics, options):
    y, p, groups = labels_in_groups()
    y[-2:] = p[3:5] = options.get("ignore_index", 0)
    weights = None if metrics is OF_CLUSTERS or not options else backend.array(y % 3 / 2)
    y, p, mask, groups = map(backend.array, (y, p, groups != 1, groups))
    data = {"sample_weight": weights, "mask": mask, **options}
    assert_blocks_agree(monkeypatch, lambda: gm.evaluate_groups(metrics, y, p, groups, **data))


def test_blocks_of_binary_data_and_of_images(monkeypatch):
    y, p, groups = labels_in_groups()
    names, binary = np.array(["no", "yes"]), [partial(gm.f1_score, pos_label="yes")]
    binary.append(gm.class_likelihood_ratios)
    images = [gm.per_image(partial(gm.f1_score, average="macro", labels=SOME)), gm.per_image("mcc")]

    def call():
        maps = y.reshape(-1, 5), p.reshape(-1, 5)
        return (
            gm.evaluate_groups(binary, names[y % 2], names[p % 2], y + 20 * groups),
            gm.evaluate(images, *maps, task="multiclass"),
        )

    assert_blocks_agree(monkeypatch, call)
    with pytest.raises(ValueError, match="needs two classes, but the data has 19"):
        gm.evaluate_groups("f1", y, y, y)
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        gm.evaluate_groups("accuracy", y, np.where(y == 7, np.nan, y), groups)


@pytest.mark.parametrize("weighted", [False, True])
def test_blocks_of_sparse_labels_agree_with_dense_data(monkeypatch, weighted):
    y, p = np.random.default_rng(0).random((2, 40, 30)) < 0.04
    groups = np.arange(40) * 7 % 13
    metrics = OF_CLASSES | {"rows": partial(gm.f1_score, average="samples", labels=SOME)}
    data = {"mask": groups != 1, "sample_weight": np.arange(40) % 3 / 2 if weighted else None}
    expected = gm.evaluate_groups(metrics, y, p, groups, **data)
    call = partial(gm.evaluate_groups, metrics, csr_array(y), csr_array(p), groups, **data)
    assert_agrees(call(), expected)
    assert_blocks_agree(monkeypatch, call)


@pytest.mark.parametrize("options", [{}, {"num_classes": 100_000}], ids=str)
def test_memory_and_work_are_of_the_order_of_the_rows(options):
    y, p, _ = labels_in_groups(8000, 100_000)
    groups, cells = np.arange(8000) % 400, []
    spy = gm.from_counts(lambda tp, fp, fn, tn: cells.append(tp.size) or tp, name="spy")
    metrics = ["accuracy", "adjusted_mutual_info_score", partial(spy, average="macro")]
    gm.evaluate_groups(metrics, [0], [0], [0])  # imports
    with at_most(megabytes=30):  # one table would take 1,000
        scores = gm.evaluate_groups(metrics, y, p, groups, **options)
    assert sum(cells) < 100 * len(y)
    for group in (0, 399):
        own = y[groups == group], p[groups == group]
        assert_agrees(scores[group], gm.evaluate(metrics, *own))


def test_sequences_and_resamples_times_classes():
    y, p, _ = labels_in_groups(4000, 100_000)
    options = {"num_classes": 100_000, "task": "multiclass"}
    with at_most(megabytes=30):
        means = gm.evaluate(gm.per_image("accuracy"), y.reshape(-1, 4), p.reshape(-1, 4), **options)
    assert_agrees(means, {"accuracy_per_image": np.mean(y == p)})
    call = partial(gm.confidence_interval, "accuracy", y[:200], p[:200], n_resamples=40)
    call = partial(call, sample_weight=np.ones(200), random_state=0)
    expected = call()
    with at_most(megabytes=100):  # each worker thread has a table
        assert call(**options) == expected


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "bootstrap"}, {"sample_weight": [1, 2] * 3}, {"subjects": [0, 0, 1, 2, 3, 4]}],
    ids=str,
)
def test_declared_classes_cost_a_resample_nothing(backend, options):
    y, p, cells = backend.array([0, 1, 2, 2, 1, 0]), backend.array([0, 1, 2, 1, 1, 2]), []
    spy = gm.from_counts(lambda tp, fp, fn, tn: cells.append(tp.size) or tp, name="spy")
    options = {"random_state": 0, "n_resamples": 200, **options}
    gm.confidence_interval(partial(spy, average="macro"), y, p, num_classes=10**5, **options)
    assert sum(cells) < 3 * 10**5
    for call, data in ((gm.confidence_interval, (y, p)), (gm.compare, (y, p, y))):
        expected = call("f1_macro", *data, **options)
        assert call("f1_macro", *data, num_classes=10**5, **options) == expected
    with pytest.raises(ValueError, match="one of the labels"):
        gm.confidence_interval("f1_macro", y + 99, p, num_classes=100, **options)
