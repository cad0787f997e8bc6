"""The device that the user asks for. Stored pickles name this module, so it cannot move."""

import contextlib
import os
import re
from collections.abc import Iterator
from contextvars import ContextVar

from gpumetrics._errors import InvalidArgumentError
from gpumetrics._exports import public

_VARIABLE = "GPUMETRICS_DEVICE"
_override: ContextVar[str | None] = ContextVar("gpumetrics_device", default=None)


@public
@contextlib.contextmanager
def use_device(name: str) -> Iterator[None]:
    """Choose where metrics run, for the current thread or task.

    The environment variable GPUMETRICS_DEVICE sets the default. Results come back in the
    library and on the device of the input, wherever the work ran.

    Parameters
    ----------
    name : {"input", "auto", "cpu", "cuda", "cuda:N"}
        "input" follows the data. "auto" also sends host data to a GPU if there is one and the
        work repays the copy. "cpu" and "cuda" always run there; a metric raises RuntimeError if
        that GPU cannot be used.

    Examples
    --------
    >>> import gpumetrics
    >>> with gpumetrics.use_device("auto"):
    ...     gpumetrics.accuracy_score([0, 1], [0, 0])
    0.5
    """
    token = _override.set(_checked(name, "name"))
    try:
        yield
    finally:
        _override.reset(token)


device_override = _override.get


def requested_device() -> str:
    if name := device_override():
        return name
    name = os.environ.get(_VARIABLE)
    return _checked(name, _VARIABLE) if name else "input"


def _checked(name: object, origin: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"input|auto|cpu|cuda(:\d+)?", name):
        raise InvalidArgumentError(
            f"{origin} is {name!r}, which is no device. "
            "Use 'input', 'auto', 'cpu', 'cuda' or 'cuda:N'."
        )
    return name
