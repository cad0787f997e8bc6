"""The real CuPy on two emulated GPUs.

Call `install` before CuPy is imported. It relies on private names of the pinned CuPy and cannot be
undone, so it needs a process of its own.
"""

import contextlib
import os
import re
import sys
from unittest import mock

from tests.emulation import cub, cython_hooks
from tests.emulation.arguments import check_arguments
from tests.emulation.hazards import Hazards, Lease
from tests.emulation.libraries import Cublas, Thrust
from tests.emulation.recording import Log
from tests.emulation.runtime import Runtime

_runtime = None
_errors = []


def install(sanitizer=None):
    """Emulate the devices. With `sanitizer`, its library must be preloaded: see sanitizers.py."""
    global _runtime
    if is_installed():
        return
    if "cupy" in sys.modules:
        raise RuntimeError("the emulated device must be installed before cupy is imported")
    os.environ["CUPY_ACCELERATORS"] = ""  # see cub.py

    from cupy_backends.cuda.api import driver, runtime

    _runtime = Runtime(runtime, sanitizer, _errors.append)
    for api in (runtime, driver):
        for name in api.__pyx_capi__.keys() & vars(Runtime).keys():
            cython_hooks.replace(api, name, getattr(_runtime, name), _errors.append)

    import cupy

    # With no pool, every array is poisoned, guarded and counted at its exact size.
    cupy.cuda.set_allocator(None)
    cupy.cuda.compiler._compile_with_cache_cuda = _compile
    cupy.RawModule = _checked_module_class(cupy.RawModule)
    _replace_libraries()


def is_installed():
    return _runtime is not None


def check():
    """Raise the first error since the last check that could not pass through CuPy's C code."""
    if _errors:
        first = _errors[0]
        _errors.clear()
        raise first


@contextlib.contextmanager
def recording():
    """Yield a `Log` of what all threads ask of the devices inside the block."""
    log = Log()
    _runtime.logs = [*_runtime.logs, log]
    try:
        yield log
    finally:
        _runtime.logs = [other for other in _runtime.logs if other is not log]


@contextlib.contextmanager
def checked_streams():
    """Switch CuPy's memory pool on, and check the order of all work on the arrays made inside."""
    import cupy

    pool = cupy.cuda.MemoryPool()
    hazards = _runtime.hazards = Hazards(_runtime.streams, _errors.append)

    def allocate(size):
        memory = pool.malloc(size)
        if not size:
            return memory
        lease = Lease(hazards, memory, size, _runtime.stream(cupy.cuda.get_current_stream().ptr))
        return cupy.cuda.MemoryPointer(
            cupy.cuda.UnownedMemory(memory.ptr, size, lease, memory.device_id), 0
        )

    cupy.cuda.set_allocator(allocate)
    try:
        yield
        check_freed_memory()
    finally:
        cupy.cuda.set_allocator(None)
        _runtime.hazards = None
        pool.free_all_blocks()
    check()


def check_freed_memory():
    """Report the freed arrays that are not safe to reuse yet, as an allocation would."""
    _runtime.hazards.check_freed()


def bytes_in_use():
    """The size of the living arrays that were made in `checked_streams`."""
    return _runtime.hazards.bytes_in_use()


def queue(name, addresses, work):
    """Run `work()`, which stands in for a library's kernel, on CuPy's current stream."""
    import cupy

    _runtime.queue(name, cupy.cuda.get_current_stream().ptr, addresses, work)


@contextlib.contextmanager
def schedule(seed):
    """Run blocks, warps and lanes in another order."""
    previous, _runtime.schedule_seed = _runtime.schedule_seed, seed
    try:
        yield
    finally:
        _runtime.schedule_seed = previous


@contextlib.contextmanager
def full(index):
    """Another program holds all of this GPU's memory."""
    import cupy

    others = cupy.cuda.get_allocator()

    def allocate(size):
        if _runtime.getDevice() == index:
            raise cupy.cuda.memory.OutOfMemoryError(size, 0)
        return others(size)

    cupy.cuda.set_allocator(allocate)
    try:
        yield
    finally:
        cupy.cuda.set_allocator(others)


def of_capability(index, major, minor):
    """A context in which this GPU reports that compute capability."""
    return mock.patch.dict(_runtime.capabilities, {index: (major, minor)})


def _compile(source, options, arch, extra_source, backend, cooperative, name_expressions, *rest):
    """g++'s own errors are not NVRTC's, so that nothing falls back on portable code after one."""
    import cupy

    source.encode("ascii")  # CuPy writes it to a file in the locale's encoding, which may be this
    if refusal := re.match("#error .*", source):
        log = f"kernel.cu(1): catastrophic error: {refusal[0]}\n\nCompilation terminated."
        raise cupy.cuda.compiler.CompileException(log, source, "kernel.cu", options)
    compiled = cupy.cuda.function.Module()
    compiled.load(_runtime.compile(cub.with_fakes(source), name_expressions, options))
    compiled._set_mapping({name: name for name in name_expressions or ()})
    return compiled


class CheckedKernel:
    """A RawKernel that checks its arguments, and raises a launch's error at once."""

    def __init__(self, kernel):
        vars(self)["_kernel"] = kernel

    def __call__(self, grid, block, args, **options):
        function = _runtime.functions[self._kernel.kernel.ptr]
        check_arguments(function, args, _runtime.getDevice())
        self._kernel(grid, block, args, **options)
        check()

    def __getattr__(self, name):
        return getattr(self._kernel, name)

    def __setattr__(self, name, value):
        setattr(self._kernel, name, value)


def _checked_module_class(raw_module):
    class RawModule(raw_module):
        def get_function(self, name):
            return CheckedKernel(super().get_function(name))

    return RawModule


def _replace_libraries():
    from cupy.cuda import thrust
    from cupy_backends.cuda import libs

    sorts = Thrust(queue)
    thrust.sort, thrust.argsort, thrust.lexsort = sorts.sort, sorts.argsort, sorts.lexsort
    libs.cublas = sys.modules[f"{libs.__name__}.cublas"] = Cublas(queue)
