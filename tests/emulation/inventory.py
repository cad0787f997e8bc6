"""The package's kernels, found by looking rather than listed by hand."""

import importlib
from pathlib import Path

import gpumetrics
from tests.emulation.module import GLOBAL_FUNCTION

DIRECTORY = Path(gpumetrics.__file__).parent
SOURCE_FILES = sorted(path.relative_to(DIRECTORY).as_posix() for path in DIRECTORY.glob("*/*/*.cu"))


def modules(pattern):
    """The modules whose names match."""
    return [
        importlib.import_module(module_name(path))
        for path in sorted(DIRECTORY.rglob(f"{pattern}.py"))
    ]


def module_name(path):
    return ".".join(path.relative_to(DIRECTORY.parent).with_suffix("").parts)


def kernels():
    """Every module-level `Kernel`. This imports CuPy."""
    from gpumetrics._runtime.launcher import Kernel

    values = (value for module in modules("*_cuda") for value in vars(module).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, Kernel)))


def compilation_unit(file):
    """A source file with its headers, and the instantiations that the package launches from it."""
    launched = [kernel for kernel in kernels() if kernel.file == file]
    assert launched, f"no Kernel launches anything in {file}"
    return launched[0].source, sorted({name for kernel in launched for name in kernel.variants})


def global_functions():
    """The names of the __global__ functions in the sources and their headers."""
    sources = (path.read_text("utf-8") for path in DIRECTORY.glob("*/*/*.cu*"))
    return {name for source in sources for name in GLOBAL_FUNCTION.findall(source)}
