"""One family on one back end: whether its values agree, and how fast it is."""

import dataclasses
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, to_numpy
from gpumetrics._check.backends import PORTABLE, Backend
from gpumetrics._check.workloads import FAMILIES, Workload

_ABSOLUTE_TOLERANCE = 1e-12
_TIMED_CALLS = 3
_TINY_BYTES = 1 << 16
_MOST_COPIES_OF_SLOW_WORK = 16  # of work that grows faster than its rows


class Failure(NamedTuple):
    workload: str
    reason: str
    traceback: str = ""


class Speed(NamedTuple):
    workload: str
    rows: int
    input_bytes: int
    seconds: float


class Trial(NamedTuple):
    """It names its workloads, so that it can be sent to another process."""

    backend: Backend
    family: str
    names: list[str]
    tiny: bool = False

    @property
    def workloads(self) -> list[Workload]:
        chosen = [each for each in FAMILIES[self.family] if each.name in self.names]
        return [each.tiny() if self.tiny else each for each in chosen]

    def failures(self) -> list[Failure]:
        return list(filter(None, map(self._compare, self.workloads)))

    def speeds(self) -> list[Speed | Failure]:
        return [self._time(each) for each in self.workloads if each.timed]

    def _compare(self, workload: Workload) -> Failure | None:
        try:
            arguments = workload.arguments()
            expected = _values(workload, PORTABLE, arguments)
            return _disagreement(workload, _values(workload, self.backend, arguments), expected)
        except Exception as error:  # whatever it is, the check goes on
            return failure_from(workload.name, error)

    def _time(self, workload: Workload) -> Speed | Failure:
        try:
            arguments = workload.arguments()
            size = sum(part.nbytes for part in arguments)
            with self.backend.active():
                copies = max(1, _bytes_to_time(self.backend, self.tiny) // size)
                if not workload.copies_agree:
                    copies = 1 if self.tiny else min(copies, _MOST_COPIES_OF_SLOW_WORK)
                xp = self.backend.xp
                large = [xp.concatenate([xp.asarray(part)] * copies) for part in arguments]
                seconds, result = _best_time(lambda: workload.run(*large), self.backend)
                found = list(_leaves(result))
            speed = Speed(workload.name, workload.rows * copies, size * copies, seconds)
            if not workload.copies_agree:
                return speed
            at_scale = workload._replace(name=f"{workload.name} of {speed.rows:,} rows")
            return _disagreement(at_scale, found, _values(workload, PORTABLE, arguments)) or speed
        except Exception as error:
            return failure_from(workload.name, error)


def copy_bandwidth(backend: Backend, *, tiny: bool) -> float:
    """Bytes read and written in a second."""
    with backend.active():
        source = backend.xp.ones(_bytes_to_time(backend, tiny) // 8)
        target = backend.xp.empty_like(source)
        return 2 * source.nbytes / _best_time(lambda: backend.copy(source, target), backend)[0]


def failure_from(workload: str, error: Exception) -> Failure:
    gist = f"{type(error).__name__}: {error}".splitlines()[0]
    return Failure(workload, f"raised {gist}", "".join(traceback.format_exception(error)))


def _bytes_to_time(backend: Backend, tiny: bool) -> int:
    return _TINY_BYTES if tiny else backend.bytes_to_time()


def _best_time(call: Callable[[], Any], backend: Backend) -> tuple[float, Any]:
    seconds = []
    for _ in range(_TIMED_CALLS):
        backend.wait()
        start = time.perf_counter()
        result = call()
        backend.wait()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def _values(workload: Workload, backend: Backend, arguments: tuple[Any, ...]) -> list[HostArray]:
    with backend.active(), warnings.catch_warnings(action="ignore", category=UserWarning):
        return list(_leaves(workload.run(*map(backend.xp.asarray, arguments))))


def _leaves(result: Any) -> Iterator[HostArray]:
    """The numbers in a result of any structure."""
    if dataclasses.is_dataclass(result):
        result = vars(result)
    if isinstance(result, dict | tuple):
        for part in result.values() if isinstance(result, dict) else result:
            yield from _leaves(part)
    elif not isinstance(result, str | None):
        yield np.atleast_1d(to_numpy(result))


def _disagreement(
    workload: Workload, found: list[HostArray], expected: list[HostArray]
) -> Failure | None:
    for ours, theirs in zip(found, expected, strict=True):
        if ours.shape != theirs.shape:
            return Failure(workload.name, f"gave the shape {ours.shape}, not {theirs.shape}")
        if theirs.dtype.kind == "f":  # no workload gives NaN, so NaN never agrees
            wrong = ~np.isclose(ours, theirs, workload.tolerance, _ABSOLUTE_TOLERANCE)
        else:
            wrong = ours != theirs
        if wrong.any():
            share = f" ({wrong.sum():,} of {wrong.size:,} values differ)" * (wrong.size > 1)
            return Failure(workload.name, f"gave {ours[wrong][0]}, not {theirs[wrong][0]}{share}")
    return None
