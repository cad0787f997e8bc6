"""A Store as plain Python values and back. docs/checkpoints.md describes the format."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.batch import Layout
from gpumetrics._streaming.plan import Plan, describe_difference
from gpumetrics._streaming.store import DataKind, Store

FORMAT = "gpumetrics.Accumulator"
VERSION = 1


def save(store: Store, plan: Plan) -> dict[str, Any]:
    host, kind = store.on_host(), store.kind
    checkpoint = {
        "format": FORMAT,
        "version": VERSION,
        "configuration": plan.configuration(),
        "kind": None if kind is None else [*kind.layout, kind.true, kind.pred],
        "batches": host.batches,
        "faults": host.known_faults,
        "states": {
            key: {name: _each(_encode, value) for name, value in state.items()}
            for key, state in host.states.items()
        },
    }
    return {**checkpoint, "checksum": _checksum(checkpoint)}


def load(checkpoint: Mapping[str, Any], plan: Plan) -> Store:
    if not isinstance(checkpoint, Mapping) or checkpoint.get("format") != FORMAT:
        raise ValueError("This is not the state_dict of an Accumulator, or only a part of one.")
    version = checkpoint.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"The state has format {version}, and this gpumetrics reads {VERSION}. Upgrade it."
        )
    content = {name: value for name, value in checkpoint.items() if name != "checksum"}
    if checkpoint.get("checksum") != _checksum(content):
        raise ValueError("The state is truncated or altered: its checksum does not match.")
    if difference := describe_difference(plan.configuration(), checkpoint["configuration"]):
        raise ValueError(f"The state was saved with another configuration: {difference}.")
    store = Store()
    if checkpoint["kind"] is not None:
        form, width, true, pred = checkpoint["kind"]
        store.kind = DataKind(Layout(form, width), true, pred)
    store.batches, store.known_faults = checkpoint["batches"], dict(checkpoint["faults"])
    store.states = {
        key: {name: _each(_decode, value) for name, value in state.items()}
        for key, state in checkpoint["states"].items()
    }
    return store


def _each(convert: Any, value: Any) -> Any:
    return [convert(part) for part in value] if isinstance(value, list) else convert(value)


def _encode(array: HostArray) -> dict[str, Any]:
    """Empty data is a list too, since torch's safe loader refuses empty bytes."""
    data = array.tobytes() if array.size and array.dtype != object else array.ravel().tolist()
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": data}


def _decode(record: Mapping[str, Any]) -> HostArray:
    data, dtype = record["data"], np.dtype(record["dtype"])
    flat = np.frombuffer(data, dtype) if isinstance(data, bytes) else np.array(data, dtype)
    return flat.astype(dtype.newbyteorder("=")).reshape(record["shape"])


def _checksum(value: Any, running: int = 0) -> int:
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple):
        for item in (len(value), *value):
            running = _checksum(item, running)
        return running
    return zlib.crc32(value if isinstance(value, bytes) else ascii(value).encode(), running)
