"""Merging an Accumulator up a tree of ranks, and sending the result back down."""

from typing import Any

from gpumetrics._arrays.context import HOST
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._streaming.accumulator import Accumulator
from gpumetrics._streaming.plan import describe_difference
from gpumetrics._streaming.store import Store
from gpumetrics.distributed._ranks import has_process_group, rank_and_size


def all_reduce(acc: Accumulator, group: Any = None) -> Accumulator:
    """A new Accumulator that holds every rank's data. `acc` stays as it is.

    Every rank of the group must call this, also one that has no data. All get the same state, bit
    for bit. Configurations or kinds of data that differ raise here on every rank, and bad samples
    that any rank's GPU flagged raise in `compute` on every rank.

    Parameters
    ----------
    acc : Accumulator
        This rank's data.
    group : torch.distributed.ProcessGroup, optional
        By default all ranks. With no process group, the result is a copy.

    Returns
    -------
    Accumulator
        Its `compute` gives the metrics of all the data.

    See Also
    --------
    gpumetrics.distributed.shard : Splits the rows among the ranks.

    Examples
    --------
    >>> from gpumetrics import Accumulator
    >>> from gpumetrics.distributed import all_reduce
    >>> accumulator = Accumulator(["accuracy"])
    >>> accumulator.update([0, 1], [0, 0])
    >>> all_reduce(accumulator).compute()
    {'accuracy': 0.5}
    """
    store = _store_of_all_ranks(acc, group) if has_process_group() else _checked(acc)._store
    result = acc._emptied()
    result._store.merge(store)
    result._store.like = acc._store.like
    return result


def _checked(acc: object) -> Accumulator:
    if not isinstance(acc, Accumulator):
        raise TypeError(f"acc must be an Accumulator, not {type(acc).__name__}.")
    return acc


def _copy(store: Store) -> Store:
    copy = store.empty()
    copy.merge(store)
    return copy


def _tree(rank: int, size: int) -> tuple[list[int], int]:
    """A rank's children and parent in a binomial tree, which keeps the data in order of rank."""
    span = rank & -rank if rank else size
    children = [rank + 2**level for level in range((span - 1).bit_length())]
    return [child for child in children if child < size], rank - span


def _store_of_all_ranks(acc: Accumulator, group: Any) -> Store:
    """An error travels in place of the data, so no rank is left waiting for one that raised."""
    import torch

    from gpumetrics.distributed._link import Link
    from gpumetrics.distributed._message import pack, pack_error, unpack

    rank, size = rank_and_size(group)
    children, parent = _tree(rank, size)
    link = Link(group, acc._store.context if isinstance(acc, Accumulator) else HOST)
    unread = iter(children)
    try:
        store, ours = _copy(_checked(acc)._store), acc._plan.configuration()
        with choose_device([torch.empty(0, device=link.device)]) as context:
            store.move_to(context)
            for child in unread:
                contents = unpack(link.receive(child))
                _require_configuration(rank, ours, child, contents["configuration"])
                other = store.holding(contents, context)
                if other.kind is not None:
                    store.require_kind(other.kind, f"Rank {child} or a later one")
                store.merge(other)
            message = pack(store, ours, link.device)
    except Exception as error:
        message = pack_error(error, link.device)
    for child in unread:
        link.receive(child)
    if rank:
        link.send(message, parent)
    message = link.broadcast(None if rank else message)
    with choose_device([message.payload]) as context:
        contents = unpack(message)
        return acc._store.holding(contents, context)


def _require_configuration(
    rank: int, ours: dict[str, Any], child: int, theirs: dict[str, Any]
) -> None:
    if difference := describe_difference(ours, theirs):
        raise ValueError(
            f"The accumulators of rank {rank} (here) and rank {child} (there) have different "
            f"configurations: {difference}. Give every rank the same metrics and options."
        )
