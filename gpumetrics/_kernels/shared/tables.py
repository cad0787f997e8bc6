"""Named tables that a kernel adds its rows to."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace, size_of
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.records import Record
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write

Sums: TypeAlias = dict[str, Array]


def adding_step(record: Record, reduce: Callable[[Samples, Sums], None]) -> Step:
    """From a function that adds samples to tables like the record's, and may fail halfway."""
    tables = record.arrays()
    xp = namespace(next(iter(tables.values())))

    def add(samples: Samples) -> list[Write]:
        own = {
            field: np.zeros(table.shape, table.dtype) if xp is np else xp.zeros_like(table)
            for field, table in tables.items()
        }
        reduce(samples, own)
        return list(map(record.adding, own, own.values()))

    return add


def add_in_runs(
    chunks: Sequence[Samples], sums: Sums, add: Callable[[Sequence[Samples], Sums], None]
) -> None:
    """`add` the chunks to `sums`; on the host, each core adds a run to tables of its own."""
    runs = split(len(chunks), at_least=2)
    if len(runs) == 1 or not isinstance(chunks[0].pred, np.ndarray):
        add(chunks, sums)
        return

    def sums_of(run: slice) -> Sums:
        own = {name: np.zeros_like(table) for name, table in sums.items()}
        add(chunks[run], own)
        return own

    for own in parallel_map(sums_of, runs):
        for name, table in sums.items():
            table += own[name]


def add_by_group(sums: Sums, name: str, values: Array, groups: Array) -> None:
    """Add a vector to the one number, or the number per group, in `sums[name]`."""
    xp, target = namespace(values), sums[name]
    if groups is None and xp is np:
        target += np.count_nonzero(values) if values.dtype == bool else np.add.reduce(values)
    elif groups is None:
        sums[name] += xp.sum(xp.astype(values, target.dtype, copy=False))
    else:
        added = scatter_add(groups, xp.astype(values, xp.float64, copy=False), size_of(target))
        add_table(sums, name, added)


def add_table(sums: Sums, name: str, flat: Array) -> None:
    """Add a vector with one value for each of those in `sums[name]`."""
    xp, target = namespace(flat), sums[name]
    if xp is np:
        target += flat.astype(target.dtype, copy=False).reshape(target.shape)
    else:
        sums[name] += xp.reshape(xp.astype(flat, target.dtype, copy=False), target.shape)
