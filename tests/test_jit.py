"""GPUMETRICS_JIT: Numba is loaded, and a kernel compiled, only for work that repays it."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import gpumetrics
from gpumetrics._runtime import jit_threshold
from gpumetrics._runtime.jit_threshold import Account, Gain, NotCachedError, if_repaid, may_compile
from tests.subprocesses import python

SECOND = 10**9  # elements, where a kernel saves a nanosecond on each


class Kernel:
    """Saves a nanosecond on an element, and takes three seconds to compile."""

    def __init__(self, *, is_cached):
        self.is_cached, self.calls = is_cached, 0
        self.account = Account(Gain(nanoseconds=1, compile_seconds=3), Path())
        self.account.may_be_cached = is_cached

    def __call__(self):
        self.calls += 1
        if not (self.is_cached or may_compile.get()):
            raise NotCachedError
        self.is_cached = True

    def serves(self, seconds, *, of_job=0):
        elements = int(seconds * SECOND)
        return if_repaid(self, [self.account], elements, of_job * SECOND) is not NotImplemented


@pytest.fixture
def new_process(monkeypatch):
    monkeypatch.setenv(jit_threshold.VARIABLE, "auto")
    monkeypatch.setattr(jit_threshold._Loading, "forgone", 0.0)
    monkeypatch.setattr(jit_threshold._Loading, "is_paid", False)


def test_a_long_job_loses_one_compile_and_then_stays_compiled(new_process):
    kernel = Kernel(is_cached=False)
    assert [kernel.serves(0.5) for _ in range(8)] == [False] * 5 + [True] * 3
    assert kernel.serves(1e-3)


def test_a_cached_kernel_must_repay_only_the_loading(new_process):
    kernel = Kernel(is_cached=True)
    assert [kernel.serves(0.15) for _ in range(4)] == [False, False, True, True]


def test_one_call_or_a_known_job_can_repay_at_once(new_process):
    assert Kernel(is_cached=False).serves(3)
    assert Kernel(is_cached=False).serves(1e-3, of_job=3)


def test_one_kernel_s_work_does_not_pay_for_another_s_compile(new_process):
    assert Kernel(is_cached=False).serves(100)
    assert not Kernel(is_cached=False).serves(1)
    assert Kernel(is_cached=True).serves(1e-3)


def test_the_cache_is_seldom_asked_for_a_kernel_that_it_lacks(new_process):
    Kernel(is_cached=True).serves(1)
    kernel = Kernel(is_cached=False)
    assert not any(kernel.serves(1e-4) for _ in range(1000))
    assert kernel.calls < 10


def test_a_bad_value_is_named(monkeypatch):
    monkeypatch.setenv(jit_threshold.VARIABLE, "yes")
    with pytest.raises(ValueError, match=r"GPUMETRICS_JIT is 'yes'.*'auto'"):
        gpumetrics.mean_squared_error(np.zeros(1 << 17), np.zeros(1 << 17))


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
draw_rows.account.gain = draw_rows.account.gain._replace(nanoseconds=1000, compile_seconds={})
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
    assert run("auto", compile_seconds=100) == ["3", "True", value]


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
    from gpumetrics._runtime import jit

    def compiles():
        kernel = jit.kernel(halved)
        assert (kernel(3), kernel(0.5)) == (1.5, 0.25)
        return kernel.stats.cache_misses.total()

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert compiles() == 2
    damage(sorted(tmp_path.rglob(pattern)))
    assert compiles() > 0
    assert compiles() == 0


def test_a_kernel_that_is_not_cached_is_stopped_on_every_thread():
    import numba

    from gpumetrics._runtime import (
        threads,
    )

    doubled = numba.njit(lambda value: 2 * value)

    def is_stopped(value):
        with pytest.raises(NotCachedError):
            doubled(value)
        return True

    assert all(
        jit_threshold._without_compiling(lambda: threads.parallel_map(is_stopped, range(50)))
    )
    assert doubled(2) == 4


def test_a_stream_switches_to_its_kernels_without_losing_or_keeping_a_batch(
    new_process, monkeypatch
):
    from gpumetrics._runtime import dispatch

    used = []

    def from_the_third(compiled, *_):
        used.append(len(used) >= 2)
        return compiled() if used[-1] else NotImplemented

    monkeypatch.setattr(dispatch, "if_repaid", from_the_third)
    rng = np.random.default_rng(0)
    true, pred = rng.normal(size=(2, 6, dispatch.COMPILED_FROM))
    stream = gpumetrics.Accumulator(["mean_squared_error", "r2_score"])
    for batch in range(6):
        own = pred[batch].copy()
        stream.update(true[batch], own)
        reference, own = weakref.ref(own), None
        gc.collect(0)
        assert reference() is None
    assert used[:3] == [False, False, True]
    expected = {
        name: getattr(metrics, name)(true.ravel(), pred.ravel()) for name in stream.compute()
    }
    assert stream.compute() == pytest.approx(expected, rel=1e-12)


def test_a_stopped_sort_leaves_its_keys_to_numpy(monkeypatch):
    """Another process may fill the cache between one worker's look at it and the next's."""
    from gpumetrics._kernels.ranking import radix_sort_numba
    from gpumetrics._runtime import threads

    looks = itertools.count()

    def missing_at_first(keys, pending, waiting, spare, *_):
        if not next(looks):
            raise NotCachedError
        spare[:] = 0

    def all_begun(function, items):
        with ThreadPoolExecutor(1) as pool:
            return [each.result() for each in [pool.submit(function, item) for item in items]]

    keys = np.arange(1 << 18)
    dealt = keys.copy(), np.array([0, len(keys) // 2, len(keys)])
    monkeypatch.setattr(threads, "worker_count", lambda: 2)
    monkeypatch.setattr(radix_sort_numba, "parallel_map", all_begun)
    monkeypatch.setattr(radix_sort_numba, "_dealt_into_buckets", lambda _: dealt)
    monkeypatch.setattr(radix_sort_numba, "_sort_runs", missing_at_first)
    with pytest.raises(NotCachedError):
        radix_sort_numba.sorted_keys(keys)
    np.testing.assert_array_equal(keys, np.arange(len(keys)))
