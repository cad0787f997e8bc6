"""Runs rows in another process, which is replaced after a crash or a lost CUDA context."""

import multiprocessing
import traceback
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import gpumetrics
from gpumetrics._runtime.dispatch import cuda_kernels_required

_runner = None  # of this process


class Worker:
    """Rows, and the function that makes their Runner, must pickle."""

    def __init__(self, make_runner):
        self._make_runner, self._pool = make_runner, None

    def run(self, row):
        """Its result and None, or None and what went wrong."""
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._pool.submit(_start, self._make_runner).result()
        try:
            return self._pool.submit(_run, row).result()
        except (BrokenExecutor, _LostContextError) as error:
            self.close()
            return None, str(error)

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None


class _LostContextError(Exception):
    """After an illegal access every later call in the process fails, whatever the row."""


def _start(make_runner):
    global _runner
    warnings.simplefilter("ignore", gpumetrics.UndefinedMetricWarning)  # a group may lack a class
    _runner = make_runner()


def _run(row):
    try:
        # A kernel that cannot be built must fail its row, not have its portable body timed.
        with gpumetrics.use_device(_runner.device.setting), cuda_kernels_required():
            return row(_runner), None
    except Exception as error:  # one row's fault should not cost the rest of a long run
        traceback.print_exc()
        problem = f"{type(error).__name__}: {error}".splitlines()[0]
    try:
        _runner.device.synchronize()
    except RuntimeError:
        raise _LostContextError(problem) from None
    return None, problem
