"""The package's kernels, found by looking rather than listed by hand."""

import importlib
import pkgutil
from pathlib import Path

import gpumetrics
from tests.emulation.module import GLOBAL_FUNCTION

PACKAGE = "gpumetrics._kernels.cuda"
DIRECTORY = Path(gpumetrics.__file__).parent / "_kernels" / "cuda"
SOURCE_FILES = sorted(path.name for path in DIRECTORY.glob("*.cu"))


def kernels():
    """Every module-level `Kernel`. This imports CuPy."""
    kernel_class = importlib.import_module(f"{PACKAGE}.launcher").Kernel
    found = {}
    for module in pkgutil.iter_modules([str(DIRECTORY)]):
        for value in vars(importlib.import_module(f"{PACKAGE}.{module.name}")).values():
            if isinstance(value, kernel_class):
                found[value] = None
    return list(found)


def global_functions():
    """The names of the __global__ functions in the sources and their headers."""
    sources = (path.read_text("utf-8") for path in DIRECTORY.glob("*.cu*"))
    return {name for source in sources for name in GLOBAL_FUNCTION.findall(source)}
