"""What a glance at a few of the labels says of them all. Whoever counts on it checks every label.

That spares nearly all data the passes that finding its labels takes. On CUDA a guess stays on the
device, where the next kernel reads it, so the host need not wait for it.
"""

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, dtype_name, namespace, to_numpy
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.samples import Samples, zero_unless

# guesses.cu has the same.
GLANCE = 2048  # rows
_LOWEST = -128  # of a window; labels further down are more likely few and far apart
_NEITHER = 2
_HOST_CHUNK = 1 << 17


def glance_at(samples: Samples) -> Samples:
    return samples.part(slice(None, None, -(-samples.true.shape[0] // GLANCE)))


@primitive(cuda="guesses_cuda")
def guess_window(samples: Samples) -> Array:
    """The first and the number of consecutive integers that hold all true and predicted labels.

    The number is 0 if they look too far apart for a table. There is at least one row.
    """
    xp, rows = namespace(samples.true), samples.true.shape[0]
    step, keep = -(-rows // GLANCE), None
    if samples.mask is not None or samples.ignore_index is not None:
        keep = glance_at(samples).kept()
    sides = samples.true[::step, :], samples.pred[::step, 0, :]
    if xp is np and keep is None:
        seen = np.concatenate(sides, dtype=np.float64)
    else:
        wide = [zero_unless(keep, xp.astype(side, xp.float64)) for side in sides]
        seen = to_numpy(xp.concat(wide))
    low, high = seen.item(seen.argmin()), seen.item(seen.argmax())  # quicker than min and max
    # Seen as signed, the greatest unsigned labels would pass for negative ones.
    is_unsigned = low < 0 and "uint64" in map(dtype_name, sides)
    if is_unsigned or not (low >= _LOWEST and high < 4 * rows + 256):
        return np.zeros(2, np.int64)
    first, stop = min(int(low), 0), int(high) + 1
    if step > 1:  # room for unseen ones
        first, stop = first + first // 8, max(16, stop + stop // 8 + 1)
    return np.array([first, stop - first])


@primitive(cuda="guesses_cuda")
def encode_two_labels(samples: Samples) -> tuple[Samples, Array] | None:
    """The samples with the true labels 0, 1 and, for any other, 2; and what 0 and 1 stand for.

    Those are two whole numbers, in order. Both occur, unless they are 0 and 1, or -1 and 1. May be
    None if there are clearly others. There is one label per row, and at least one row.
    """
    xp, glance = namespace(samples.true), glance_at(samples)
    seen, keep = to_numpy(glance.true), glance.kept()
    pair = _pair_of(np.unique(seen if keep is None else seen[to_numpy(keep)]))
    if pair is None:
        return None
    low, high = pair.tolist()

    def encode(chunk: Samples) -> Array:
        is_low, is_high = (xp.astype(chunk.true == label, xp.int8) for label in (low, high))
        return _NEITHER - is_low - is_low - is_high

    if xp is np:
        labels = samples._replace(pred=samples.true[:, None, :])
        codes = np.concatenate(parallel_map(encode, labels.chunks(elements=_HOST_CHUNK)))
    else:
        codes = encode(samples)
    return samples._replace(true=codes, mask=samples.kept(), ignore_index=None), pair


def _pair_of(distinct: HostArray) -> HostArray | None:
    labels = distinct.tolist()
    if len(labels) > 2 or not all(abs(label) < 2**62 and label % 1 == 0 for label in labels):
        return None
    if len(labels) < 2:
        labels = [-1 if labels == [-1] else 0, 1]
    return np.array(labels, np.int64)
