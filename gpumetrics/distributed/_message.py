"""A Store as one tensor of bytes: a JSON manifest, then its arrays. Nothing is pickled."""

import functools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from gpumetrics._arrays.libraries import Array, convert_like, dtype_name, is_torch, namespace
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._statistics.base import State
from gpumetrics._streaming.checkpoint import each_array
from gpumetrics._streaming.store import Store

_ALIGNMENT = 16  # of every array, for the kernels' widest loads
_ERRORS = (InvalidArgumentError, ValueError, TypeError, RuntimeError)


class Message(NamedTuple):
    manifest_length: int
    payload: Any  # a uint8 tensor


def pack(store: Store, configuration: Mapping[str, Any], device: Any) -> Message:
    """Call inside the store's context."""
    writer = _Writer(device)
    return writer.finish({"configuration": configuration, **store.contents(writer.add_state)})


def pack_error(error: Exception, device: Any) -> Message:
    category = next((kind for kind in _ERRORS if isinstance(error, kind)), RuntimeError)
    text = str(error) if isinstance(error, category) else repr(error)
    return _Writer(device).finish({"error": [_ERRORS.index(category), text]})


def unpack(message: Message) -> dict[str, Any]:
    """The configuration, and a Store's contents in the message's memory; or raises its error."""
    length, payload = message
    manifest = json.loads(payload[:length].numpy(force=True).tobytes())
    if "error" in manifest:
        category, text = manifest["error"]
        raise _ERRORS[category](text)
    arrays = payload[length + -length % _ALIGNMENT :]

    def read(record: Any) -> Any:
        if "items" in record:
            return np.array(record["items"], object)
        raw = arrays[record["start"] : record["stop"]]
        if "shape" not in record:
            return np.frombuffer(raw.numpy(force=True).tobytes(), record["dtype"])
        return raw.view(getattr(torch, record["dtype"])).reshape(record["shape"])

    states = {key: each_array(read, records) for key, records in manifest["states"].items()}
    return manifest | {"states": states}


class _Writer:
    def __init__(self, device: Any) -> None:
        self._padding = torch.zeros(_ALIGNMENT, dtype=torch.uint8, device=device)
        self._parts: list[Any] = []
        self._length = 0

    def add_state(self, state: State) -> dict[str, Any]:
        """The records by which its arrays are found again."""
        labels = {"keys", *state.labels()}
        records: dict[str, Any] = {}
        for name, arrays in state.to_stored().items():
            add = functools.partial(self._add, holds_labels=name.rpartition("/")[2] in labels)
            records |= each_array(add, {name: arrays})
        return records

    def _add(self, value: Array, holds_labels: bool) -> dict[str, Any]:
        if not holds_labels:
            record, raw = {"dtype": dtype_name(value), "shape": list(value.shape)}, _bytes_of(value)
        elif value.dtype == object:
            return {"items": value.tolist()}
        else:
            record, raw = {"dtype": value.dtype.str}, _bytes_of(value)
        start, (data, padding) = self._length, self._padded(raw)
        self._parts += [data, padding]
        self._length += len(data) + len(padding)
        return {**record, "start": start, "stop": start + len(data)}

    def finish(self, manifest: Mapping[str, Any]) -> Message:
        text = np.frombuffer(json.dumps(manifest, default=_refuse_label).encode(), np.uint8)
        return Message(len(text), torch.cat([*self._padded(text), *self._parts]))

    def _padded(self, raw: Array) -> tuple[Any, Any]:
        data = convert_like(raw, self._padding)
        return data, self._padding[: -len(data) % _ALIGNMENT]


def _bytes_of(array: Array) -> Array:
    if is_torch(array):  # `contiguous` would leave a single element with any stride
        return array.reshape(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8)
    return namespace(array).ascontiguousarray(array).reshape(-1).view(np.uint8)


def _refuse_label(label: object) -> NoReturn:
    raise TypeError(
        f"Labels such as {label!r} cannot be sent between ranks. Use numbers or strings."
    )
