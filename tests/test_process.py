"""Living in someone else's process: threads, forks, thread settings and memory limits."""

import ast
import asyncio
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import gpumetrics as gm
from gpumetrics._arrays.setting import requested_device
from gpumetrics._runtime import threads
from tests.agreement import assert_agrees
from tests.subprocesses import python

RNG = np.random.default_rng(0)
Y, SCORES = RNG.integers(2, size=700_000), RNG.random(700_000, np.float32)
X = RNG.normal(size=(2500, 16))


def large_calls():
    """Large enough to use the worker threads."""
    return (
        gm.f1_score(Y, Y[::-1]),
        gm.roc_auc_score(Y, SCORES),
        gm.r2_score(Y, SCORES),
        gm.silhouette_score(X, Y[: len(X)]),
    )


def test_blas_gets_its_threads_back_when_the_first_caller_ends_first():
    before, later = threadpoolctl.threadpool_info(), threads.single_threaded_blas()
    with ThreadPoolExecutor(1) as pool:
        with threads.single_threaded_blas():
            pool.submit(later.__enter__).result()
        pool.submit(later.__exit__, None, None, None).result()
    assert threadpoolctl.threadpool_info() == before


def test_concurrent_calls_agree_and_leave_thread_settings_alone():
    expected = large_calls()
    with threadpoolctl.threadpool_limits(3):
        before, environment = threadpoolctl.threadpool_info(), dict(os.environ)
        with ThreadPoolExecutor(4) as pool:
            for result in pool.map(lambda _: large_calls(), range(6)):
                assert_agrees(result, expected)
        assert (threadpoolctl.threadpool_info(), dict(os.environ)) == (before, environment)


def test_a_forked_child_can_compute():
    code = """
import multiprocessing
from tests.test_process import large_calls
expected = large_calls()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(large_calls).get(120), expected, sep="\\n")
"""
    child, parent = map(ast.literal_eval, python(code, GPUMETRICS_JIT="always").splitlines())
    assert_agrees(child, parent)


# A thread stops in the midst of a call, at `pause()`, with whatever locks it holds.
FORK_BESIDE_A_THREAD = """
import multiprocessing, sys, threading, numpy as np, gpumetrics as gm
paused = threading.Event()
def pause():
    if not paused.is_set():
        paused.set()
        threading.Event().wait()
def call():
    y = np.arange(200_000.0)
    return gm.mean_absolute_error(y, y + 1)
{}
threading.Thread(target=call, daemon=True).start()
assert paused.wait(120)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(call).get(60), flush=True)
"""
IN_A_COMPILE = """
from numba.core import event
class Listener(event.Listener):
    on_start = on_end = lambda *_: pause()
event.register("numba:compile", Listener())
"""
IN_AN_IMPORT = """
def on_import(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_filename", "").endswith({!r}):
        pause()
sys.addaudithook(on_import)
"""


@pytest.mark.parametrize(
    "where",
    [IN_A_COMPILE, IN_AN_IMPORT.format("numba/__init__.py"), IN_AN_IMPORT.format("_numba.py")],
    ids=["compiling", "importing Numba", "importing a kernel"],
)
def test_a_child_can_compute_though_another_thread_was_getting_a_kernel(tmp_path, where):
    code = FORK_BESIDE_A_THREAD.format(where)
    assert python(code, GPUMETRICS_JIT="always", NUMBA_CACHE_DIR=str(tmp_path)) == "1.0\n"


def test_a_worker_s_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.parallel_map(lambda divisor: 1 / divisor, [3, 2, 1, 0])


def test_omp_num_threads_caps_the_workers(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.split(10**9, at_least=1) == [slice(0, 10**9)]


def test_use_device_holds_for_one_thread_or_task(monkeypatch):
    monkeypatch.setenv("GPUMETRICS_DEVICE", "auto")

    async def task(name):
        with gm.use_device(name):
            await asyncio.sleep(0)
            return requested_device()

    async def both():
        return await asyncio.gather(task("cpu"), task("cuda:1"))

    assert asyncio.run(both()) == ["cpu", "cuda:1"]
    with gm.use_device("cpu"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(requested_device).result() == "auto"


def test_a_bad_device_is_named(monkeypatch):
    with pytest.raises(ValueError, match="name is 'gpu', which is no device"), gm.use_device("gpu"):
        pass
    monkeypatch.setenv("GPUMETRICS_DEVICE", "cuda0")
    with pytest.raises(ValueError, match="GPUMETRICS_DEVICE is 'cuda0'"):
        gm.accuracy_score([0], [0])


def test_limits_are_refused_and_work_below_them_fits_under_a_memory_cap():
    code = """
import resource, sys
sys.modules["numba"] = None  # its compiler maps more than the cap
import numpy as np, gpumetrics as gm
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
labels = np.arange(10**6)
for function in (gm.confusion_matrix, gm.cluster.contingency_matrix):
    try:
        function(labels, labels)
    except ValueError as error:
        print(error)
print(
    gm.f1_score(labels, labels, average="macro"),
    gm.adjusted_mutual_info_score(labels // 2, labels // 2),
    gm.cohen_kappa_score(labels, labels, weights="quadratic"),
    gm.matthews_corrcoef(labels, labels),
)
"""
    matrix, table, scores = python(code, OMP_NUM_THREADS="2").splitlines()
    assert "over the limit" in matrix
    assert "use multilabel_confusion_matrix" in matrix
    assert "Pass sparse=True" in table
    assert [float(score) for score in scores.split()] == pytest.approx([1] * 4, rel=1e-12)


def test_a_large_call_works_while_the_interpreter_exits():
    code = """
import atexit, sys, numpy as np, gpumetrics as gm
sys.modules["numba"] = None
y = np.arange(10**6) % 3
atexit.register(lambda: print(gm.mean_absolute_error(y, y + 1)))
"""
    assert python(code) == "1.0\n"


def test_a_large_call_works_where_numba_is_told_not_to_compile():
    code = """
import os, numpy as np, gpumetrics as gm
os.environ["NUMBA_DISABLE_JIT"] = "1"
y = np.arange(200_000) % 2
print(gm.accuracy_score(y, y), gm.roc_auc_score(y, -y))
"""
    assert python(code, GPUMETRICS_JIT="always") == "1.0 0.0\n"


@pytest.mark.parametrize("has_user_cache", [True, False])
def test_a_read_only_install_compiles_and_caches_where_it_can(tmp_path, has_user_cache):
    package, user_cache = tmp_path / "gpumetrics", tmp_path / "cache"
    shutil.copytree(gm.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where the folder should be stops even root from writing.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    if not has_user_cache:
        user_cache.touch()
    code = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
import numpy as np, gpumetrics as gm
y = np.arange(200_000.0)
print(gm.mean_absolute_error(y, y + 1), "numba" in sys.modules)
"""
    caches = {"XDG_CACHE_HOME": str(user_cache), "NUMBA_CACHE_DIR": ""}
    assert python(code, GPUMETRICS_JIT="always", **caches) == "1.0 True\n"
    assert any(user_cache.rglob("*.nbc")) == any(user_cache.rglob("*.compiled")) == has_user_cache
