"""Whether CuPy can run our kernels here and, if not, why."""

import functools
from pathlib import Path
from typing import NamedTuple

_INSTALL = "install gpumetrics with the extra cuda13 (or cuda12 for a driver older than 580)"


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
            return CudaProblem("CuPy is not installed", _INSTALL)
        return CudaProblem(f"CuPy does not import ({_gist(error)})", _INSTALL)
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return CudaProblem(
            f"No NVIDIA driver or GPU answers ({_gist(error)})",
            "install a driver that is as new as CuPy's CUDA version, and check that nvidia-smi "
            "and CUDA_VISIBLE_DEVICES show the GPU",
        )
    try:
        kernel = cupy.RawKernel(Path(__file__).with_name("probe.cu").read_text("utf-8"), "probe")
        kernel.compile()
    except Exception as error:  # a missing library or header has no class of its own
        return CudaProblem(f"NVRTC or the CUDA headers are missing ({_gist(error)})", _INSTALL)
    try:
        kernel((1,), (1,), (cupy.empty(1, cupy.int32),))
    except (RuntimeError, MemoryError) as error:
        return CudaProblem(f"The GPU runs no kernel ({_gist(error)})", "check it with nvidia-smi")
    return None


def _gist(error: BaseException) -> str:
    return next((line for line in map(str.strip, str(error).splitlines()) if line), repr(error))
