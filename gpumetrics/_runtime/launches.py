"""Launches that are packed once, and then repeated on other samples with no further decision."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy

from gpumetrics._runtime.arguments import packed_samples
from gpumetrics._runtime.dispatch import if_built
from gpumetrics._runtime.launcher import BLOCK, Kernel, TemplateArgument, largest_grid
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import SharedStep, Step, Write


class Grid(NamedTuple):
    """`blocks_for` of any number of rows."""

    items_per_row: int
    items_per_block: int = BLOCK
    tiles: int = 0  # if given, the grid is (tiles, strips), with as many blocks in all
    most_rows: int = sys.maxsize  # in one launch


class Appended(NamedTuple):
    """An argument that points past the end of a record's Rows, and what the kernel writes there."""

    record: Record
    field: str
    dtype: Any
    rows_per_row: int  # of the samples
    seen_as: Any = None  # the parameter's dtype, if that is another


def ends_of(record: Record, rows_per_row: int) -> dict[str, Appended]:
    """For each of the record's Rows, in the dtype that it has."""
    return {
        field: Appended(record, field, rows.block.dtype, rows_per_row)
        for field, rows in record.arrays().items()
        if isinstance(rows, Rows)
    }


class Launch(NamedTuple):
    queue: Callable[..., None]
    grid: Grid
    largest_grid: int
    block: tuple[int]
    arguments: list[Any]  # converted; the first stands for the samples
    faults: list[tuple[Faults, Any]]  # each with the fields of its struct
    appended: list[tuple[int, Appended]]  # by their index among the arguments
    fusable: Any = None  # its `fused`, given another launch's, may give one launch for both


def bind_launch(
    kernel: Kernel,
    grid: Grid,
    *arguments: Any,
    variant: tuple[TemplateArgument, ...] = (),
    block: int = BLOCK,
    shared_bytes: int = 0,
) -> "Launches":
    """As `kernel(...)`, for samples with these dtypes, strides and alignment.

    The kernel must take the caller's data only through its first parameter, and be right for any
    number of rows under any grid.
    """
    given = list(enumerate(arguments))
    appended = [(index, each) for index, each in given if isinstance(each, Appended)]
    values = [
        cupy.empty(0, each.seen_as or each.dtype) if isinstance(each, Appended) else each
        for _, each in given
    ]
    function, converted = kernel.prepare(values, variant, shared_bytes)
    faults = [(each, converted[i].view("int64")) for i, each in given if isinstance(each, Faults)]
    queue = functools.partial(function, shared_mem=shared_bytes)
    return Launches([Launch(queue, grid, largest_grid(), (block,), converted, faults, appended)])


class Launches(SharedStep):
    """However many they are, a batch costs the same few Python calls."""

    only_launches = True

    def __init__(self, launches: Sequence[Launch]) -> None:
        self.launches = launches
        self.can_be_captured = not any(launch.appended for launch in launches)

    def joined(self, other: Step) -> SharedStep | None:
        if type(other) is not Launches:
            return None
        launches = list(self.launches)
        for launch in other.launches:
            for index, earlier in enumerate(launches):
                # One launch for both may need another kernel than either does.
                both = earlier.fusable and if_built(earlier.fusable.fused, launch.fusable)
                if isinstance(both, Launch):
                    launches[index] = both
                    break
            else:
                launches.append(launch)
        return Launches(launches)

    def __call__(self, samples: Samples) -> list[Write]:
        if not (rows := samples.true.shape[0]):
            return []
        struct = packed_samples(samples)
        writes: list[Write] = [(id, samples)]  # holds the arrays, of which the struct has addresses
        for launch in self.launches:
            queue, (per_row, per_block, tiles, most_rows), largest, block, template, *_ = launch
            if rows > most_rows:
                for start in range(0, rows, most_rows):
                    writes += Launches([launch])(samples.part(slice(start, start + most_rows)))
                continue
            arguments = [struct, *template[1:]]
            for faults, fields in launch.faults:
                fields[1] = faults.batch
            for index, (record, field, dtype, rows_per_row, seen_as) in launch.appended:
                kept, count = getattr(record, field), rows * rows_per_row
                if kept.used + count > len(kept.block) or kept.block.dtype != dtype:
                    kept = kept.with_room(count, dtype, cupy.empty)
                arguments[index] = kept.block[kept.used :].view(seen_as or dtype)
                writes.append(
                    (setattr, record, field, Rows(kept.full, kept.block, kept.used + count))
                )
            blocks = min(-(-rows * per_row // per_block), largest)
            grid = (tiles, max(1, blocks // tiles)) if tiles else (blocks,)
            writes.append((queue, grid, block, tuple(arguments)))
        return writes
