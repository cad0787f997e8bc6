"""Which back ends work here, why the others do not, and a self-check."""

import math
import platform
import sys
from importlib import metadata
from typing import Any

import numpy as np

import gpumetrics
from gpumetrics._arrays.cuda_status import (
    age_problem,
    cuda_problem,
    cuda_shortcomings,
    install_problem,
)
from gpumetrics._check.backends import PORTABLE, gpus
from gpumetrics._runtime.jit_threshold import VARIABLE, mode
from gpumetrics._runtime.numba_status import numba_problem

# One metric per family of kernels, with values that can be worked out by hand.
_CHECKS: list[tuple[str, Any, Any, float]] = [
    ("f1_score", [1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 1, 0], 2 / 3),
    ("roc_auc_score", [0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], 7 / 8),
    ("log_loss", [0, 1], [0.5, 0.5], math.log(2)),
    ("r2_score", [0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 2.0, 4.0], 4 / 5),
    ("silhouette_score", [[0.0], [2.0], [7.0], [20.0]], [5, 5, 8, 11], (5 / 7 + 3 / 5) / 4),
    ("calinski_harabasz_score", [[0.0], [2.0], [10.0], [12.0]], [0, 0, 1, 1], 50.0),
]


def _failures_on(device: str) -> list[str]:
    failures = []
    for name, first, second, expected in _CHECKS:
        try:
            with gpumetrics.use_device(device):
                value = getattr(gpumetrics, name)(first, second)
        except Exception as error:  # whatever it is, the report goes on
            failures.append(f"{name} raised {error!r}")
        else:
            if not math.isclose(value, expected, rel_tol=1e-9):
                failures.append(f"{name} gave {value}, not {expected}")
    return failures


def set_up_lines() -> list[str]:
    """The versions, and what is missing or too old."""
    lines = [
        f"gpumetrics {gpumetrics.__version__}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}, {platform.system()} {platform.machine()}"
    ]
    if reason := numba_problem():
        lines += [f"Numba: not used ({reason}). The faster CPU path needs it: the extra 'fast'."]
    else:
        lines += [f"Numba: {metadata.version('numba')}, with {VARIABLE}={mode()}"]
    if problem := install_problem():
        return [*lines, f"CUDA: not used. {problem}"]
    cupy = sys.modules["cupy"]
    nvrtc, driver = cupy.cuda.nvrtc.getVersion(), cupy.cuda.runtime.driverGetVersion()
    lines += [
        f"CUDA: CuPy {cupy.__version__}, NVRTC {nvrtc[0]}.{nvrtc[1]}, "
        f"a driver for CUDA {driver // 1000}.{driver % 1000 // 10}"
    ]
    lines += [f"  {shortcoming}" for shortcoming in cuda_shortcomings()]
    for gpu in gpus():
        if problem := cuda_problem(gpu.ordinal):
            lines += [f"  {gpu.name} is not used. {problem}"]
        elif age := age_problem(gpu.ordinal):
            lines += [f"  {age} CuPy's slower operations replace those that do not build."]
    return lines


def self_check() -> int:
    """Print how each device fares, and return the exit status."""
    usable = [gpu for gpu in gpus() if not cuda_problem(gpu.ordinal)]
    devices = {"cpu": PORTABLE.describe()} | {gpu.name: gpu.describe() for gpu in usable}
    failed = False
    for device, description in devices.items():
        failures = _failures_on(device)
        print(f"{device} ({description}): self-check {'FAILED' if failures else 'passed'}")
        print(*(f"  {failure}\n" for failure in failures), sep="", end="")
        failed |= bool(failures)
    return int(failed)
