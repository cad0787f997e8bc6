"""How the CPU kernels are compiled, and how their arguments are kept to a few types."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

from gpumetrics._arrays.libraries import HostArray

F = TypeVar("F", bound=Callable[..., Any])


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba runs whatever a data file holds, so each gets a checksum and says what it is for.

    The index is written first: after a failed write or a race it names another kernel's file.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((self._label(key), data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        match super().load(key):
            case (checksum, bytes(payload)) if checksum == zlib.crc32(payload):
                label, data = pickle.loads(payload)
                if label == self._label(key):
                    return data
        return None

    def _label(self, key: Any) -> tuple[Any, ...]:
        return self._version, self._source_stamp, key


class _TolerantCache(FunctionCache):  # type: ignore[misc]
    """A damaged file, or a full disk, costs a compile and not the result."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


# Unless it is set, a function inherits `fastmath` from its first caller.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}


def kernel(function: F, **options: Any) -> F:
    """Compile on first use, without the GIL, and cache on disk."""
    compiled = numba.njit(nogil=True, **(_OPTIONS | options))(function)
    # Numba raises when neither the package's folder nor the user's cache is writable.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _TolerantCache(function)
    return cast(F, compiled)


def lean_kernel(function: F) -> F:
    """A `kernel` that makes and returns no array. It counts no references, so compiles sooner."""
    return kernel(function, _nrt=False)


def subroutine(function: F, **options: Any) -> F:
    """As `lean_kernel`, but only kernels may call it. It is cached as a part of them."""
    options = {"_nrt": False, **_OPTIONS, **options}
    return cast(F, register_jitable(**options)(function))


def summing_kernel(function: F) -> F:
    """A `kernel` whose sums may be reordered into SIMD lanes. NaN and infinity still spread."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def readable(array: HostArray) -> HostArray:
    """A dense array in a dtype that Numba has; call it on chunks, since it may copy."""
    scalar = array.dtype.type
    if scalar is np.float16:
        return array.astype(np.float32, order="C")
    # A cast and not a view, since True is any byte but 0.
    return array.astype(np.uint8, order="C") if scalar is np.bool_ else np.ascontiguousarray(array)


def read_only(array: HostArray) -> HostArray:
    """Numba would compile once more for each mix of writable and read-only arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def flat(array: HostArray | None, dtype: type) -> HostArray:
    """A dense vector, which is empty for an argument that was not given."""
    return read_only(np.ascontiguousarray(() if array is None else array, dtype).reshape(-1))
