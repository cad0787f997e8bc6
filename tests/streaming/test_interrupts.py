"""A batch counts wholly or not at all, wherever Ctrl-C comes."""

import itertools
import sys

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
LABELS, LOGITS = np.arange(24) % 3, RNG.normal(size=(24, 3)).astype(np.float32)
AS_LOGITS = {"predictions": "logits"}
STREAMS = {
    "logits": (["accuracy", "log_loss", "roc_auc_ovr"], AS_LOGITS, LABELS, LOGITS),
    "histogram": (["f1", "roc_auc"], {**AS_LOGITS, "exact": False}, LABELS % 2, LOGITS[:, 0]),
    "found labels": (["f1_macro", "adjusted_rand_score"], {}, np.arange(24) // 2, LABELS),
    "regression": (["mse", "r2", "median_absolute_error"], {}, LOGITS[:, 0], LOGITS[:, 1]),
}


def interrupted(work, skipped):
    """Raises at a call or return in the package: where Python looks for signals, and more."""
    events = itertools.count()

    def interrupt(frame, event, argument):
        # By module and not by file: Numba shows a profiler frames in which no Python runs.
        is_ours = frame.f_globals.get("__name__", "").startswith("gpumetrics")
        if is_ours and next(events) == skipped:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def stream(backend, name):
    metrics, options, *data = STREAMS[name]
    batches = [[backend.array(each[start : start + 8]) for each in data] for start in (0, 8, 16)]

    def fed(*indices):
        accumulator = gm.Accumulator(metrics, **options)
        for index in indices:
            accumulator.update(*batches[index])
        return accumulator

    return fed, batches


def assert_whole_or_nothing(fed, act, then, events):
    """`act` adds batch 1 to an accumulator that holds batch 0."""
    expected = {1: fed(0, 2).compute(), 2: fed(0, 1, 2).compute()}
    seen = set()
    for skipped in events:
        accumulator = fed(0)
        was_interrupted = interrupted(lambda: act(accumulator), skipped)  # noqa: B023
        seen.add(batches := accumulator.state_dict()["batches"])
        accumulator.update(*then)
        assert_agrees(accumulator.compute(), expected[batches])
        if not was_interrupted:
            break
    assert seen == {1, 2}


@pytest.mark.parametrize("name", ["logits", "regression"])
def test_a_steady_update(backend, name):
    fed, batches = stream(backend, name)
    events = itertools.count(
        step=1 if backend.compiled else 3 if backend.library == "numpy" else 47
    )
    assert_whole_or_nothing(fed, lambda each: each.update(*batches[1]), batches[2], events)


@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("how", ["another dtype", "merge"])
def test_a_change_that_replaces_the_state(backend, name, how):
    fed, batches = stream(backend, name)
    other, (y_true, y_pred) = fed(1), batches[1]

    def act(accumulator):
        if how == "merge":
            accumulator.merge(other)
        else:
            accumulator.update(y_true, y_pred.astype(np.float64))

    step = 97 if name == "histogram" else 13
    assert_whole_or_nothing(fed, act, batches[2], itertools.count(step=step))
