"""GPUMETRICS_JIT: when Numba is loaded and a kernel compiled, and that values stay the same."""

import gc
import sys
import weakref

import numpy as np
import pytest
from sklearn import metrics

import gpumetrics
from gpumetrics._runtime import dispatch, jit, jit_threshold
from gpumetrics._runtime.jit_threshold import Gain
from tests.agreement import assert_agrees
from tests.backends import loaded_primitives
from tests.subprocesses import python


def is_compiled(data):
    """The Numba override of `new_primitive`. It declines integers."""
    return NotImplemented if data.dtype.kind == "i" else True


def new_primitive():
    """As in a new process. Each element saves a millisecond, and a compile takes three seconds."""

    def is_compiled(data):
        return False

    gain = Gain(nanoseconds=1e6, compile_seconds=3)
    return dispatch.primitive(numba="test_jit", gain=gain)(is_compiled)


def calls(primitive, times, *, milliseconds, dtype=float):
    return [primitive(np.empty(milliseconds, dtype)) for _ in range(times)]


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(jit_threshold, "_cache_folder", lambda sources: tmp_path / "cache")
    jit_threshold.mode.cache_clear()
    with dispatch.compiled_from(None):
        yield tmp_path / "cache"
    jit_threshold.mode.cache_clear()


def test_a_long_job_loses_one_compile_and_then_small_calls_are_compiled_too(empty_cache):
    primitive = new_primitive()
    assert calls(primitive, 8, milliseconds=500) == [False] * 5 + [True] * 3
    assert primitive(np.empty(1))


def test_small_calls_count(empty_cache):
    calls(new_primitive(), 1, milliseconds=3000)
    first, *_, last = calls(new_primitive(), 1000, milliseconds=0)
    assert (first, last) == (False, True)


def test_the_threshold_is_lower_for_what_an_earlier_process_compiled(empty_cache, monkeypatch):
    assert calls(new_primitive(), 1, milliseconds=3000) == [True]
    assert calls(new_primitive(), 1, milliseconds=40) == [True]
    monkeypatch.delitem(sys.modules, jit.__name__)  # as before Numba is imported
    assert calls(new_primitive(), 5, milliseconds=40) == [False] * 3 + [True] * 2


def test_another_dtype_has_to_reach_the_threshold_again(empty_cache):
    primitive = new_primitive()
    assert calls(primitive, 1, milliseconds=3000) == [True]
    assert calls(primitive, 2, milliseconds=2000, dtype="float32") == [False, True]


def test_declined_input_is_not_noted_as_compiled(empty_cache):
    assert calls(new_primitive(), 1, milliseconds=3000, dtype=int) == [False]
    assert not empty_cache.exists()


def test_the_first_part_of_a_large_job_is_compiled(empty_cache):
    assert not new_primitive().for_work(2000)(np.empty(1))
    assert new_primitive().for_work(3000)(np.empty(1))


def test_a_cache_that_cannot_be_written_costs_only_time(empty_cache):
    empty_cache.touch()  # a file, where a folder is needed
    for _ in range(2):
        assert calls(new_primitive(), 2, milliseconds=2000) == [False, True]


@pytest.mark.parametrize(("mode", "milliseconds"), [("always", 1), ("never", 10_000)])
def test_always_and_never_hold_at_any_size(empty_cache, monkeypatch, mode, milliseconds):
    monkeypatch.setenv("GPUMETRICS_JIT", mode)
    assert calls(new_primitive(), 1, milliseconds=milliseconds) == [mode == "always"]


def test_a_bad_value_is_named(empty_cache, monkeypatch):
    monkeypatch.setenv("GPUMETRICS_JIT", "yes")
    with pytest.raises(ValueError, match=r"GPUMETRICS_JIT is 'yes'.*'auto'"):
        gpumetrics.mean_squared_error([0.0, 1.0], [0.0, 2.0])


def test_a_short_script_never_loads_numba_whatever_is_cached(tmp_path):
    script = """
import sys, gpumetrics
from benchmarks import first_calls
first_calls.six_calls(gpumetrics, *first_calls.arrays(200_000))
print("numba" in sys.modules)
"""
    assert python(script, GPUMETRICS_JIT="", NUMBA_CACHE_DIR=str(tmp_path)) == "False\n"
    assert python(script, GPUMETRICS_JIT="auto") == "False\n"


# Prints how many calls came before Numba, whether a kernel is cached, and the last call's value.
LONG_JOB = """
import pathlib, os, sys, numpy as np
from gpumetrics._kernels.resampling.draws import draw_rows
data, loaded = np.empty(1 << 17), []
draw_rows.counter.gain = draw_rows.counter.gain._replace(nanoseconds=1000, compile_seconds={})
for _ in range(6):
    times = draw_rows(data, 0, range(1))
    loaded.append("numba" in sys.modules)
files = list(pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc"))
print(loaded.count(False), bool(files), times[0].astype(int) @ np.arange(len(data)))
"""


def test_real_kernels_follow_the_rule(tmp_path):
    def run(mode, compile_seconds=0.6):
        job = LONG_JOB.format(compile_seconds)
        return python(job, GPUMETRICS_JIT=mode, NUMBA_CACHE_DIR=str(tmp_path)).split()

    *never, value = run("never")
    assert never == ["6", "False"]
    assert run("auto") == ["4", "True", value]
    assert run("auto", compile_seconds=100) == ["1", "True", value]


def emptied(files):
    for file in files:
        file.write_bytes(b"")


def with_a_zeroed_sector(files):
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content[:512] + bytes(512) + content[1024:])


def swapped(files):
    """As when two processes cache a kernel for different types at the same moment."""
    contents = [file.read_bytes() for file in files]
    for file, content in zip(files, reversed(contents), strict=True):
        file.write_bytes(content)


def halved(value):
    return value / 2


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbc", emptied),
        ("*.nbc", with_a_zeroed_sector),
        ("*.nbc", swapped),
        ("*.nbi", emptied),
        ("*.nbi", with_a_zeroed_sector),
    ],
)
def test_a_damaged_cache_costs_one_compile(tmp_path, monkeypatch, pattern, damage):
    def compiles():
        kernel = jit.kernel(halved)
        assert (kernel(3), kernel(0.5)) == (1.5, 0.25)
        return kernel.stats.cache_misses.total()

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert compiles() == 2
    damage(sorted(tmp_path.rglob(pattern)))
    assert compiles() > 0
    assert compiles() == 0


RNG = np.random.default_rng(0)
VALUES, LABELS = RNG.normal(size=(2, 600)), RNG.integers(4, size=(2, 600))
PROBABILITIES = RNG.dirichlet(np.ones(4), 600)


@pytest.mark.parametrize("backend", ["switching"], indirect=True)
@pytest.mark.parametrize(
    ("names", "true", "pred"),
    [
        (["mean_squared_error", "r2_score"], *VALUES),
        (["accuracy_score", "confusion_matrix"], *LABELS),
        (["log_loss", "top_k_accuracy_score"], LABELS[0], PROBABILITIES),
    ],
    ids=["errors", "labels", "probabilities"],
)
def test_a_stream_switches_to_numba_without_losing_or_keeping_a_batch(backend, names, true, pred):
    stream, has_switched = gpumetrics.Accumulator(names), []
    for rows in np.split(np.arange(len(true)), 6):
        batch = pred[rows]
        stream.update(true[rows], batch)
        has_switched.append(any(each.counter.compiled for each in loaded_primitives()))
        reference, batch = weakref.ref(batch), None
        gc.collect(0)
        assert reference() is None
    assert (has_switched[0], has_switched[-1]) == (False, True)
    expected = {name: getattr(metrics, name)(true, pred) for name in names}
    assert_agrees(stream.compute(), expected)
