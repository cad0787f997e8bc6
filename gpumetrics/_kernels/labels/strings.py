"""Fixed-width strings reduced to a few examples, with no Python object per row."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.threads import even_slices, parallel_map

_SLOT_BITS = 16
_CHUNK_BYTES = 1 << 20
_MULTIPLIER = 0x9E3779B1  # odd, with well-mixed bits


def string_examples(strings: HostArray) -> tuple[HostArray, HostArray]:
    """A short array that holds every distinct string, and each input's index in it.

    Strings with the same hash share one example. One that collides with it is listed separately.
    """
    dtype = strings.dtype if strings.itemsize else f"{strings.dtype.kind}1"  # 0 has no characters
    flat = np.ascontiguousarray(strings, dtype).reshape(-1)
    character = np.uint32 if flat.dtype.kind == "U" else np.uint8
    characters: HostArray = flat.view(character).reshape(len(flat), -1)
    factors = np.full(characters.shape[1], _MULTIPLIER, np.uint32).cumprod(dtype=np.uint32)
    chunks = even_slices(len(flat), _CHUNK_BYTES // flat.itemsize)
    codes, row_of_slot = np.empty(len(flat), np.int64), np.full(1 << _SLOT_BITS, -1)

    def hash_chunk(rows: slice) -> None:
        codes[rows] = np.einsum("nc,c->n", characters[rows], factors) >> (32 - _SLOT_BITS)
        row_of_slot[codes[rows]] = np.arange(rows.start, rows.stop)

    parallel_map(hash_chunk, chunks)
    is_used = row_of_slot >= 0
    shared, code_of_slot = row_of_slot[is_used], is_used.cumsum() - 1
    examples = characters[shared]

    def find_collisions(rows: slice) -> HostArray:
        codes[rows] = code_of_slot[codes[rows]]
        differs = examples.take(codes[rows], axis=0) != characters[rows]
        return rows.start + np.flatnonzero(differs.any(axis=1) if differs.any() else [])

    collisions = np.concat(parallel_map(find_collisions, chunks))
    codes[collisions] = len(shared) + np.arange(len(collisions))
    return flat[np.append(shared, collisions)], codes.reshape(strings.shape)
