"""A call's arguments, cut at the same rows, so that one task sees a block of each."""

import contextlib
import functools
import itertools
import math
import numbers
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.lazy import is_dask
from gpumetrics._arrays.libraries import is_sparse
from gpumetrics._dask.graph import Graph, Key
from gpumetrics._inputs.batch import Arguments, Batch, InputOptions
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.group_labels import GroupLabels, read_group_labels
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.operands import as_operand
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._statistics.screening import checked_screen

R = TypeVar("R")


class UnevenChunks(Exception):
    """Chunks of unknown size, paired on trust, turned out to differ in length."""


class _Argument(NamedTuple):
    """A Dask collection as its chunks of rows; anything else as it is."""

    value: Any  # None for a collection
    columns: int = 1
    chunks: list[Any] | None = None  # delayed values
    sizes: Sequence[float] = ()  # NaN where unknown
    item: int | None = None  # its place in a chunk that holds several dataframe arguments


class _Cut(NamedTuple):
    """Some rows of one chunk."""

    chunk: int
    rows: slice


class Blocks:
    """Empty blocks are left out where that is known beforehand, and give None otherwise."""

    def __init__(
        self,
        arguments: Sequence[_Argument],
        cuts: Sequence[Sequence[_Cut]],
        narrow: Callable[..., Sequence[Any]] | None = None,
    ) -> None:
        self._arguments, self._cuts, self._narrow = arguments, cuts, narrow

    def narrowed(self, narrow: Callable[..., Sequence[Any]]) -> "Blocks":
        """Fewer rows: `narrow` takes the arguments of a block, and returns some rows of each."""
        return Blocks(self._arguments, self._cuts, narrow)

    def __len__(self) -> int:
        return len(self._cuts)

    def graph(self) -> Graph:
        return Graph(_sources(self._arguments))

    def starts(self) -> list[int]:
        """The first row of each block, and the number of rows. Only for measured blocks."""
        lengths = [cuts[0].rows.stop - cuts[0].rows.start for cuts in self._cuts]
        if self._narrow:  # one more pass
            graph = self.graph()
            counted = graph.add("lengths", _together, *self.map(graph, "length", _rows_in))
            lengths = [length or 0 for length in graph.compute(counted)]
        return [0, *itertools.accumulate(lengths)]

    def scored_classes(self) -> int:
        """The second argument's columns, if it has several for each of the first; else 0."""
        true, pred = (argument.columns for argument in self._arguments[:2])
        return pred // true if 0 < true < pred else 0

    def truth_and_mask(self) -> "Blocks":
        """The first argument and any fourth, for a pass that should not compute the others."""
        return Blocks(self._arguments[:4:3], [cuts[:4:3] for cuts in self._cuts])

    def map(
        self, graph: Graph, title: str, function: Callable[..., Any], each: Sequence[Any] = ()
    ) -> list[Key]:
        """A task per block: `function` of its arguments, and of the block's entry in `each`."""
        keys = []
        for index, cuts in enumerate(self._cuts):
            pairs = list(zip(self._arguments, cuts, strict=True))
            inputs = [argument.chunks[cut.chunk].key for argument, cut in pairs if argument.chunks]
            readers = [_reader(argument, cut.rows) for argument, cut in pairs]
            options = {"readers": readers, "work": function, "extra": each[index : index + 1]}
            keys.append(graph.add(title, _on_block, *inputs, narrow=self._narrow, **options))
        return keys

    def reduce(
        self,
        title: str,
        function: Callable[..., R],
        merge: Callable[[R, R], R],
        each: Sequence[Any] = (),
    ) -> R | None:
        """One pass over the data, merged in a tree. None if there are no rows."""
        if not self._cuts:
            return None
        graph = self.graph()
        parts = self.map(graph, title, function, each)
        return graph.compute(graph.tree("merge", unless_none(merge), parts))


def unless_none(merge: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return functools.partial(_merge_present, merge)


def _merge_present(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return merge(first, second)


def over_blocks(
    work: Callable[[Blocks], R], arguments: Mapping[str, Any], *, measured: bool = False
) -> R:
    """`work` on the blocks of the named arguments. The first two are never None or a number.

    Chunks of unknown size, such as a dataframe's, are nearly always alike in all arguments. So
    they are paired as they come, and a pass is spent on their sizes only if that fails.
    """
    read = _read_arguments(arguments)
    with_rows = [argument for argument in read if argument.sizes]
    may_pair = len({len(argument.chunks or ()) for argument in with_rows}) == 1
    if may_pair and not measured and any(map(_is_unmeasured, with_rows)):
        cuts = [[_Cut(index, slice(None))] * len(read) for index in range(len(with_rows[0].sizes))]
        try:
            return work(Blocks(read, cuts))
        except UnevenChunks:
            pass
    return work(_aligned(_measured(read), list(arguments)))


def _read_arguments(arguments: Mapping[str, Any]) -> list[_Argument]:
    """Collections are optimised together, so that what they share is computed once.

    Columns of one shuffled dataframe would otherwise come from two shuffles, in two orders.
    """
    read: dict[str, _Argument] = {}
    arrays: dict[str, Any] = {}
    frames: dict[int, dict[str, Any]] = {}
    for position, (name, value) in enumerate(arguments.items()):
        if not is_dask(value):
            read[name] = _in_memory(value, name, optional=position > 1)
        elif hasattr(type(value), "divisions"):
            frames.setdefault(value.npartitions, {})[name] = value
        else:
            arrays[name] = _with_whole_rows(value, name)
    if arrays:
        read |= _array_arguments(arrays)
    for alike in frames.values():
        read |= _frame_arguments(alike)
    return [read[name] for name in arguments]


def _in_memory(value: Any, name: str, *, optional: bool) -> _Argument:
    if optional and (value is None or isinstance(value, numbers.Real)):
        return _Argument(value)
    # Where a mask drops them, values may be missing, so the blocks read them.
    is_array = getattr(value, "ndim", 0) and not is_sparse(value)
    values = value if is_array else as_operand(value, name).values
    return _Argument(
        values if is_sparse(values) else value, _columns(values), None, values.shape[:1]
    )


def _columns(array: Any) -> int:
    return int(math.prod(array.shape[1:]))


def _with_whole_rows(value: Any, name: str) -> Any:
    array = value.data if hasattr(type(value), "data") else value  # xarray's
    if not (hasattr(type(array), "rechunk") and array.ndim):
        raise TypeError(
            f"{name} is a Dask {type(value).__name__} without rows. Pass a Dask array, dataframe "
            "or column with one entry per sample."
        )
    if any(map(math.isnan, array.shape[1:])):
        array = array.copy().compute_chunk_sizes()
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.ndim > 1 else array


def _array_arguments(arrays: Mapping[str, Any]) -> dict[str, _Argument]:
    from dask.array import optimize
    from dask.core import flatten
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    keys = {name: list(flatten(array.__dask_keys__())) for name, array in arrays.items()}
    graph = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays.values()))
    graph = HighLevelGraph.from_collections(
        layer := uuid.uuid4().hex, dict(optimize(graph, list(keys.values())))
    )
    chunks = {name: [Delayed(key, graph, layer=layer) for key in keys[name]] for name in arrays}
    return {
        name: _Argument(None, _columns(array), chunks[name], array.chunks[0])
        for name, array in arrays.items()
    }


def _frame_arguments(frames: Mapping[str, Any]) -> dict[str, _Argument]:
    from dask.dataframe import map_partitions

    joint = map_partitions(
        _together,
        *frames.values(),
        meta=(None, object),
        enforce_metadata=False,
        transform_divisions=False,
        align_dataframes=False,
    )
    chunks = list(joint.to_delayed())
    return {
        name: _Argument(None, _columns(frame._meta), chunks, [math.nan] * len(chunks), item)
        for item, (name, frame) in enumerate(frames.items())
    }


def _together(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _sources(arguments: Sequence[_Argument]) -> list[Any]:
    """The chunks of one argument share a graph."""
    return [argument.chunks[0] for argument in arguments if argument.chunks]


def _is_unmeasured(argument: _Argument) -> bool:
    return math.isnan(sum(argument.sizes))


def _measured(arguments: Sequence[_Argument]) -> list[_Argument]:
    if not any(map(_is_unmeasured, arguments)):
        return list(arguments)
    graph = Graph(_sources(arguments))
    lengths = [
        graph.add("length", _length_of, chunk.key, item=argument.item)
        for argument in filter(_is_unmeasured, arguments)
        for chunk in argument.chunks or ()
    ]
    found = iter(graph.compute(graph.add("lengths", _together, *lengths)))
    return [
        argument._replace(sizes=[next(found) for _ in argument.sizes])
        if _is_unmeasured(argument)
        else argument
        for argument in arguments
    ]


def _length_of(chunk: Any, item: int | None = None) -> int:
    return int((chunk if item is None else chunk[item]).shape[0])


def _aligned(arguments: Sequence[_Argument], names: Sequence[str]) -> Blocks:
    """A block ends wherever any argument's chunk does, so none is made of several chunks."""
    starts = [np.cumsum([0, *argument.sizes], dtype=np.int64) for argument in arguments]
    for name, argument, own in zip(names, arguments, starts, strict=True):
        if argument.sizes and own[-1] != starts[0][-1]:
            raise ValueError(
                f"{names[0]} has {starts[0][-1]} samples but {name} has {own[-1]}. "
                "They must have the same length."
            )

    def cut(own: Any, start: int, stop: int) -> _Cut:
        chunk = int(own.searchsorted(start, "right")) - 1
        return _Cut(chunk, slice(start - int(own[chunk]), stop - int(own[chunk])))

    bounds = np.unique(np.concatenate(starts)).tolist()
    cuts = [[cut(own, *rows) for own in starts] for rows in itertools.pairwise(bounds)]
    return Blocks(arguments, cuts)


def _reader(argument: _Argument, rows: slice) -> Callable[[Any], Any]:
    """From the iterator over a task's inputs to this argument's rows."""
    if argument.chunks:
        return functools.partial(_read_chunk, item=argument.item, rows=rows)
    value = _rows_of(argument.value, rows) if argument.sizes else argument.value
    return functools.partial(_constant, value)


def _constant(value: Any, chunks: Any) -> Any:
    return value


def _read_chunk(chunks: Any, item: int | None, rows: slice) -> Any:
    chunk = next(chunks)
    return _rows_of(chunk if item is None else chunk[item], rows)


def _rows_of(value: Any, rows: slice) -> Any:
    return value if rows == slice(None) else getattr(value, "iloc", value)[rows]


def _on_block(
    *inputs: Any, readers: Any, narrow: Any, work: Callable[..., R], extra: Any
) -> R | None:
    chunks = iter(inputs)
    values = [read(chunks) for read in readers]
    lengths = {value.shape[0] for value in values if getattr(value, "ndim", 0)}
    if len(lengths) > 1:
        raise UnevenChunks
    if narrow and lengths != {0}:
        values = narrow(*values)
        lengths = {_rows_in(*values)}
    return None if lengths == {0} else work(*values, *extra)


def _rows_in(first: Any, *others: Any) -> int:
    return int(np.shape(first)[0])


class BlockReader(NamedTuple):
    """What a task does first with a block of a metric's arguments."""

    options: InputOptions
    names: tuple[str, str] = ("y_true", "y_pred")
    # The names of what follows a block's mask: the values for `mean`, and the columns of groups.
    values: tuple[str, ...] = ()
    groups: tuple[Any, ...] = ()
    skipping: tuple[Statistic[Any], ...] = ()  # those whose bad samples invalid="skip" leaves out

    @contextlib.contextmanager
    def batch(
        self,
        block: tuple[Any, ...],
        *,
        cost: float,
        sparse: bool = False,
        check: Callable[[Batch], None] | None = None,
    ) -> Iterator[Batch]:
        """The block's truth, predictions, weights and any mask, in the context of their device."""
        arguments = self._arguments(block)
        with choose_device(arguments.arrays, cost=cost) as context:
            if labels := self._group_labels(block, arguments):
                keys, codes = labels.encode(context)
                arguments = arguments._replace(groups=codes, group_keys=keys)
            batch = make_batch(arguments, context, self.options, sparse=sparse)
            if check:
                check(batch)
            yield checked_screen(batch, self.skipping)._replace(headings=labels and labels.headings)

    def _arguments(self, block: tuple[Any, ...]) -> Arguments:
        values = dict(zip(self.values, block[4:], strict=False)) or None
        return read_batch((*block, None)[:4], self.options, self.names).with_values(values)

    def _group_labels(self, block: tuple[Any, ...], arguments: Arguments) -> GroupLabels | None:
        if not self.groups:
            return None
        columns = dict(zip(self.groups, block[-len(self.groups) :], strict=True))
        return read_group_labels(columns.get(None, columns), "groups", arguments, self.options)

    def collect(self, statistic: Statistic[Any], batch: Batch) -> State:
        """Bad values raise at once, on a GPU too."""
        faults = batch.faults()
        state = statistic.collect(batch, faults)
        faults.check()
        return state
