"""Whether CuPy can run our kernels here, what it lacks, and how to mend that."""

import functools
import importlib.util
import runpy
import sys
from pathlib import Path
from typing import Any, NamedTuple

from numpy.lib import NumpyVersion

_OLDEST_CUPY = "13.6.0"
_CUPY_WITH_BFLOAT16 = "14.0.0"
_CUPY_WITH_DISK_CACHE = "14.2.0"  # of templates: 14.0 never reads it, and 14.1 only at times
_NUMPY_WITH_BFLOAT16 = "2.1.2"  # beside an older one, CuPy leaves the dtype out


class CudaProblem(NamedTuple):
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. To use a GPU, {self.remedy}."


@functools.cache
def cuda_problem() -> CudaProblem | None:
    """Compile and launch once: CuPy imports, and calls itself available, with parts missing."""
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            return CudaProblem("CuPy is not installed", _install())
        return CudaProblem(f"CuPy does not import ({_gist(error)})", _install())
    if _is_older(cupy, _OLDEST_CUPY):
        return CudaProblem(f"CuPy {cupy.__version__} is older than {_OLDEST_CUPY}", _install())
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return CudaProblem(
            f"No NVIDIA driver or GPU answers ({_gist(error)})",
            "install a driver that is as new as CuPy's CUDA version, and check that nvidia-smi "
            "and CUDA_VISIBLE_DEVICES show the GPU",
        )
    try:
        source = Path(__file__).with_name("probe.cu").read_text("utf-8")
        kernel = cupy.RawKernel(source, "probe", options=("-std=c++17",))
        kernel.compile()
    except Exception as error:  # a missing library or header has no class of its own
        return CudaProblem(f"NVRTC or the CUDA headers are missing ({_gist(error)})", _install())
    try:
        kernel((1,), (1,), (cupy.empty(1, cupy.int32),))
    except (RuntimeError, MemoryError) as error:
        return CudaProblem(f"The GPU runs no kernel ({_gist(error)})", "check it with nvidia-smi")
    return None


def cuda_shortcomings() -> list[str]:
    """What a working CuPy lacks here, and what that costs. The values are the same."""
    cupy, found = sys.modules["cupy"], []
    if cause := bfloat16_problem():
        found.append(f"{cause}, so bfloat16 data is first copied to float32, on its GPU.")
    if _is_older(cupy, _CUPY_WITH_DISK_CACHE):
        found.append(
            f"CuPy {cupy.__version__} is older than {_CUPY_WITH_DISK_CACHE}, "
            "so each process may compile the kernels again."
        )
    return [*found, f"To mend that, {_install()}."] if found else []


@functools.cache
def bfloat16_problem() -> str | None:
    """Why CuPy, which must have been imported, cannot hold bfloat16."""
    for name, oldest in ("CuPy", _CUPY_WITH_BFLOAT16), ("NumPy", _NUMPY_WITH_BFLOAT16):
        if _is_older(library := sys.modules[name.lower()], oldest):
            return f"{name} {library.__version__} is older than {oldest}"
    return None if importlib.util.find_spec("ml_dtypes") else "ml_dtypes is not installed"


def cupy_has_float(name: str) -> bool:
    if name == "bfloat16":
        return bfloat16_problem() is None
    return name in ("float16", "float32", "float64")


class _StreamHandle(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def external_stream(handle: int) -> Any:
    """Another library's stream as CuPy's. CuPy 14 deprecates the only way that 13 has."""
    cuda = sys.modules["cupy"].cuda
    if hasattr(cuda.Stream, "from_external"):
        return cuda.Stream.from_external(_StreamHandle(handle))
    return cuda.ExternalStream(handle)


def _is_older(library: Any, version: str) -> bool:
    return bool(NumpyVersion(library.__version__) < version)


def _install() -> str:
    """torch pins NVIDIA's packages to its own CUDA, so no other extra installs beside it."""
    cuda = _cuda_of_torch()
    if cuda is None:
        return "install gpumetrics with the extra cuda13 (or cuda12 for a driver older than 580)"
    major = int(cuda.partition(".")[0])
    if major not in (12, 13):
        return f"replace torch, whose CUDA is {cuda}, by a build for 12 or 13, and add that extra"
    return f"install gpumetrics with the extra cuda{major}, since torch was built for CUDA {cuda}"


def _cuda_of_torch() -> str | None:
    """From its version file, since importing torch takes seconds and may be what is broken."""
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        return None
    return runpy.run_path(str(Path(torch.origin).with_name("version.py")))["cuda"]


def _gist(error: BaseException) -> str:
    return next((line for line in map(str.strip, str(error).splitlines()) if line), repr(error))
