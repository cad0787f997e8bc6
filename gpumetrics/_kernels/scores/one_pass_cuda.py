"""One launch that reduces each row of class scores, for all the statistics that read them."""

import functools
import operator
from typing import Any, NamedTuple

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.scores.reduction import FLOAT32_FROM, Need
from gpumetrics._kernels.shared.tally_cuda import plan_tally, power_of_two_lanes
from gpumetrics._runtime.arguments import PACKET_BYTES
from gpumetrics._runtime.launcher import BLOCK, FLOATS, Kernel, combinations
from gpumetrics._runtime.launches import Grid, Launch, Launches, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_IN_FLOAT32 = combinations(FLOATS[:-1], ["float32"])
REDUCE_ROWS = Kernel(
    "_kernels/scores/one_pass.cu", "reduce_scores", _IN_FLOAT32 + combinations(FLOATS, ["float64"])
)
ARGMAX_OF_PLANES = Kernel("_kernels/scores/one_pass.cu", "argmax_of_planes", combinations(FLOATS))

# As one_pass.cu.
COUNTS_CLASSES, COUNTS_PAIRS = -1, -2
_MOST_CONSUMERS = 6

MOST_CLASSES = 1 << 30  # the kernels count them in 32 bits
_SHARED_BYTES = 46 << 10  # under the default limit, beside the static arrays
_PACKETS_PER_THREAD = 16  # enough to outweigh the merging within a team
_PACKETS_FOR_A_BLOCK = 8 * BLOCK
_MOST_STAGED_BYTES = 128  # of a sample


class TermRules(NamedTuple):
    k: int = 0
    requires_unit_sum: bool = False
    epsilon: float = 0.0
    sum_tolerance: float = 0.0


class Consumer(NamedTuple):
    """One statistic's part in the pass. The last four are for a term."""

    faults: Faults
    needs: int
    kind: int
    probabilities: bool
    rules_out: bool
    counts: Array
    weights: Array
    term_rules: TermRules = TermRules()
    totals: Array = None
    irregular: Array = None
    scratch: Array = None


class _ScoreLayout(NamedTuple):
    """How the scores lie, whatever their number of rows."""

    dtype: Any
    classes: int
    entries: int
    team: int  # threads per sample
    stages: bool  # short rows are copied to shared memory first
    has_aligned_planes: bool


def one_pass(samples: Samples, consumer: Consumer) -> Launches:
    return Launches([_Pass(_layout_of(samples.pred), (consumer,)).launch()])


def _layout_of(scores: Array) -> _ScoreLayout:
    (_, classes, entries), size = scores.shape, scores.itemsize
    row_stride, class_stride, entry_stride = scores.strides
    sample_bytes, is_aligned = classes * size, scores.data.ptr % PACKET_BYTES == 0
    is_dense = (class_stride, row_stride) == (size, entries * sample_bytes) and (
        entries == 1 or entry_stride == sample_bytes
    )
    # Rows of whole packets load well as they are, and in shared memory would have bank conflicts.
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
    return _ScoreLayout(scores.dtype, classes, entries, team, stages, is_aligned and has_planes)


class _Pass(NamedTuple):
    layout: _ScoreLayout
    consumers: tuple[Consumer, ...]

    def fused(self, other: Any) -> Launch | None:
        if not isinstance(other, _Pass) or len(self.consumers + other.consumers) > _MOST_CONSUMERS:
            return None
        return _Pass(self.layout, self.consumers + other.consumers).launch()

    def launch(self) -> Launch:
        dtype, classes, entries, team, stages, has_aligned_planes = self.layout
        needs = functools.reduce(operator.or_, (consumer.needs for consumer in self.consumers))
        fields, shared_bytes = self._packed(BLOCK * classes * dtype.itemsize if stages else 0)
        no_rows = Samples(cupy.empty((0, 1)), cupy.empty((0, 1, 1)))
        arguments: tuple[Any, ...] = no_rows, self.consumers[0].faults, fields
        if has_aligned_planes and needs == Need.LABEL:
            kernel, variant = ARGMAX_OF_PLANES, (dtype.name,)
            grid = Grid(entries * dtype.itemsize, BLOCK * PACKET_BYTES)
        else:
            real = "float64" if _needs_float64(needs, classes, dtype.itemsize) else "float32"
            kernel, variant = REDUCE_ROWS, (dtype.name, real)  # type: ignore[assignment]
            grid, arguments = Grid(entries * team), (*arguments, int(needs), team, stages)
        bound = bind_launch(kernel, grid, *arguments, variant=variant, shared_bytes=shared_bytes)
        return bound.launches[0]._replace(fusable=self)

    def _packed(self, used: int) -> tuple[list[float], int]:
        """The fields of `Consumers`, and all the shared memory, of which some is `used` already."""
        of_totals = [8 * BLOCK * (consumer.totals is not None) for consumer in self.consumers]
        room = (_SHARED_BYTES - used - sum(of_totals)) // len(self.consumers) - 8  # to align each
        rows = []
        for consumer, totals_bytes in zip(self.consumers, of_totals, strict=True):
            plan = plan_tally(consumer, room)
            first_batches = consumer.faults.slots(consumer.counts)
            tables = map(_address, (first_batches, consumer.counts, consumer.weights))
            sums = map(_address, (consumer.totals, consumer.irregular, consumer.scratch))
            rules = consumer.kind, consumer.probabilities, consumer.rules_out, *consumer.term_rules
            rows.append(
                [*rules, *tables, plan.cells, plan.copies, used + totals_bytes, *sums, used]
            )
            used += totals_bytes + -(-plan.shared_bytes // 8) * 8
        rows += [[0] * len(rows[0])] * (_MOST_CONSUMERS - len(rows))
        return [len(self.consumers), *(field for row in rows for field in row)], used


def _needs_float64(needs: int, classes: int, itemsize: int) -> bool:
    """Comparisons are exact in float32, and the exponentials of many logits may be taken in it."""
    may_round = needs & Need.EXPONENTIALS and classes >= FLOAT32_FROM
    return itemsize == 8 or bool(needs & Need.SUM and not may_round)


def _address(array: Array) -> int:
    return 0 if array is None else int(array.data.ptr)
