"""Guesses about the labels from a strided sample, which spare the passes that would find them.

The kernel that uses a guess checks every label against it, so a wrong guess only costs time. On
CUDA a guess stays on the device, where that kernel reads it, and the host does not wait for it.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gpumetrics._arrays.download import Download
from gpumetrics._arrays.libraries import Array, HostArray, dtype_name, namespace, to_numpy
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record
from gpumetrics._state.samples import Samples, zero_unless

R = TypeVar("R", bound=Record)

# guesses.cu has the same.
SAMPLED_ROWS = 2048
_LOWEST = -128  # of a label range; lower labels are more likely few and far apart
_NEITHER = 2


def strided_sample(samples: Samples) -> Samples:
    rows = samples.true.shape[0]
    return samples if rows <= SAMPLED_ROWS else samples.part(np.s_[:: -(-rows // SAMPLED_ROWS)])


@primitive(cuda="guesses_cuda")
def guess_label_range(samples: Samples) -> Array:
    """The start and length of a range of integers that likely holds every true and predicted label.

    The length is 0 if they look too far apart for a table. There is at least one row.
    """
    rows, sample = samples.true.shape[0], strided_sample(samples)
    sides, keep = (sample.true, sample.pred[:, 0, :]), sample.kept()
    if keep is not None:
        sides = zero_unless(keep, sides[0]), zero_unless(keep, sides[1])
    seen = np.concatenate(list(map(to_numpy, sides)), dtype=np.float64)
    low, high = seen.item(seen.argmin()), seen.item(seen.argmax())  # quicker than min and max
    # Kernels read labels as int64, in which the greatest uint64 labels would be negative ones.
    may_wrap = low < 0 and "uint64" in map(dtype_name, sides)
    if may_wrap or not (low >= _LOWEST and high < 4 * rows + 256):
        return np.zeros(2, np.int64)
    first, stop = min(int(low), 0), int(high) + 1
    if rows > SAMPLED_ROWS:  # a margin for labels that the sample missed
        first, stop = first + first // 8, max(16, stop + stop // 8 + 1)
    return np.array([first, stop - first])


@primitive(cuda="guesses_cuda")
def encode_two_labels(samples: Samples) -> tuple[Samples, Array] | None:
    """The samples with y_true as 0, 1 or (for any other label) 2, and the labels behind 0 and 1.

    Those are two whole numbers, in order. Both occur, unless they are 0 and 1, or -1 and 1. May be
    None if the strided sample shows other labels. There is one label per row, and at least one row.
    """
    xp, sample = namespace(samples.true), strided_sample(samples)
    seen, keep = to_numpy(comparable(sample.true)), sample.kept()
    pair = _pair_of(np.unique(seen if keep is None else seen[to_numpy(keep)]))
    if pair is None:
        return None
    is_low, is_high = (xp.astype(samples.true == label, xp.int8) for label in pair.tolist())
    codes = _NEITHER - is_low - is_low - is_high
    return samples._replace(true=codes, mask=samples.kept(), ignore_index=None), pair


def _pair_of(distinct: HostArray) -> HostArray | None:
    labels = distinct.tolist()
    if len(labels) > 2 or not all(abs(label) < 2**62 and label % 1 == 0 for label in labels):
        return None
    if len(labels) < 2:
        labels = [-1 if labels == [-1] else 0, 1]
    return np.array(labels, np.int64)


def try_on_device(
    collect: Callable[..., R], faults: Faults, guess: Array
) -> tuple[R | None, HostArray]:
    """The state of `collect(faults=...)`, or None if a fault shows the guess wrong; and the guess.

    One wait brings the faults, the guess and, in a call that ends with this batch, the state.
    """
    download = faults.download or Download()
    guess_on_host, trial = download.add(guess), Faults(download=download)
    state = collect(faults=trial)
    fetched = trial.fetch(state if faults.download else None)
    return None if trial.found() else fetched or state, guess_on_host()
