"""A Store as one tensor of bytes: a JSON manifest, then its arrays. Nothing is pickled."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from gpumetrics._arrays.libraries import Array, convert_like, dtype_name, is_torch, namespace
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.batch import Layout
from gpumetrics._streaming.store import DataKind, Store

_ALIGNMENT = 16  # of every array, for the kernels' widest loads
_ERRORS = (InvalidArgumentError, ValueError, TypeError, RuntimeError)


class Message(NamedTuple):
    manifest_length: int
    payload: Any  # a uint8 tensor


def pack(store: Store, configuration: Mapping[str, Any], device: Any) -> Message:
    """Call inside the store's place."""
    writer, kind = _Writer(device), store.kind
    manifest = {
        "configuration": configuration,
        "kind": None if kind is None else [*kind.layout, kind.true, kind.pred],
        "batches": store.batches,
        "faults": store.faults(),
        "states": {
            key: {name: writer.add(name, value) for name, value in state.items()}
            for key, state in store.states.items()
        },
    }
    return writer.finish(manifest)


def pack_error(error: Exception, device: Any) -> Message:
    category = next((kind for kind in _ERRORS if isinstance(error, kind)), RuntimeError)
    text = str(error) if isinstance(error, category) else repr(error)
    return _Writer(device).finish({"error": [_ERRORS.index(category), text]})


def unpack(message: Message, place: Any) -> tuple[Store, dict[str, Any]]:
    """The store, sharing the message's memory, and its configuration; or raises the error sent.

    Call inside `place`.
    """
    length, payload = message
    manifest = json.loads(payload[:length].numpy(force=True).tobytes())
    if "error" in manifest:
        category, text = manifest["error"]
        raise _ERRORS[category](text)
    arrays = payload[length + -length % _ALIGNMENT :]

    def read(name: str, record: Any) -> Any:
        if isinstance(record, list):
            return [read(name, part) for part in record]
        if "items" in record:
            return np.array(record["items"], object)
        raw = arrays[record["start"] : record["stop"]]
        if name.endswith("classes"):
            return np.frombuffer(raw.numpy(force=True).tobytes(), record["dtype"])
        return place.take(raw.view(getattr(torch, record["dtype"])).reshape(record["shape"]))

    store = Store()
    store.place, store.batches, store.known_faults = place, manifest["batches"], manifest["faults"]
    if manifest["kind"] is not None:
        form, width, true, pred = manifest["kind"]
        store.kind = DataKind(Layout(form, width), true, pred)
    store.states = {
        key: {name: read(name, record) for name, record in state.items()}
        for key, state in manifest["states"].items()
    }
    return store, manifest["configuration"]


class _Writer:
    def __init__(self, device: Any) -> None:
        self._padding = torch.zeros(_ALIGNMENT, dtype=torch.uint8, device=device)
        self._parts: list[Any] = []
        self._length = 0

    def add(self, name: str, value: Any) -> Any:
        """The record by which a state's array, or list of them, is found again."""
        if isinstance(value, list):
            return [self.add(name, part) for part in value]
        if not name.endswith("classes"):
            record, raw = {"dtype": dtype_name(value), "shape": list(value.shape)}, _bytes_of(value)
        elif value.dtype == object:
            return {"items": _plain_labels(value)}
        else:
            record, raw = {"dtype": value.dtype.str}, _bytes_of(value)
        start, (data, padding) = self._length, self._padded(raw)
        self._parts += [data, padding]
        self._length += len(data) + len(padding)
        return {**record, "start": start, "stop": start + len(data)}

    def finish(self, manifest: Mapping[str, Any]) -> Message:
        text = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
        return Message(len(text), torch.cat([*self._padded(text), *self._parts]))

    def _padded(self, raw: Array) -> tuple[Any, Any]:
        data = convert_like(raw, self._padding)
        return data, self._padding[: -len(data) % _ALIGNMENT]


def _bytes_of(array: Array) -> Array:
    if is_torch(array):  # `contiguous` would leave a single element with any stride
        return array.reshape(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8)
    return namespace(array).ascontiguousarray(array).reshape(-1).view(np.uint8)


def _plain_labels(classes: Array) -> list[Any]:
    labels = classes.tolist()
    if labels and not isinstance(labels[0], int | float):
        raise TypeError(
            f"Labels such as {labels[0]!r} cannot be sent between ranks. Use numbers or strings."
        )
    return labels
