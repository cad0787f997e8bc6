"""The exceptions and warnings that every layer shares."""

import functools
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


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("gpumetrics."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    """Warn so that a filter on our class or on scikit-learn's catches it."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    warn(message, UndefinedMetricWarning if theirs is None else _joint_warning(theirs))


@functools.cache
def _joint_warning(theirs: type[Warning]) -> type[Warning]:
    def reduce(warning: Warning) -> tuple[object, ...]:
        """Pickle finds no such class by name, and a worker may raise the warning as an error."""
        return _new_joint_warning, (theirs, *warning.args), vars(warning)

    ours = UndefinedMetricWarning
    members = {"__module__": ours.__module__, "__reduce__": reduce}
    return type(ours.__name__, (ours, theirs), members)


def _new_joint_warning(theirs: type[Warning], *args: object) -> Warning:
    return _joint_warning(theirs)(*args)


def import_optional(module: str, *, needed_for: str, install: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{needed_for} needs {module}. Install {install}.") from error
