"""`sklearn.metrics.pairwise` itself, for `from gpumetrics.pairwise import ...`."""

import sys

from gpumetrics._errors import import_optional

sys.modules[__name__] = import_optional(
    "sklearn.metrics.pairwise", needed_for=__name__, install="scikit-learn"
)
