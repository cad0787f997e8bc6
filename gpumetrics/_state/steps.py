"""Work that is bound once and run on many batches, each of which counts wholly or not at all.

A step reads a batch and may raise, but changes no state: it returns the writes that would. Those
are calls of functions written in C, and `commit` makes them from a loop that is in C too. Python
handles signals only between bytecodes, so not even Ctrl-C can come between two writes.
"""

import abc
import contextvars
import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._state.samples import Samples

Write: TypeAlias = tuple[Any, ...]  # a function, then its arguments

# For samples of the dtypes and shape that it was bound to, but for their number of rows.
Step: TypeAlias = Callable[[Samples], list[Write]]


class SharedStep(abc.ABC):
    """A step that can do the work of others in its own pass over the data."""

    only_launches = False  # no code but our CUDA kernels reads the samples
    can_be_captured = False  # in a CUDA graph: it allocates nothing, and adds to fixed addresses

    @abc.abstractmethod
    def __call__(self, samples: Samples) -> list[Write]: ...

    @abc.abstractmethod
    def joined(self, other: Step) -> "SharedStep | None":
        """One step for both, if there is one."""


def share_passes(steps: Iterable[Step]) -> list[Step]:
    shared: list[Step] = []
    for step in steps:
        for index, earlier in enumerate(shared):
            if isinstance(earlier, SharedStep) and (both := earlier.joined(step)):
                shared[index] = both
                break
        else:
            shared.append(step)
    return shared


def together(*steps: Step) -> Step:
    shared = share_passes(steps)
    if len(shared) == 1:
        return shared[0]
    return lambda samples: [write for step in shared for write in step(samples)]


def overwriting(array: Array, values: Array) -> Write:
    return operator.setitem, array, ..., values


def quiet_commit() -> Callable[[Iterable[Write]], None]:
    """`commit` for one thread at a time, in which no NumPy warning can raise between two writes."""
    with np.errstate(all="ignore"):  # NumPy keeps this in the context, which is cheaper to enter
        run: Callable[..., None] = contextvars.copy_context().run
    return functools.partial(run, commit)


def commit(writes: Iterable[Write]) -> None:
    list(itertools.starmap(operator.call, writes))
