"""What the peers built on torch share."""

from functools import partial

import torch

from gpumetrics._runtime.threads import worker_count

torch.set_num_threads(worker_count())  # by default it counts only physical cores


def on_tensors(function, device, *arrays, **options):
    if any(array.dtype.kind == "U" for array in arrays):
        return []
    return [partial(function, *map(device.tensor, arrays), **options)]


def count_classes(true):
    return len(set(true[:10_000].tolist()))  # the data starts with one row of each


def epoch(metrics, logits, true, updates, compute):
    """A call that only updates, and returns the function that gives the values."""

    def call():
        for metric in metrics:
            metric.reset()
        for _ in range(updates):
            for metric in metrics:
                metric.update(logits, true)
        return compute

    return call
