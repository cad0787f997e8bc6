"""How often a call waits for the GPU, and what other labels than 0 and 1 add to its work."""

import itertools
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics._statistics import classes as class_rules
from tests.emulation import device

pytestmark = pytest.mark.emulated

ROWS = 5003  # more than a strided sample has
LABEL_SETS = {
    "0 and 1": np.array([0, 1]),
    "signs": np.array([-1, 1]),
    "1 and 2": np.array([1, 2]),
    "float signs": np.array([-1, 1], np.float32),
    "booleans": np.array([False, True]),
    "ten": np.arange(10, dtype=np.int32),
    "a hundred": np.arange(100),
    "a thousand": np.arange(1000),
}
macro_f1 = partial(gm.f1_score, average="macro")


def labels(name, seed=0):
    return np.random.default_rng(seed).choice(LABEL_SETS[name], ROWS)


def numbers(seed, columns=()):
    return np.random.default_rng(seed).uniform(0.05, 0.95, (ROWS, *columns)).astype(np.float32)


@pytest.fixture
def logged(cupy):
    """The log of a call on the device, whose value is checked against the host's."""

    def logged(function, *arrays, weighted=False):
        def call(true, pred, weights=None):
            return function(true, pred, **({"sample_weight": weights} if weighted else {}))

        arrays = (*arrays, numbers(9))
        on_device = list(map(cupy.asarray, arrays))
        with device.recording() as log:
            result = call(*on_device)
        np.testing.assert_allclose(on_host(result), on_host(call(*arrays)), rtol=1e-9)
        return log

    def on_host(result):
        if isinstance(result, dict | tuple):
            parts = result.values() if isinstance(result, dict) else result
            return np.concatenate([np.ravel(cupy.asnumpy(part)) for part in parts])
        return cupy.asnumpy(result)

    return logged


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "name"),
    [
        *itertools.product([gm.accuracy_score, macro_f1, gm.matthews_corrcoef], LABEL_SETS),
        *itertools.product([gm.confusion_matrix, gm.cohen_kappa_score], list(LABEL_SETS)[:-2]),
    ],
)
def test_a_count_metric_waits_once_and_reads_the_data_once(logged, metric, name, weighted):
    log = logged(metric, labels(name), labels(name, 1), weighted=weighted)
    assert len(log.syncs) == 1
    assert sum("count" in kernel for kernel in log.launches) == 1
    assert len(log.launches) <= 4


def test_a_table_too_large_for_its_room_waits_twice(logged):
    assert len(logged(gm.confusion_matrix, labels("a hundred"), labels("ten")).syncs) == 2
    many = np.arange(ROWS)
    assert len(logged(macro_f1, many, many // 2 * 2).syncs) == 2


@pytest.mark.parametrize("weighted", [False, True])
def test_multilabel_counts_wait_once(logged, weighted):
    true, pred = (numbers(seed, [3]) > 0.5 for seed in (0, 1))
    assert len(logged(macro_f1, true, pred, weighted=weighted).syncs) == 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "metric",
    [
        gm.mean_squared_error,
        gm.root_mean_squared_error,
        gm.mean_absolute_error,
        gm.r2_score,
        gm.pearson_corrcoef,
        gm.weighted_absolute_percentage_error,
        partial(gm.d2_tweedie_score, power=1),
    ],
)
def test_a_regression_metric_waits_once(logged, metric, weighted):
    assert len(logged(metric, numbers(0), numbers(1), weighted=weighted).syncs) == 1


@pytest.mark.parametrize("metric", [gm.root_mean_squared_error, gm.r2_score])
def test_float32_sums_of_zero_are_not_read_again(logged, metric):
    constant = np.ones(ROWS, np.float32)
    assert len(logged(metric, constant, constant).syncs) == 1


@pytest.mark.parametrize("metric", [gm.accuracy_score, gm.r2_score, gm.roc_auc_score])
def test_weights_are_all_read_only_if_the_first_are_zero(cupy, metric):
    y, weights = cupy.arange(ROWS) % 2, cupy.zeros(ROWS)
    with pytest.raises(ValueError, match="all zeros"):
        metric(y, y, sample_weight=weights)
    weights[-2:] = 1
    assert metric(y, y, sample_weight=weights) == 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", [gm.log_loss, gm.top_k_accuracy_score])
def test_a_loss_of_class_scores_waits_once(logged, metric, weighted):
    scores = np.random.default_rng(0).dirichlet(np.ones(10), ROWS)
    assert len(logged(metric, labels("ten"), scores, weighted=weighted).syncs) == 1


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("metric", "waits"),
    [
        (gm.log_loss, 1),
        (gm.brier_score_loss, 1),
        (gm.hinge_loss, 1),
        (gm.roc_auc_score, 3),
        (gm.average_precision_score, 3),
        (partial(gm.roc_curve, pos_label=1), 4),
    ],
)
def test_any_two_labels_cost_about_what_0_and_1_cost(logged, monkeypatch, metric, waits, is_large):
    if is_large:
        monkeypatch.setattr(class_rules, "ALWAYS_ENCODED_UP_TO", ROWS - 1)
    plain = logged(metric, labels("0 and 1"), numbers(0))
    assert len(plain.syncs) <= waits + is_large
    for name in ("signs", "float signs", "1 and 2"):
        log = logged(metric, labels(name), numbers(0))
        assert len(log.syncs) == len(plain.syncs)
        # Where the lesser label is the positive one, the codes are exchanged.
        is_exchanged = name == "1 and 2" and metric != gm.roc_auc_score and waits > 1
        assert len(log.launches) == len(plain.launches) + is_large + 3 * is_exchanged


def test_labels_that_no_guess_fits_take_one_pass_to_find_and_one_to_encode(logged):
    true, pred = (labels("ten", seed).astype(np.int64) * 10**12 - 10**12 for seed in (0, 1))
    log = logged(macro_f1, true, pred)
    ours = [kernel.partition("<")[0] for kernel in log.launches if "cupy" not in kernel]
    finding, encoding = ["find_labels"] * 2, ["look_up_labels"] * 2
    assert ours == ["guess_label_range", "count_packed_labels", *finding, *encoding, "count_labels"]
    assert len(log.syncs) == 4


def test_compute_waits_once_for_all_its_metrics(cupy):
    metrics = ["accuracy", "confusion_matrix", "log_loss", "top_k_accuracy"]
    accumulator = gm.Accumulator(metrics, predictions="logits")
    accumulator.update(cupy.asarray(labels("ten")), cupy.asarray(numbers(0, [10])))
    with device.recording() as log:
        accumulator.compute()
    assert (len(log.syncs), log.launches) == (1, [])
