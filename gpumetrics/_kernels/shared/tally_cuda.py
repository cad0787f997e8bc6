"""The host's side of tally.cuh."""

from typing import Any, NamedTuple

from gpumetrics._runtime.launcher import WARP

SHARED_BYTES = 40 << 10  # under the default limit, beside a kernel's static arrays
_SPARE_COPY_BYTES = 16 << 10  # more copies are not worth fewer resident blocks


class TallyPlan(NamedTuple):
    """The shared memory that a `Tally` may use."""

    cells: int
    copies: int
    shared_bytes: int


def plan_tally(tables: Any, room: int = SHARED_BYTES) -> TallyPlan:
    """For anything with `counts` and `weights`."""
    cells = tables.counts.size
    copy_bytes = cells * (4 if tables.weights is None else 12)
    if not 0 < copy_bytes <= room:
        return TallyPlan(cells, 0, 0)
    copies = power_of_two_lanes(min(room, _SPARE_COPY_BYTES) // copy_bytes)
    return TallyPlan(cells, copies, copies * copy_bytes)


def power_of_two_lanes(wanted: int) -> int:
    return 1 << (min(WARP, max(1, wanted)).bit_length() - 1)
