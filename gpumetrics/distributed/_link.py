"""Messages between the ranks of a group."""

from typing import Any

import torch
import torch.distributed as dist

from gpumetrics._arrays.context import DeviceContext
from gpumetrics.distributed._message import Message


class Link:
    """A message goes as two tensors: its lengths, and then its bytes."""

    def __init__(self, group: Any, data_context: DeviceContext) -> None:
        self._group = dist.group.WORLD if group is None else group
        self.device = _device_for(self._group, data_context)

    def send(self, message: Message, rank: int) -> None:
        for tensor in (self._lengths(message), message.payload):
            dist.send(tensor, self._global(rank), group=self._group)

    def receive(self, rank: int) -> Message:
        return self._filled(lambda into: dist.recv(into, self._global(rank), group=self._group))

    def broadcast(self, message: Message | None) -> Message:
        """From rank 0, the only one that passes a message."""

        def share(tensor: Any) -> None:
            dist.broadcast(tensor, self._global(0), group=self._group)

        if message is None:
            return self._filled(share)
        share(self._lengths(message))
        share(message.payload)
        return message

    def _global(self, rank: int) -> int:
        return dist.get_global_rank(self._group, rank)

    def _lengths(self, message: Message) -> Any:
        return torch.tensor([message.manifest_length, len(message.payload)], device=self.device)

    def _filled(self, fill: Any) -> Message:
        fill(lengths := torch.empty(2, dtype=torch.int64, device=self.device))
        manifest_length, length = lengths.tolist()
        fill(payload := torch.empty(length, dtype=torch.uint8, device=self.device))
        return Message(manifest_length, payload)


def _device_for(group: Any, data_context: DeviceContext) -> Any:
    """The kind of device depends on the group alone, since all ranks must use one back end."""
    kinds = [entry.partition(":")[0] for entry in dist.get_backend_config(group).split(",")]
    if "cpu" in kinds:
        return torch.device("cpu")
    if group.bound_device_id is not None:
        return group.bound_device_id
    data_device = data_context.name.removeprefix("torch:")
    return torch.device(data_device if data_device.startswith(kinds[0]) else kinds[0])
