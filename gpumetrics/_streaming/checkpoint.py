"""A Store as plain Python values and back. docs/checkpoint-format.md describes the format."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpumetrics._arrays.context import HOST
from gpumetrics._arrays.libraries import HostArray
from gpumetrics._streaming.migration import arguments_from_format_1, from_format_1
from gpumetrics._streaming.plan import Plan, describe_difference
from gpumetrics._streaming.store import Store

FORMAT = "gpumetrics.Accumulator"
VERSION = 2


def save(store: Store, plan: Plan) -> dict[str, Any]:
    checkpoint = {
        "format": FORMAT,
        "version": VERSION,
        "configuration": plan.configuration(),
        **store.contents(lambda state: each_array(_encode, state.map(HOST.take).to_stored())),
    }
    return {**checkpoint, "checksum": _checksum(checkpoint)}


def load(checkpoint: Mapping[str, Any], plan: Plan, example: Store) -> Store:
    """A new store of the example's sort."""
    contents = _decoded(checkpoint)
    if contents["version"] == 1:
        contents = from_format_1(contents, plan)
    if difference := describe_difference(plan.configuration(), contents["configuration"]):
        raise ValueError(f"The state was saved with another configuration: {difference}.")
    return example.holding(contents, HOST)


def pickled_arguments(pickled: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metrics and options under which a pickled Accumulator's state opens."""
    metrics, options, state = pickled["metrics"], pickled["options"], pickled["state"]
    if state["version"] == 1:
        return arguments_from_format_1(_decoded(state), metrics, options)
    return metrics, options


def _decoded(checkpoint: Mapping[str, Any]) -> Mapping[str, Any]:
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
    states = {key: each_array(_decode, arrays) for key, arrays in checkpoint["states"].items()}
    return {**checkpoint, "states": states}


def each_array(convert: Callable[[Any], Any], arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: list(map(convert, value)) if isinstance(value, list) else convert(value)
        for name, value in arrays.items()
    }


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
