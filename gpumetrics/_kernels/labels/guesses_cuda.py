"""Guesses about the labels in one launch each, which leave their answers on the device."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.labels.encoding_cuda import KEY_TYPES, LABELS_PER_BLOCK, key_type
from gpumetrics._runtime.launcher import Kernel, blocks_for, combinations
from gpumetrics._state.samples import Samples

_IGNORED = -1

GUESS_LABEL_RANGE = Kernel("_kernels/labels/guesses.cu", "guess_label_range")
ENCODE_TWO_LABELS = Kernel(
    "_kernels/labels/guesses.cu", "encode_two_labels", combinations(KEY_TYPES)
)


def guess_label_range(samples: Samples) -> Array:
    label_range = cupy.empty(2, cupy.int64)
    GUESS_LABEL_RANGE(1, samples, label_range)
    return label_range


def encode_two_labels(samples: Samples) -> tuple[Samples, Array]:
    true = samples.true
    codes, pair = cupy.empty(true.shape, cupy.int8), cupy.empty(2, cupy.int64)
    # Each block reads the strided sample, so it gets enough labels to outweigh that.
    blocks = blocks_for(len(true), per_block=8 * LABELS_PER_BLOCK)
    ENCODE_TWO_LABELS(blocks, samples, codes, pair, variant=(key_type(true),))
    ignored = _IGNORED if samples.may_ignore else None
    return samples._replace(true=codes, ignore_index=ignored), pair
