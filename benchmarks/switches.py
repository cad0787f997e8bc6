"""How to switch each CUDA path off, and to see whether it ran. No other file here knows that."""

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest import mock

from gpumetrics._geometry.distances import sums
from gpumetrics._runtime.dispatch import Primitive


class Path(NamedTuple):
    name: str
    source: str  # how the files of its kernels begin, under gpumetrics
    switched_off: Callable
    at_any_size: Callable = contextlib.nullcontext  # for a rehearsal


def _portable(functions=""):
    """Runs the portable bodies of the primitives whose full names hold this text."""
    override = Primitive.override

    def unless_chosen(primitive, backend):
        body = primitive.portable
        if functions in f"{body.__module__}.{body.__name__}":
            return lambda *_, **__: NotImplemented
        return override(primitive, backend)

    return mock.patch.object(Primitive, "override", unless_chosen)


@contextlib.contextmanager
def _guessing_on_the_host(functions):
    """The classes of scores are then found, as on the host."""

    def always(array):  # a Mock would add its own time
        return True

    with _portable(functions), mock.patch("gpumetrics._statistics.classes.is_host_array", always):
        yield


def _without_tensor_cores():
    never = sums.TENSOR_CORES_FROM._replace(operations=math.inf)
    return mock.patch.object(sums, "TENSOR_CORES_FROM", never)


TENSOR_CORES = Path(
    "Tensor-core tiles",
    "_geometry/distances/split_sums",
    _without_tensor_cores,
    sums.tensor_cores_at_any_size,
)
FEW_POSITIVES = Path(
    "Few-positives ranking", "_kernels/ranking/few_positives", partial(_portable, ".column_areas")
)
GUESSES = Path(
    "Guessing labels on the device",
    "_kernels/labels/guesses",
    partial(_guessing_on_the_host, ".guesses."),
)


def family(folder, room="_kernels"):
    """Against plain CuPy: the other families' kernels are off too."""
    return Path(f"`{folder}` kernels", f"{room}/{folder}/", partial(_guessing_on_the_host, ""))


@contextlib.contextmanager
def launched_sources():
    """Yields the set of the files whose kernels are launched, or bound to be, in the block."""
    from gpumetrics._runtime.launcher import Kernel  # imports CuPy

    sources, prepare = set(), Kernel.prepare

    def noted(kernel, *arguments, **options):
        sources.add(kernel.file)
        return prepare(kernel, *arguments, **options)

    with mock.patch.object(Kernel, "prepare", noted):
        yield sources
