"""One call's time, scratch memory and values."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import to_numpy

REPOSITORY = Path(__file__).resolve().parents[1]

# A call is repeated until it has had this long, so a slower one is timed once a round.
SECONDS_PER_TURN = 0.4
_MAX_REPEATS = 300

_TIME_IMPORT = """
import time, numpy
start = time.perf_counter()
import gpumetrics
print(time.perf_counter() - start)
"""


class Measurement(NamedTuple):
    seconds: float
    scratch: int | None  # bytes
    values: np.ndarray


def measure(call, device, *, warm_up=False, once=False, turn=SECONDS_PER_TURN):
    """The best time, and the memory and values of the first timed call."""
    if warm_up:
        call()
    peak = device.watch_memory()
    seconds, result = timed(call, device)
    scratch, values, times = peak(), flat_values(result), [seconds]
    while not once and sum(times) < turn and len(times) < _MAX_REPEATS:
        times.append(timed(call, device)[0])
    return Measurement(min(times), scratch, values)


def timed(call, device):
    device.synchronize()
    start = time.perf_counter()
    result = call()
    device.synchronize()
    return time.perf_counter() - start, result


def flat_values(result):
    """A call may return a function, to keep the gathering of its values out of the time."""
    if callable(result):
        return flat_values(result())
    if isinstance(result, dict):
        return flat_values(list(result.values()))
    if isinstance(result, list | tuple):
        return np.concatenate([flat_values(part) for part in result])
    return np.empty(0) if result is None else to_numpy(result).astype(np.float64).ravel()


def agree(first, second, tolerance):
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, rtol=tolerance, atol=1e-6, equal_nan=True)


def import_seconds(repeats):
    command = [sys.executable, "-c", _TIME_IMPORT]
    return min(float(subprocess.check_output(command, cwd=REPOSITORY)) for _ in range(repeats))
