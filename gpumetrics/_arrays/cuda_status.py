"""Whether CuPy works here and on each GPU, what it lacks, and how to fix that."""

import functools
import importlib.util
import re
import runpy
import sys
from pathlib import Path
from typing import Any, NamedTuple

from numpy.lib import NumpyVersion

OLDEST_GPU = 75  # compute capability 7.5, the oldest that both CUDA 12 and 13 compile for
_OLDEST_CUPY = "14.2.0"  # as in the extras
_NUMPY_WITH_BFLOAT16 = "2.1.2"  # beside an older one, CuPy leaves the dtype out


class CudaProblem(NamedTuple):
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. To use a GPU, {self.remedy}."


# By GPU. An error of the device itself, such as full memory, may be temporary: not cached.
_verdicts: dict[int, CudaProblem | None] = {}


def cuda_problem(index: int | None = None, *, has_torch: bool = False) -> CudaProblem | None:
    """Why CuPy cannot work on this GPU, by default its current one. No other GPU is touched."""
    if index in _verdicts:
        return _verdicts[index]
    if problem := install_problem():
        return problem
    cupy = sys.modules["cupy"]
    if index is None:
        return cuda_problem(cupy.cuda.runtime.getDevice())
    try:
        with device_switch(has_torch)(index):
            _verdicts[index] = _probe(index)
    except (RuntimeError, MemoryError) as error:
        return CudaProblem(
            f"GPU {index} is full or unavailable ({gist(error)})",
            "free some of its memory, or check it with nvidia-smi",
        )
    return _verdicts[index]


def device_switch(has_torch: bool) -> Any:
    """The `with` that selects a GPU. torch's creates no CUDA context on the GPU it returns to."""
    return sys.modules["torch"].cuda.device if has_torch else sys.modules["cupy"].cuda.Device


def install_problem() -> CudaProblem | None:
    """What keeps CuPy from every GPU."""
    return _cupy_problem() or _driver_problem() or _nvrtc_problem()


@functools.cache
def _cupy_problem() -> CudaProblem | None:
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            return CudaProblem("CuPy is not installed", _install())
        return CudaProblem(f"CuPy does not import ({gist(error)})", _install())
    if _is_older(cupy, _OLDEST_CUPY):
        cause = f"CuPy {cupy.__version__} is older than {_OLDEST_CUPY}"
        return CudaProblem(cause, f"upgrade CuPy: {_install()}")
    return None


def _driver_problem() -> CudaProblem | None:
    """Asked every time, since a driver can also fail for want of memory."""
    try:
        sys.modules["cupy"].cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return CudaProblem(
            f"No NVIDIA driver or GPU answers ({gist(error)})",
            "install a driver that is as new as CuPy's CUDA version, and check that nvidia-smi "
            "and CUDA_VISIBLE_DEVICES show the GPU",
        )
    return None


@functools.cache
def _nvrtc_problem() -> CudaProblem | None:
    """CuPy imports, and calls itself available, without it."""
    try:
        sys.modules["cupy"].cuda.nvrtc.getVersion()
    except Exception as error:  # a missing library has no class of its own
        return CudaProblem(f"NVRTC is missing ({gist(error)})", _install())
    return None


def _probe(index: int) -> CudaProblem | None:
    """Build a kernel for the current GPU, and allocate on it. Device errors propagate."""
    cupy = sys.modules["cupy"]
    capability, oldest = compute_capability(index), min(cupy.cuda.nvrtc.getSupportedArchs())
    if capability < oldest:
        return CudaProblem(
            f"GPU {index} has compute capability {capability / 10}, and this CUDA compiles for "
            f"{oldest / 10} or later",
            "install gpumetrics with the extra cuda12 in place of cuda13",
        )
    source = Path(__file__).with_name("probe.cu").read_text("utf-8")
    try:
        cupy.RawKernel(source, "probe", options=("-std=c++17",)).compile()
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError, MemoryError):
        raise
    except Exception as error:  # a missing header has no class of its own
        return CudaProblem(f"NVRTC builds no kernel for GPU {index} ({gist(error)})", _install())
    cupy.empty(1)
    return None


def compute_capability(index: int) -> int:
    """Such as 75 for 7.5."""
    properties = sys.modules["cupy"].cuda.runtime.getDeviceProperties(index)
    return int(10 * properties["major"] + properties["minor"])


def age_problem(index: int) -> str | None:
    """Why our kernels may not build for this GPU."""
    if (capability := compute_capability(index)) >= OLDEST_GPU:
        return None
    return (
        f"GPU {index} has compute capability {capability / 10}, and the kernels of gpumetrics "
        f"support {OLDEST_GPU / 10} or later."
    )


def cuda_shortcomings() -> list[str]:
    """What a working CuPy lacks here, and what that costs. The values are the same."""
    if not (cause := bfloat16_problem()):
        return []
    cost = f"{cause}, so bfloat16 data is first copied to float32, on its GPU."
    return [cost, f"To mend that, {_install()}."]


@functools.cache
def bfloat16_problem() -> str | None:
    """Why CuPy cannot hold bfloat16."""
    if _is_older(numpy := sys.modules["numpy"], _NUMPY_WITH_BFLOAT16):
        return f"NumPy {numpy.__version__} is older than {_NUMPY_WITH_BFLOAT16}"
    return None if importlib.util.find_spec("ml_dtypes") else "ml_dtypes is not installed"


def cupy_has_float(name: str) -> bool:
    if name == "bfloat16":
        return bfloat16_problem() is None
    return name in ("float16", "float32", "float64")


def gist(error: BaseException) -> str:
    """One line of its message: a compiler's first error, or else the first."""
    lines = [line for line in map(str.strip, str(error).splitlines()) if line] or [repr(error)]
    return next((line for line in lines if re.search(r"\berror\b.*:", line)), lines[0])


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
