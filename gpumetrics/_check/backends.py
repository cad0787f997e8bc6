"""The sets of kernels that can run here, and the portable code that they are held to."""

import contextlib
import importlib
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import gpumetrics
from gpumetrics._arrays.cuda_status import bfloat16_problem, cuda_problem, install_problem
from gpumetrics._arrays.libraries import Array, Namespace
from gpumetrics._runtime import dispatch
from gpumetrics._runtime.numba_status import numba_problem
from gpumetrics._runtime.threads import parallel_map, split, worker_count


class Host(NamedTuple):
    name: str  # the fastest of "portable", "numpy" and "numba" that may run

    @property
    def xp(self) -> Namespace:
        return np

    def describe(self) -> str:
        return f"{worker_count()} threads"

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        size = 0 if self.name == "numba" else math.inf
        kernels = dispatch.portable_only() if self == PORTABLE else dispatch.compiled_from(size)
        with gpumetrics.use_device("cpu"), kernels:
            yield

    def holds(self, dtype: str) -> bool:
        return dtype != "bfloat16"  # it would become float32 before any kernel saw it

    def bytes_to_time(self) -> int:
        """More than the caches hold."""
        return 1 << 28

    def copy(self, source: Array, target: Array) -> None:
        parts = split(len(source), at_least=1)
        parallel_map(lambda part: np.copyto(target[part], source[part]), parts)

    def wait(self) -> None:
        """Work on the host is done when its call returns."""


class Gpu(NamedTuple):
    ordinal: int

    @property
    def name(self) -> str:
        return f"cuda:{self.ordinal}"

    @property
    def xp(self) -> Namespace:
        return importlib.import_module("cupy")

    def describe(self) -> str:
        found = self.xp.cuda.runtime.getDeviceProperties(self.ordinal)
        gigabytes = found["totalGlobalMem"] / 2**30
        return f"{found['name'].decode()}, sm_{found['major']}{found['minor']}, {gigabytes:.0f} GiB"

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """A kernel that cannot be built raises, where a user would get the portable code."""
        if problem := cuda_problem(self.ordinal):
            raise RuntimeError(problem)
        with self._device(), gpumetrics.use_device(self.name), dispatch.cuda_kernels_required():
            try:
                yield
            finally:
                self.xp.get_default_memory_pool().free_all_blocks()

    def holds(self, dtype: str) -> bool:
        return dtype != "bfloat16" or bfloat16_problem() is None

    def bytes_to_time(self) -> int:
        """Enough to outweigh the launches, with room left for a sort."""
        return min(1 << 30, self._device().mem_info[0] // 16)

    def copy(self, source: Array, target: Array) -> None:
        self.xp.copyto(target, source)

    def wait(self) -> None:
        self._device().synchronize()

    def _device(self) -> Any:
        return self.xp.cuda.Device(self.ordinal)


Backend = Host | Gpu
PORTABLE, NUMPY, NUMBA = Host("portable"), Host("numpy"), Host("numba")


def gpus() -> list[Gpu]:
    """All that CuPy sees, whether or not they can be used."""
    count = 0 if install_problem() else sys.modules["cupy"].cuda.runtime.getDeviceCount()
    return [Gpu(ordinal) for ordinal in range(count)]


def with_kernels() -> list[Backend]:
    return [NUMPY, *([] if numba_problem() else [NUMBA]), *gpus()]
