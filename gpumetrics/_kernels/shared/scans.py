"""Running sums and selection along 1-D arrays, whose CUDA forms are deterministic."""

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._runtime.dispatch import primitive


@primitive(cuda="scans_cuda")
def running_sums(positive: Array, negative: Array) -> tuple[Array, Array]:
    """Each from 0, so one entry longer. They never fall unless a weight is negative."""
    xp = namespace(positive)
    return (
        xp.cumulative_sum(positive, include_initial=True),
        xp.cumulative_sum(negative, include_initial=True),
    )


@primitive(cuda="scans_cuda")
def nonzero_indices(values: Array) -> Array:
    """Waits for the device."""
    return namespace(values).nonzero(values)[0]


@primitive(cuda="scans_cuda")
def nonzero_range(values: Array) -> range:
    """From the first value that is not zero through the last. Waits for the device."""
    xp = namespace(values)
    marks = xp.astype(values, xp.bool, copy=False)
    if not xp.any(marks):
        return range(0)
    marks = xp.astype(marks, xp.int8)
    return range(int(xp.argmax(marks)), marks.shape[0] - int(xp.argmax(xp.flip(marks))))
