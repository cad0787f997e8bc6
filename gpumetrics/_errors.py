"""The exceptions and warnings that every layer shares."""

import importlib
import sys
import warnings
from types import FrameType, ModuleType

NO_SAMPLES = "No sample counts: all are masked or ignored, or sample_weight sums to zero."


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on this data, and a conventional one is returned instead."""

    __module__ = "gpumetrics"


class InvalidArgumentError(ValueError, TypeError):
    """Both classes at once, because code written for scikit-learn may catch either."""


class KernelBuildError(RuntimeError):
    """A CUDA kernel cannot be built for a GPU."""

    def __init__(self, message: str, gpu: int = 0) -> None:
        super().__init__(message)
        self.gpu = gpu


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("gpumetrics."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    """Warn so that a filter on our class or on scikit-learn's catches it."""
    home = "gpumetrics._joint_warning" if sys.modules.get("sklearn.exceptions") else __name__
    warn(message, importlib.import_module(home).UndefinedMetricWarning)


def import_optional(module: str, *, needed_for: str, install: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{needed_for} needs {module}. Install {install}.") from error
