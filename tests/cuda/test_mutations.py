"""Faults planted in the package's own kernels fail rows of the table, or a sanitizer."""

import contextlib
from typing import NamedTuple
from unittest import mock

import pytest

from gpumetrics._kernels.counts.pairs import Coding, count_labels
from gpumetrics._state.faults import NO_BATCH, Fault, Faults
from gpumetrics._state.samples import Samples
from tests.cuda import workload
from tests.emulation import inventory, sanitizers

pytestmark = [pytest.mark.emulated, pytest.mark.filterwarnings("ignore::UserWarning")]


class Mutation(NamedTuple):
    metric: str
    kernel: str
    correct: str
    faulty: str


MUTATIONS = {
    "dropped tail": Mutation("confusion_matrix", "count_packed_labels", "; i < n) {", "; false) {"),
    "wrong stride": Mutation(
        "confusion_matrix", "count_packed_labels", "i += grid_stride()) {", "i += 1) {"
    ),
    "short shuffle tree": Mutation(
        "roc_auc_score", "place_positives", "offset = WARP / 2", "offset = WARP / 4"
    ),
    "missing barrier": Mutation("confusion_matrix", "count_packed_labels", "__syncthreads();", ""),
    "read past the tail": Mutation(
        "roc_auc_score", "split_keys", "start + i < size ? array", "true ? array"
    ),
    "plain add to the total": Mutation(
        "confusion_matrix",
        "count_packed_labels",
        "atomicAdd(reinterpret_cast<uint64*>(total), (uint64)value);",
        "*total += value;",
    ),
    "plain add in a block": Mutation(
        "confusion_matrix",
        "count_packed_labels",
        "unsigned value) { atomicAdd(total, value); }",
        "unsigned value) { *total += value; }",
    ),
}


@contextlib.contextmanager
def planted(mutation):
    (kernel,) = (kernel for kernel in inventory.kernels() if kernel.name == mutation.kernel)
    if mutation.correct not in kernel.source:
        pytest.fail(f"{kernel.file} no longer has {mutation.correct!r}; update the mutation")
    source_of = type(kernel).source.fget

    def mutated_source(self):
        source = source_of(self)
        return source.replace(mutation.correct, mutation.faulty) if self is kernel else source

    with (
        mock.patch.object(type(kernel), "source", property(mutated_source)),
        mock.patch.object(kernel, "_loaded", {}),
    ):
        yield


def run_mutated(name):
    mutation = MUTATIONS[name]
    with planted(mutation):
        for case in workload.CASES:
            if case.metric == mutation.metric:
                workload.check(case)


@pytest.mark.parametrize(
    "name", ["dropped tail", "wrong stride", "short shuffle tree", "missing barrier"]
)
def test_the_table_fails(name):
    with pytest.raises(AssertionError):
        run_mutated(name)


@pytest.mark.parametrize(
    ("sanitizer", "name", "message"),
    [
        ("address", "read past the tail", "heap-buffer-overflow"),
        ("thread", "plain add in a block", "data race"),
        ("blocks", "plain add to the total", "race between blocks"),
    ],
)
def test_a_sanitizer_fails(sanitizer, name, message):
    assert message in sanitizers.run(sanitizer, run_mutated, name).stderr


def test_a_thread_reports_a_cause_only_once():
    import cupy

    from gpumetrics._runtime.launcher import BLOCK, largest_grid

    report = "atomicMin(first_batches + fault, batch)"
    counting = Mutation("", "count_labels", report, "atomicAdd(first_batches + fault, ~0ull)")
    labels, faults = cupy.full((8 * BLOCK * largest_grid(), 1), -1, "int16"), Faults()
    samples = Samples(labels, labels[:, None])
    with planted(counting):
        count_labels(samples, faults, Coding(2, 2), pairs=True)
    assert 0 < NO_BATCH - faults.found()[Fault.TRUE_NOT_ALLOWED] <= BLOCK * largest_grid()
