"""`python -m gpumetrics`: which back ends work here, why the others do not, and a self-check."""

import math
import sys
from importlib import metadata
from typing import Any

import numpy as np

import gpumetrics
from gpumetrics._arrays.cuda_status import cuda_problem
from gpumetrics._kernels.core.dispatch import numba_problem
from gpumetrics._kernels.core.threads import worker_count

# One metric per family of kernels, with values that can be worked out by hand.
_CHECKS: list[tuple[str, Any, Any, float]] = [
    ("f1_score", [1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 1, 0], 2 / 3),
    ("roc_auc_score", [0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], 7 / 8),
    ("log_loss", [0, 1], [0.5, 0.5], math.log(2)),
    ("r2_score", [0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 2.0, 4.0], 4 / 5),
    ("silhouette_score", [[0.0], [2.0], [7.0], [20.0]], [5, 5, 8, 11], (5 / 7 + 3 / 5) / 4),
    ("calinski_harabasz_score", [[0.0], [2.0], [10.0], [12.0]], [0, 0, 1, 1], 50.0),
]


def _self_check(device: str) -> list[str]:
    """What went wrong."""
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


def _gpus() -> dict[str, str]:
    runtime = sys.modules["cupy"].cuda.runtime
    return {
        f"cuda:{index}": runtime.getDeviceProperties(index)["name"].decode()
        for index in range(runtime.getDeviceCount())
    }


def _main() -> int:
    print(f"gpumetrics {gpumetrics.__version__}, Python {sys.version.split()[0]}")
    devices = {"cpu": f"NumPy {np.__version__}, {worker_count()} threads"}
    if reason := numba_problem():
        print(f"Numba: not used ({reason}). The faster CPU path needs it: the extra 'fast'.")
    else:
        print(f"Numba: {metadata.version('numba')}, used for large inputs")
    if problem := cuda_problem():
        print(f"CUDA: not used. {problem}")
    else:
        print(f"CUDA: CuPy {sys.modules['cupy'].__version__}")
        devices |= _gpus()
    failed = False
    for device, description in devices.items():
        failures = _self_check(device)
        print(f"{device} ({description}): self-check {'FAILED' if failures else 'passed'}")
        print(*(f"  {failure}\n" for failure in failures), sep="", end="")
        failed |= bool(failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(_main())
