"""What differs between array libraries: namespaces, devices, and ways in and out."""

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any  # of any supported library
HostArray: TypeAlias = NDArray[Any]
Namespace: TypeAlias = Any

# How class scores in bfloat16, which NumPy lacks, reach the host's kernels without a copy.
BFLOAT16_BITS = np.dtype([("bfloat16", np.uint16)])

_NUMPY_TYPES = np.ndarray, np.generic
_ADDED_DTYPE = 2  # the `isbuiltin` of those that another package defines
_DLPACK_CUDA = (2, 13)  # device memory, managed memory
_DLPACK_HOST = (1, 3)  # pageable, pinned
_NO_DLPACK = 0  # no device type of DLPack's
_XLA_ALIGNMENT = 16  # bytes; on a GPU it runs no computation on an argument that lacks it


def namespace(array: Array) -> Namespace:
    """The array's Array API functions."""
    if isinstance(array, _NUMPY_TYPES):
        return np
    if is_subclass(array.__class__, "cupy", "ndarray"):  # `is_cupy`, for one call fewer
        return _cupy_namespace()
    return compat.array_namespace(array)


@functools.cache
def _cupy_namespace() -> Namespace:
    from gpumetrics._arrays import cupy_namespace

    return cupy_namespace


def device_of(array: Array) -> Any:
    """What to pass as `device=` to create an array beside this one."""
    return "cpu" if isinstance(array, np.ndarray) else compat.device(_first_shard(array))


def size_of(array: Array) -> int:
    return int(math.prod(array.shape))


def is_all_true(flags: HostArray) -> bool:
    """`flags.all()`, which takes several times as long on a small array."""
    flat = flags.ravel("K")
    return not flat.size or flat.item(flat.argmin())


def is_cupy(value: Any) -> bool:
    return is_subclass(value.__class__, "cupy", "ndarray")


def is_torch(value: Any) -> bool:
    return is_subclass(value.__class__, "torch", "Tensor")


@functools.lru_cache(maxsize=256)  # these are asked a dozen times in every call
def is_subclass(kind: Any, library: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(library), name, ()))


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def is_foreign(value: object) -> bool:
    """Whether this is an array of a library other than NumPy."""
    return not isinstance(value, np.ndarray) and (
        is_torch(value)
        or is_cupy(value)
        or (hasattr(value, "__array_namespace__") and hasattr(value, "__dlpack__"))
    )


def is_sharded(array: Array) -> bool:
    """Whether this is a JAX array split or replicated over devices, which DLPack refuses."""
    return hasattr(array, "is_fully_addressable") and array.sharding.num_devices > 1


def on_one_device(array: Array) -> Array:
    """A sharded array is gathered on the first of its devices."""
    if not is_sharded(array):
        return array
    if array.is_fully_replicated:
        return _first_shard(array)
    return sys.modules["jax"].device_put(array, device_of(array))


def _first_shard(array: Array) -> Array:
    if not is_sharded(array):
        return array
    if not (array.is_fully_addressable or array.is_fully_replicated):
        raise ValueError(
            "Parts of a JAX array are held by other processes. Gather it, or give each process's "
            "addressable_shards to an Accumulator and merge those."
        )
    return min(array.addressable_shards, key=lambda shard: shard.device.id).data


def is_on_host(array: Array) -> bool:
    if not is_foreign(array):
        return True
    if is_torch(array):
        return bool(array.device.type == "cpu")
    return _dlpack_device(array)[0] in _DLPACK_HOST


def is_host_array(placed: Array) -> bool:
    """Whether work on an array that a DeviceContext has placed runs on the host."""
    return isinstance(placed, np.ndarray)


def gpu_index(array: Array) -> int | None:
    """The CUDA device that holds the array, if one does."""
    if is_torch(array):
        return int(array.device.index) if array.device.type == "cuda" else None
    kind, index = _dlpack_device(array)
    return int(index) if kind in _DLPACK_CUDA else None


def _dlpack_device(array: Array) -> tuple[int, int]:
    try:
        kind, index = _first_shard(array).__dlpack_device__()
    except BufferError:  # the standard's answer for a device that DLPack lacks, such as a TPU
        return _NO_DLPACK, 0
    return kind, index


def dtype_name(array: Array) -> str:
    """The dtype as NumPy would name it, such as "float32", in any library."""
    return _name_of(array.__class__, array.dtype)


@functools.lru_cache(maxsize=256)  # NumPy takes microseconds to name a dtype
def _name_of(array_type: type, dtype: Any) -> str:
    """The type keeps the dtypes of different libraries from being compared."""
    if not isinstance(dtype, np.dtype):
        return str(dtype).rpartition(".")[2]
    return "bfloat16" if dtype == BFLOAT16_BITS else dtype.name


def is_floating(array: Array) -> bool:
    return "float" in _name_of(array.__class__, array.dtype)


def has_numbers(array: Array) -> bool:
    """One real number in each element: not so for random keys, raw bits or packed pairs."""
    name = dtype_name(array)
    if name[:-1] in ("int", "uint") and name[-1] < "8":  # only NumPy, with ml_dtypes, widens these
        return not is_torch(array) and is_on_host(array)
    return name.startswith(("bool", "int", "uint", "float", "bfloat")) and not name.endswith("_x2")


def plain_booleans(array: Array) -> Array:
    """Booleans with 1 for True; other dtypes as they are.

    To NumPy any byte but 0 is True, and Pillow uses 255, which code compiled from C++ misreads.
    """
    if dtype_name(array) != "bool" or not hasattr(array, "view"):
        return array
    return array.view(namespace(array).uint8) != 0


def is_contiguous(array: Array) -> bool:
    """In C order, as any array is whose library shows no strides."""
    if hasattr(array, "flags"):
        return bool(array.flags.c_contiguous)
    return not hasattr(array, "is_contiguous") or array.is_contiguous()


def is_immutable(array: Array) -> bool:
    """As JAX's arrays are."""
    return hasattr(array, "at")


def has_64_bit_types(array: Array) -> bool:
    """False for JAX by default, for Apple's MPS, and for a TPU, whose float64 is not IEEE's."""
    if is_torch(array):
        return bool(array.device.type != "mps")
    if _dlpack_device(array)[0] == _NO_DLPACK:
        return False
    return "float64" in namespace(array).__array_namespace_info__().dtypes(device=device_of(array))


def to_numpy(array: Array) -> HostArray:
    """The array on the host: a view if it is there already, else a copy that waits for the GPU.

    Numbers that NumPy lacks, such as bfloat16, become float32 or int8, which hold them exactly.
    """
    if type(array) is np.ndarray and array.dtype.isbuiltin == 1:
        return array
    if is_bits(array):
        return np.left_shift(array.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    if is_torch(array):
        return (array.float() if _is_exotic_float(array.dtype) else array).numpy(force=True)
    if is_cupy(array):
        # `get` takes the current device's stream, and forgets a `stream.use()` if it must pack.
        with array.device:
            host = array.astype(array.dtype, order="C", copy=False).get()
    elif is_foreign(array) and not compat.is_jax_array(array):  # DLPack to NumPy lacks bfloat16
        host = np.from_dlpack(array, device=None if is_on_host(array) else "cpu")
    else:
        host = np.asarray(array)
    if host.dtype.isbuiltin == _ADDED_DTYPE and has_numbers(host):
        return host.astype(np.float32 if is_floating(host) else np.int8)
    return host


def is_bits(array: Array) -> bool:
    return type(array) is np.ndarray and array.dtype is BFLOAT16_BITS


def as_bits(array: Array) -> HostArray:
    """A view of a bfloat16 array that is on the host."""
    if is_torch(array):
        array = array.detach().resolve_neg().view(sys.modules["torch"].int16).numpy()
    return np.asarray(array).view(BFLOAT16_BITS)


def numpy_viewer(example: Array) -> Callable[[Array], HostArray]:
    """`to_numpy` for arrays of this type and dtype."""
    if type(example) is np.ndarray:
        return np.asarray
    if is_torch(example) and not _is_exotic_float(example.dtype):
        return operator.methodcaller("numpy", force=True)
    return to_numpy


@functools.cache
def _is_exotic_float(torch_dtype: Any) -> bool:
    name = str(torch_dtype).removeprefix("torch.")
    return "float" in name and name not in ("float16", "float32", "float64")


def copy_beside(host: HostArray, like: Array) -> Array:
    """A host array in the library and on the device of `like`."""
    if isinstance(like, np.ndarray):
        return host
    if not has_64_bit_types(like) and host.dtype.itemsize == 8:
        host = host.astype(f"{host.dtype.kind}4")
    # torch refuses negative strides, and warns of read-only memory.
    return namespace(like).asarray(
        np.require(host, requirements=("C", "W")), device=device_of(like)
    )


def convert_like(array: Array, like: object) -> Array:
    """A result in the library and on the device of `like`; in NumPy if that is no array."""
    if not is_foreign(like):
        return to_numpy(array)
    if is_cupy(array) and gpu_index(array) == gpu_index(like):
        if is_cupy(like):
            return array
        if has_64_bit_types(like):
            is_exportable = is_contiguous(array) and array.data.ptr % _XLA_ALIGNMENT == 0
            return namespace(like).from_dlpack(array if is_exportable else array.copy())
    elif type(array) is type(like) and device_of(array) == device_of(like):
        return array
    host = to_numpy(array)
    return copy_beside(host, like) if has_64_bit_types(like) or _fits_32_bits(host) else host


def _fits_32_bits(host: HostArray) -> bool:
    """Fractions may be rounded, but counts may not."""
    if host.dtype.itemsize < 8 or (host.dtype.kind == "f" and (host != np.floor(host)).any()):
        return True
    with np.errstate(over="ignore"):
        return bool((host.astype(f"{host.dtype.kind}4") == host).all())
