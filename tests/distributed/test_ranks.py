"""all_reduce and shard on three gloo ranks, which are started once and run every job."""

import datetime
import itertools
import math

import numpy as np
import pytest

from gpumetrics import Accumulator
from gpumetrics.distributed import all_reduce, shard
from gpumetrics.distributed._reduce import _tree
from tests.own_metrics import OWN
from tests.streaming.helpers import one_case_per_metric

pytest.importorskip("torch")
from tests.distributed import jobs
from tests.distributed.jobs import PerRank, Reduce
from tests.distributed.launching import run_on_ranks
from tests.distributed.reducing import (
    a_case_per_statistic,
    assert_case_value,
    assert_everywhere,
    assert_raised_everywhere,
    job_for,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# As on a GPU, "torch-native" keeps states in tensors and defers faults.
TABLE = [("numpy", case) for case in one_case_per_metric()]
TABLE += [("torch-native", case) for case in a_case_per_statistic()]
LOGITS = {"predictions": "logits"}
FIRST, SECOND, NO_ROWS = ([0, 1], [-2.0, 3.0]), ([0, 1], [0.5, 0.25]), ([], [])
WITH_NAN = [[FIRST], [SECOND], [([1], [math.nan])]]
BOTH, OF_BOTH = ["accuracy", "roc_auc"], {"accuracy": 0.75, "roc_auc": 0.75}
HUGE = 2**70

VALUES = {
    "first rank never updates": (Reduce(BOTH, [[], [FIRST], [SECOND]], LOGITS), OF_BOTH),
    "a rank gets zero rows": (Reduce(BOTH, [[FIRST], [NO_ROWS], [SECOND]], LOGITS), OF_BOTH),
    "one rank has weights": (
        Reduce(["average_precision"], [[([0], [0.8], [3.0])], [], [([1], [0.3])]]),
        {"average_precision": 0.25},
    ),
    "ranks see different strings": (
        Reduce(["f1_macro"], [[(["ant"], ["ant"])], [(["bee"], ["bee"])], [(["wasp"], ["bee"])]]),
        {"f1_macro": 5 / 9},
    ),
    "labels beyond 64 bits": (
        Reduce(["accuracy"], [[([HUGE], [HUGE])], [([HUGE], [HUGE + 1])], []]),
        {"accuracy": 0.5},
    ),
    "each rank sees one class": (
        Reduce(
            ["roc_auc"],
            [[(["yes"], [0.9])], [(["no"], [0.5])], [(["yes"], [0.1])]],
            {"pos_label": "yes"},
        ),
        {"roc_auc": 0.5},
    ),
    "histograms": (Reduce(BOTH, [[FIRST], [], [SECOND]], {**LOGITS, "exact": False}), OF_BOTH),
    "flagged samples are skipped": (
        Reduce(BOTH, WITH_NAN, LOGITS, "torch-native", skip_invalid=True),
        OF_BOTH,
    ),
}
for kind, (metric, twin, (y, p)) in OWN.items():
    shards = [[(y[:9], p[:9])], [], [(y[9:], p[9:])]]
    for backend in ("numpy", "torch-native"):
        job = Reduce({"own": metric}, shards, backend=backend)
        VALUES[f"own metric of {kind}, {backend}"] = job, {"own": twin(y, p)}
for backend, (a, b) in {"numpy": "ab", "torch-native": (7, -1)}.items():
    shards = [[([0, 1], [3, 5], [a, b])], [], [([1], [2], [a])]]
    job = Reduce(["mrr"], shards, backend=backend, third="query")
    VALUES[f"a query spans ranks, {backend}"] = job, {"mrr": 0.75}
LOW, HIGH = np.int64([-2, -1]), np.uint64([2**64 - 2, 2**64 - 1])
VALUES["query ids differ in dtype"] = (
    Reduce(["mrr"], [[([0, 0], [1, 2], LOW)], [], [([1, 0], [1, 2], HIGH)]], third="query"),
    {"mrr": 0.25},
)
VALUES["scores differ in dtype"] = (
    Reduce(["roc_auc"], [[([1, 0], LOW)], [([1, 0], HIGH)], []]),
    {"roc_auc": 0.25},
)
VALUES["labels and kept values differ in dtype"] = (
    Reduce(["f1_macro", "spearman"], [[(LOW, LOW[::-1])], [], [(HIGH, HIGH)]]),
    {"f1_macro": 0.5, "spearman": 0.8},
)

USUAL = Reduce(BOTH, [[FIRST]] * 3, LOGITS)
DATE = datetime.date(2020, 1, 1)
ERRORS = {
    "a flagged sample": (
        Reduce(BOTH, WITH_NAN, LOGITS, "torch-native"),
        ValueError,
        "y_pred contains NaN",
    ),
    "other options": (
        PerRank([USUAL, Reduce(BOTH, [[]] * 3, {**LOGITS, "threshold": 0.9}), USUAL]),
        ValueError,
        "threshold is 0.5 here and 0.9 there",
    ),
    "other metrics": (
        PerRank([USUAL, USUAL, Reduce(["accuracy"], USUAL.batches, LOGITS)]),
        ValueError,
        "rank 2 (there) have different configurations",
    ),
    "another shape": (
        Reduce(BOTH, [[FIRST], [([0], [[1.0, 2.0, 3.0]])], []], LOGITS),
        ValueError,
        "scores for 3 classes",
    ),
    "too many classes in all": (
        Reduce(["log_loss"], [[([label], [0.5])] for label in range(3)]),
        ValueError,
        "3 classes",
    ),
    "labels that need pickle": (
        Reduce(["accuracy"], [[], [([DATE], [DATE])], []]),
        TypeError,
        "cannot be sent between ranks",
    ),
    "no accumulator": (
        PerRank([jobs.reduce_no_accumulator, USUAL, USUAL]),
        TypeError,
        "acc must be an Accumulator",
    ),
    "no data anywhere": (Reduce(BOTH, [[]] * 3), ValueError, "no samples"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    # The errors go first: what follows shows that they left no message unread.
    named = {name: job for name, (job, *_) in (ERRORS | VALUES).items()}
    named |= {(backend, case.id): job_for(case, 3, backend=backend) for backend, case in TABLE}
    others = (
        jobs.shards,
        jobs.three_rows_on_the_last_two_ranks,
        jobs.traffic,
        jobs.windows_of_groups,
    )
    named |= {job: job for job in others}
    return run_on_ranks(named, tmp_path_factory.mktemp("ranks"), size=3)


@pytest.mark.parametrize(("kernels", "case"), TABLE, ids=lambda value: getattr(value, "id", value))
def test_every_metric_has_the_value_of_all_the_data(outcomes, kernels, case):
    assert_case_value(outcomes[kernels, case.id], case)


@pytest.mark.parametrize("name", VALUES)
def test_ranks_that_differ_get_one_value(outcomes, name):
    assert_everywhere(outcomes[name], VALUES[name][1])


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_on_one_rank_is_raised_on_all(outcomes, name):
    assert_raised_everywhere(outcomes[name], *ERRORS[name][1:])


def test_windows_groups_and_means_are_reduced(outcomes):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    losses = {("all", days[0]): 2.5} | {("own", day): day.day + 0.5 for day in days}
    expected = {"accuracy": 0.75, "roc_auc": 1, "loss": 2.5}, losses
    assert list(outcomes[jobs.windows_of_groups]) == [expected] * 3


def test_shards_hold_each_index_once(outcomes):
    for n, shards in zip((0, 2, 3, 11), zip(*outcomes[jobs.shards], strict=True), strict=True):
        assert list(itertools.chain(*shards)) == list(range(n))
        assert np.ptp(list(map(len, shards))) <= 1


def test_no_row_counts_twice_in_a_subgroup(outcomes):
    outsider, *members = outcomes[jobs.three_rows_on_the_last_two_ranks]
    assert members == [{"accuracy": 2 / 3}] * 2
    assert_raised_everywhere([outsider], ValueError, "not in group")


def test_calls_do_not_grow_with_metrics_nor_bytes_with_ranks(outcomes):
    for one_metric, many_metrics in outcomes[jobs.traffic]:
        assert len(one_metric) == len(many_metrics)
        assert len(set(one_metric)) == 2  # the lengths; and one rank's state, or that of three


@pytest.mark.parametrize("size", [1, 2, 5, 8, 13, 1000])
def test_the_tree_is_shallow_and_keeps_the_order_of_ranks(size):
    def below(rank):
        children, _ = _tree(rank, size)
        assert len(children) <= math.ceil(math.log2(size))
        assert all(_tree(child, size)[1] == rank for child in children)
        return [rank, *itertools.chain(*map(below, children))]

    assert below(0) == list(range(size))


def test_without_a_process_group_the_result_is_a_copy():
    local = Accumulator(BOTH, **LOGITS)
    local.update(*FIRST)
    whole = all_reduce(local)
    whole.update(*SECOND)
    assert whole.compute() == OF_BOTH
    assert local.compute() == {"accuracy": 1.0, "roc_auc": 1.0}
    assert shard(5) == range(5)


@pytest.mark.parametrize("n", [-1, 2.5, [0, 1]])
def test_shard_takes_a_count(n):
    with pytest.raises(ValueError, match="n must be an integer"):
        shard(n)
