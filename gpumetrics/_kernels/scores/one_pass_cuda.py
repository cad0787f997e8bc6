"""The launch through which all that read the same class scores share one survey of them."""

import functools
import operator
from typing import Any, NamedTuple

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.scores.survey import Need, needs_float64
from gpumetrics._kernels.shared.tally_cuda import plan_tally, power_of_two_lanes
from gpumetrics._runtime.arguments import PACKET_BYTES
from gpumetrics._runtime.launcher import BLOCK, FLOATS, Kernel, combinations
from gpumetrics._runtime.launches import Grid, Launch, Launches, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_IN_FLOAT32 = combinations(FLOATS[:-1], ["float32"])
SURVEY_SCORES = Kernel(
    "_kernels/scores/one_pass.cu", "survey_scores", _IN_FLOAT32 + combinations(FLOATS, ["float64"])
)
SURVEY_PLANES = Kernel("_kernels/scores/one_pass.cu", "survey_planes", combinations(FLOATS))

# As one_pass.cu.
COUNTS_CLASSES, COUNTS_PAIRS = -1, -2
_MOST_READERS = 6

MOST_CLASSES = 1 << 30  # the kernels count them in 32 bits
_SHARED_BYTES = 46 << 10  # under the default limit, beside the static arrays
_PACKETS_PER_THREAD = 16  # enough to outweigh the merging within a team
_PACKETS_FOR_A_BLOCK = 8 * BLOCK
_MOST_STAGED_BYTES = 128  # of a sample


class Reader(NamedTuple):
    """One statistic's part in the pass. The last four are for a term."""

    faults: Faults
    needs: int
    kind: int
    probabilities: bool
    rules_out: bool
    counts: Array
    weights: Array
    term_options: tuple[int, float, float] = (0, 0.0, 0.0)  # k, epsilon and sum_tolerance
    totals: Array = None
    irregular: Array = None
    scratch: Array = None


class _Layout(NamedTuple):
    """How the scores lie, whatever their number of rows."""

    dtype: Any
    classes: int
    entries: int
    team: int  # threads per sample
    stages: bool
    has_aligned_planes: bool


def one_pass(samples: Samples, reader: Reader) -> Launches:
    return Launches([_Survey(_layout_of(samples.pred), (reader,)).launch()])


def _layout_of(scores: Array) -> _Layout:
    (_, classes, entries), size = scores.shape, scores.itemsize
    row_stride, class_stride, entry_stride = scores.strides
    sample_bytes, is_aligned = classes * size, scores.data.ptr % PACKET_BYTES == 0
    is_dense = (class_stride, row_stride) == (size, entries * sample_bytes) and (
        entries == 1 or entry_stride == sample_bytes
    )
    # Whole packets are read well enough as they lie, and would share banks in shared memory.
    is_short = sample_bytes < _MOST_STAGED_BYTES and sample_bytes % PACKET_BYTES != 0
    stages = is_aligned and is_dense and is_short
    steps = row_stride, class_stride, entries * size
    has_planes = entry_stride == size and not any(step % PACKET_BYTES for step in steps)
    packets = sample_bytes // PACKET_BYTES
    team = power_of_two_lanes(max(packets // _PACKETS_PER_THREAD, min(packets // 4, 4)))
    if stages or abs(entry_stride if entries > 1 else row_stride) < abs(class_stride):
        team = 1  # so that neighbouring threads read neighbouring memory
    elif packets >= _PACKETS_FOR_A_BLOCK:
        team = BLOCK
    return _Layout(scores.dtype, classes, entries, team, stages, is_aligned and has_planes)


class _Survey(NamedTuple):
    layout: _Layout
    readers: tuple[Reader, ...]

    def fused(self, other: Any) -> Launch | None:
        if not isinstance(other, _Survey) or len(self.readers + other.readers) > _MOST_READERS:
            return None
        return _Survey(self.layout, self.readers + other.readers).launch()

    def launch(self) -> Launch:
        dtype, classes, entries, team, stages, has_aligned_planes = self.layout
        needs = functools.reduce(operator.or_, (reader.needs for reader in self.readers))
        fields, shared_bytes = self._packed(BLOCK * classes * dtype.itemsize if stages else 0)
        no_rows = Samples(cupy.empty((0, 1)), cupy.empty((0, 1, 1)))
        arguments: tuple[Any, ...] = no_rows, self.readers[0].faults, fields
        if has_aligned_planes and needs == Need.LABEL:
            kernel, variant = SURVEY_PLANES, (dtype.name,)
            grid = Grid(entries * dtype.itemsize, BLOCK * PACKET_BYTES)
        else:
            real = "float64" if needs_float64(needs, classes, dtype.itemsize) else "float32"
            kernel, variant = SURVEY_SCORES, (dtype.name, real)  # type: ignore[assignment]
            grid, arguments = Grid(entries * team), (*arguments, int(needs), team, stages)
        bound = bind_launch(kernel, grid, *arguments, variant=variant, shared_bytes=shared_bytes)
        return bound.launches[0]._replace(fusable=self)

    def _packed(self, used: int) -> tuple[list[float], int]:
        """The fields of `Readers`, and all the shared memory, of which some is `used` already."""
        of_totals = [8 * BLOCK * (reader.totals is not None) for reader in self.readers]
        room = (_SHARED_BYTES - used - sum(of_totals)) // len(self.readers) - 8  # to align each
        rows = []
        for reader, totals_bytes in zip(self.readers, of_totals, strict=True):
            plan = plan_tally(reader, room)
            first_batches = reader.faults.slots(reader.counts)
            tables = map(_address, (first_batches, reader.counts, reader.weights))
            sums = map(_address, (reader.totals, reader.irregular, reader.scratch))
            rules = reader.kind, reader.probabilities, reader.rules_out, *reader.term_options
            rows.append(
                [*rules, *tables, plan.cells, plan.copies, used + totals_bytes, *sums, used]
            )
            used += totals_bytes + -(-plan.shared_bytes // 8) * 8
        rows += [[0] * len(rows[0])] * (_MOST_READERS - len(rows))
        return [len(self.readers), *(field for row in rows for field in row)], used


def _address(array: Array) -> int:
    return 0 if array is None else int(array.data.ptr)
