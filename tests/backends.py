"""The columns of the test matrix: an array library, and the kernels that it is made to use."""

import contextlib
import dataclasses
import importlib
import sys
from unittest import mock

import numpy as np
import pytest

from gpumetrics._arrays import libraries
from gpumetrics._runtime import dispatch, jit_threshold
from tests.dtypes import numpy_dtype


@dataclasses.dataclass(frozen=True)
class Backend:
    name: str
    library: str
    compiled: bool = False  # the Numba kernels at every size, else never
    switching: bool = False  # the default mode, with a threshold of a few small calls
    portable: bool = False  # no override runs, not even NumPy's
    native: bool = False  # host arrays stay in their library, as on a GPU without CuPy
    lacks: tuple = ()

    @property
    def defers_faults(self):
        return self.native or self.library == "cupy"

    @contextlib.contextmanager
    def active(self):
        with contextlib.ExitStack() as stack:
            threshold = 0 if self.compiled else float("inf")
            stack.enter_context(dispatch.compiled_from(None if self.switching else threshold))
            if self.switching:
                stack.enter_context(_threshold_of_a_few_calls())
            if self.portable:
                stack.enter_context(dispatch.portable_only())
            if self.native:
                stack.enter_context(mock.patch.object(libraries, "is_on_host", _is_not_foreign))
            if self.library == "jax.numpy":
                stack.enter_context(importlib.import_module("jax").enable_x64(True))
            yield self

    def array(self, values, dtype=None):
        """The values in this library. Strings stay on the host, as they must for users."""
        host = np.asarray(values, numpy_dtype(dtype))
        if self.library == "numpy" or host.dtype.kind in "OUS":
            return host
        xp = importlib.import_module(self.library)
        if self.library == "torch" and host.dtype.name == "bfloat16":
            return xp.asarray(host.astype(np.float32)).to(xp.bfloat16)
        return xp.asarray(host.copy())

    def owns(self, array):
        return type(array) is type(self.array([0.0]))


def loaded_primitives():
    modules = [each for name, each in sys.modules.items() if name.startswith("gpumetrics._")]
    values = (value for module in modules for value in vars(module).values())
    return {value for value in values if isinstance(value, dispatch.Primitive)}


def _threshold_of_a_few_calls():
    for primitive in loaded_primitives():
        primitive.counter.seconds, primitive.counter.compiled = 0.0, set()
    return mock.patch.object(jit_threshold.JitCounter, "_threshold", return_value=1e-4)


def _is_not_foreign(array):
    return not libraries.is_foreign(array)


_HALVES = ("float16", "bfloat16")
_WIDE_UNSIGNED = ("uint16", "uint32", "uint64")  # torch stores these, but computes nothing in them
BACKENDS = {
    backend.name: backend
    for backend in (
        Backend("portable", "numpy", portable=True),
        Backend("numpy", "numpy"),
        Backend("numba", "numpy", compiled=True),
        Backend("switching", "numpy", switching=True),
        Backend("torch", "torch"),
        Backend("torch-native", "torch", native=True, lacks=_WIDE_UNSIGNED),
        Backend("strict", "array_api_strict", native=True, lacks=_HALVES),
        Backend("jax", "jax.numpy"),
        Backend("jax-native", "jax.numpy", native=True),
        Backend("cupy", "cupy"),
    )
}


def column(name, *values, id=None):
    """A pytest parameter that starts with a back end's name, marked if it needs CUDA."""
    marks = [pytest.mark.cuda] if BACKENDS[name].library == "cupy" else []
    return pytest.param(name, *values, marks=marks, id=f"{name}-{id}" if id else name)
