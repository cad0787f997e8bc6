"""This process's rank in a group, and its share of the rows."""

import sys
from typing import Any

from gpumetrics._inputs.options import check_number


def has_process_group() -> bool:
    """Whoever made one has imported torch, so this need not."""
    dist = sys.modules.get("torch.distributed")
    return dist is not None and bool(dist.is_available() and dist.is_initialized())


def rank_and_size(group: Any) -> tuple[int, int]:
    if not has_process_group():
        return 0, 1
    dist = sys.modules["torch.distributed"]
    if (rank := dist.get_rank(group)) < 0:
        raise ValueError("This process is not in group. Call this only on the group's ranks.")
    return rank, dist.get_world_size(group)


def shard(n: int, group: Any = None) -> range:
    """This rank's indices of `range(n)`. Every index goes to exactly one rank.

    torch's DistributedSampler pads the shards to one length, and so counts some rows twice.
    These differ in length by at most one, and some are empty if there are more ranks than rows.

    Parameters
    ----------
    n : int
        The number of rows.
    group : torch.distributed.ProcessGroup, optional
        By default all ranks. With no process group, this process gets every index.

    Returns
    -------
    range
        Consecutive indices, which also serve as a DataLoader's `sampler`.

    See Also
    --------
    gpumetrics.distributed.all_reduce : Brings the shards' metrics together.

    Examples
    --------
    >>> from gpumetrics.distributed import shard
    >>> shard(3)
    range(0, 3)
    """
    check_number("n", n, 0, integer=True)
    rank, size = rank_and_size(group)
    return range(int(n) * rank // size, int(n) * (rank + 1) // size)
