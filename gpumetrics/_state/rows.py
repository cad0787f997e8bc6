"""An array that grows by batches of any size, in time and memory that follow its rows alone."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, is_immutable, namespace, size_of

_LARGEST_BLOCK = 1 << 22  # elements; a larger batch has a block to itself


class Rows(NamedTuple):
    """Blocks along the first axis, each in its own dtype.

    Appending writes into the unused end of the last block and returns a new Rows, so the old one
    is unchanged. But two appends to one Rows would overwrite each other, unless it is `sealed`.
    """

    full: tuple[Array, ...]
    block: Array
    used: int

    @classmethod
    def of(cls, *chunks: Array) -> "Rows":
        return cls(chunks[:-1], chunks[-1], chunks[-1].shape[0])

    def chunks(self) -> list[Array]:
        """At least one, and an empty one only if there are no rows."""
        last = self.block if self.used == self.block.shape[0] else self.block[: self.used, ...]
        return [chunk for chunk in (*self.full, last) if chunk.shape[0]] or [last]

    def joined(self) -> Array:
        chunks = self.chunks()
        return chunks[0] if len(chunks) == 1 else namespace(self.block).concat(chunks)

    def map(self, function: Callable[[Array], Array]) -> "Rows":
        return Rows.of(*map(function, self.chunks()))

    def sealed(self) -> "Rows":
        """With no room in its last block, so that an append to it starts a new one."""
        return Rows.of(*self.chunks())

    def with_room(self, rows: int, dtype: object, empty: Callable[..., Array]) -> "Rows":
        """With a new block, a quarter longer than the last, that whole batches of `rows` fill."""
        block, row_shape = self.block, tuple(self.block.shape[1:])
        longest = _LARGEST_BLOCK // math.prod(row_shape)
        wanted = min(block.shape[0] * 5 / 4, longest) if dtype == block.dtype else 0
        shape = (rows * max(1, int(-(-wanted // rows))), *row_shape)
        room = empty(shape, dtype=dtype)
        return Rows((*self.full, block[: self.used, ...]) if self.used else self.full, room, 0)

    def plus(self, rows: Array) -> "Rows":
        """With a copy of these rows."""
        full, block, used = self
        if not (count := rows.shape[0]):
            return self
        if type(rows) is not np.ndarray and is_immutable(rows):
            return Rows.of(*self.chunks(), rows)
        if used + count > block.shape[0] or rows.dtype != block.dtype:
            empty = functools.partial(namespace(block).empty, device=device_of(block))
            full, block, used = self.with_room(count, rows.dtype, empty)
        block[used : used + count, ...] = rows
        return Rows(full, block, used + count)

    def extended(self, other: "Rows") -> "Rows":
        return functools.reduce(Rows._with_chunk, other.chunks(), self)

    def _with_chunk(self, chunk: Array) -> "Rows":
        """Rows that are in use never change, so a large or first chunk is shared."""
        if not (self.used or self.full):
            return Rows.of(chunk)
        if size_of(chunk) < _LARGEST_BLOCK:
            return self.plus(chunk)
        return Rows.of(*self.chunks(), chunk)
