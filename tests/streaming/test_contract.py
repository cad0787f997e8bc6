"""What every metric that streams must do."""

import copy
import pickle
import zlib

import numpy as np
import pytest

from tests.agreement import assert_agrees
from tests.backends import column
from tests.streaming.helpers import (
    Data,
    accumulator_for,
    one_case_per_metric,
    random_batches,
    streaming_cases,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def on(backends, cases):
    rows = [column(name, case, id=case.id) for name in backends for case in cases]
    return pytest.mark.parametrize(("backend", "case"), rows, indirect=["backend"])


def assert_value(accumulator, expected, case):
    assert_agrees(accumulator.compute()["value"], expected, rtol=case.rtol, atol=case.atol)


def resumed(accumulator, case):
    fresh = accumulator_for(case)
    fresh.load_state_dict(pickle.loads(pickle.dumps(accumulator.state_dict())))
    return fresh


@on(("numpy", "torch-native", "cupy"), streaming_cases())
def test_any_batches_order_merge_tree_and_resume_equal_the_function(backend, case):
    rng, data = np.random.default_rng(zlib.crc32(case.id.encode())), Data(case, backend)
    order = rng.permutation(data.n)
    # Each worker takes a run of batches, and neighbours merge, so per-row results keep their order.
    workers = [accumulator_for(case)]
    for rows in random_batches(rng, order, 4):
        data.feed(workers[-1], rows)
        step = rng.choice(["go on", "resume", "new worker"])
        if step == "resume":
            workers[-1] = resumed(workers[-1], case)
        elif step == "new worker":
            workers.append(accumulator_for(case))
    while len(workers) > 1:
        left = rng.integers(len(workers) - 1)
        workers[left].merge(workers.pop(left + 1))
    assert_value(workers[0], data.at_once(order), case)


@on(("numpy", "numba", "cupy"), one_case_per_metric())
def test_contract(backend, case):
    data = Data(case, backend)
    expected, half = data.at_once(), data.n // 2
    first, second = accumulator_for(case), accumulator_for(case)

    arguments, keywords = data.batch(np.arange(half))
    first.update(*arguments, **keywords)
    for given, original in zip(arguments, data.arguments, strict=True):
        assert given.tolist() == original[:half].tolist(), "update changed its input"
    for given in (*arguments, *keywords.values()):
        given[...] = given[:1].copy()  # the caller reuses its buffers

    data.feed(second, slice(half, None))
    untouched = second.state_dict()
    assert first.merge(accumulator_for(case)).merge(second) is first
    assert_value(first, expected, case)
    assert_value(first, expected, case)
    assert_value(copy.deepcopy(first), expected, case)

    adopter = accumulator_for(case).merge(second)
    data.feed(adopter, slice(half))
    data.feed(first, slice(half))
    assert second.state_dict() == untouched

    first.reset()
    assert_value(data.feed(first, slice(None)), expected, case)
