"""Every metric's declaration. Importing its module is what declares a metric."""

import importlib

from gpumetrics._exports import homes
from gpumetrics._metrics.registry import DECLARED_SO_FAR

for _home in (*homes().values(), "gpumetrics._metrics.retrieval"):
    if _home.startswith("gpumetrics._metrics."):
        importlib.import_module(_home)

DECLARATIONS = DECLARED_SO_FAR
