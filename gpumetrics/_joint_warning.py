"""For programs that have loaded scikit-learn. In a module of its own, pickle can find the class."""

import importlib
from typing import Any

from gpumetrics._errors import UndefinedMetricWarning as Ours

_theirs: Any = importlib.import_module("sklearn.exceptions")


class UndefinedMetricWarning(Ours, _theirs.UndefinedMetricWarning):  # type: ignore[misc]
    """Both our class and scikit-learn's."""
