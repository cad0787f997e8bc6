"""How the CPU kernels are compiled, and how their arguments are kept to a few types."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from gpumetrics._arrays.libraries import HostArray

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, *, fastmath: set[str] | bool = False) -> F:
    """Compile on first use, without the GIL, and cache on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    # Numba raises when neither the package's folder nor the user's cache is writable.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


def summing_kernel(function: F) -> F:
    """A `kernel` whose sums may be reordered into SIMD lanes. NaN and infinity still spread."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def readable(array: HostArray) -> HostArray:
    """A dense array in a dtype that Numba has; call it on chunks, since it may copy."""
    scalar = array.dtype.type
    if scalar is np.float16:
        return array.astype(np.float32, order="C")
    return np.ascontiguousarray(array.view(np.uint8) if scalar is np.bool_ else array)


def read_only(array: HostArray) -> HostArray:
    """Numba would compile once more for each mix of writable and read-only arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def flat(array: HostArray | None, dtype: type) -> HostArray:
    """A dense vector, which is empty for an argument that was not given."""
    return read_only(np.ascontiguousarray(() if array is None else array, dtype).reshape(-1))
