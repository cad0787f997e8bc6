"""scikit-learn's metrics, computed where the data is: on a CUDA GPU or on the CPU."""

import importlib as _importlib

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Each module loads on first use, so a program pays only for the families that it calls."""
    from gpumetrics._exports import from_sklearn, homes

    if name == "__all__":
        return sorted(each for each, home in homes().items() if home != __name__)
    if (home := homes().get(name)) is None:
        return from_sklearn(__name__, name, homes("sklearn"))
    if home == __name__:
        return _importlib.import_module(f"{__name__}.{name}")
    globals()[name] = getattr(_importlib.import_module(home), name)
    return globals()[name]


def __dir__() -> list[str]:
    from gpumetrics._exports import homes

    return sorted({*globals(), *homes(), "__all__"})
