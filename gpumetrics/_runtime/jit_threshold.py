"""When a primitive switches from NumPy to its Numba kernels, under GPUMETRICS_JIT=auto.

Each call that runs in NumPy adds the time that the kernels would have saved to the primitive's
counter. It switches when the counter reaches the time to compile them, so a short script never
waits and a long job loses about one compile. The threshold is far lower if an earlier process has
compiled them. Times are estimated from sizes, so no choice depends on a clock.
"""

import contextlib
import functools
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._errors import InvalidArgumentError

VARIABLE = "GPUMETRICS_JIT"

_SAVED_PER_CALL = 3e-5  # seconds: one kernel replaces many small NumPy calls
# The thresholds of cached kernels, in seconds. Importing Numba takes about three times the first,
# but a job that has come this far usually goes on, and other primitives then load at once.
_TO_IMPORT_NUMBA = 0.15
_TO_LOAD_FROM_CACHE = 0.01


@functools.cache
def mode() -> str:
    """Read once, on first use: a look at the environment would double the cost of dispatch."""
    name = os.environ.get(VARIABLE) or "auto"
    if name not in ("auto", "always", "never"):
        raise InvalidArgumentError(f"{VARIABLE} is {name!r}. Use 'auto', 'always' or 'never'.")
    return name


class Gain(NamedTuple):
    """Rough figures for one primitive on two cores. A factor of two either way does little harm."""

    nanoseconds: float  # that its kernels save on an element
    compile_seconds: float
    elements: Callable[..., int] | None = None  # from its arguments, if not the size of the first


class JitCounter:
    """One per primitive. Threads may lose each other's additions, which only delays the switch.

    Numba compiles once per dtype, so data of another dtype has to reach the threshold again.
    """

    def __init__(self, gain: Gain, name: str, source: Path) -> None:
        self.gain, self._name, self._source = gain, name, source
        self.seconds = 0.0
        self.compiled: set[np.dtype[Any]] = set()  # in this process
        self._is_cached: dict[np.dtype[Any], bool] = {}

    def count(self, dtype: np.dtype[Any], elements: int, job: int = 0) -> bool:
        """Count a call, perhaps one part of a `job` of more elements. True at the threshold."""
        per_element = self.gain.nanoseconds * 1e-9
        self.seconds += _SAVED_PER_CALL + elements * per_element
        return self.seconds + max(0, job - elements) * per_element >= self._threshold(dtype)

    def mark_compiled(self, dtype: np.dtype[Any]) -> None:
        self.compiled.add(dtype)
        self.seconds = 0.0
        with contextlib.suppress(OSError):  # then Numba could not cache the kernels either
            marker = self._marker(dtype)
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()

    def _threshold(self, dtype: np.dtype[Any]) -> float:
        if dtype not in self._is_cached:
            self._is_cached[dtype] = False
            with contextlib.suppress(OSError):
                self._is_cached[dtype] = self._marker(dtype).exists()
        if not self._is_cached[dtype]:
            return self.gain.compile_seconds
        return _TO_LOAD_FROM_CACHE if "gpumetrics._runtime.jit" in sys.modules else _TO_IMPORT_NUMBA

    def _marker(self, dtype: np.dtype[Any]) -> Path:
        """An empty file beside Numba's cache, which itself cannot be read without Numba."""
        build = self._source, int(self._source.stat().st_mtime), sys.version
        name = f"{self._name}.{dtype.name}.{zlib.crc32(ascii(build).encode()):08x}.compiled"
        return _cache_folder(self._source.parent) / name


def _cache_folder(sources: Path) -> Path:
    """In Numba's order of preference."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, "gpumetrics")
    if (beside := sources / "__pycache__").is_dir() and os.access(beside, os.W_OK):
        return beside
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(user_cache, "numba", "gpumetrics")
