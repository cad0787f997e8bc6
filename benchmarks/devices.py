"""The device of a run: its arrays, its clock and its memory."""

import ctypes
import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
from pathlib import Path

import numpy as np

from benchmarks.data import BFLOAT16_BITS

_PACKAGES = ("numpy", "numba", "scikit-learn", "torch", "torchmetrics")
_CPU_PEERS = (
    "torcheval",
    "rapidstats",
    "scors",
    "hdbscan",
    "pandas",
    "monai",
    "seqeval",
    "pytorch-metric-learning",
    "faiss-cpu",
)


def _versions(names):
    found = {
        package.name.lower().replace("_", "-"): package.version
        for package in importlib.metadata.distributions()
    }
    listed = [f"{name} {found[name]}" for name in names if name in found]
    return ", ".join([f"Python {platform.python_version()}", *listed])


def _proc_field(file, name):
    return re.search(rf"^{name}\s*:\s*(.*)$", Path("/proc", file).read_text(), re.MULTILINE)


def _resident_bytes(name):
    return int(_proc_field("self/status", name)[1].split()[0]) * 1024


def _with_its_dtype(tensor):
    import torch

    return tensor.view(torch.bfloat16) if tensor.dtype == torch.int16 else tensor


class Cpu:
    is_gpu = False
    setting = "input"  # for `use_device`, whatever GPUMETRICS_DEVICE says
    xp = np

    def describe(self):
        from gpumetrics._runtime.threads import worker_count  # `timer` may load another checkout

        model = sys.platform == "linux" and _proc_field("cpuinfo", "model name")
        processor = model[1] if model else platform.machine()
        return f"{processor}, {worker_count()} cores; {_versions(_PACKAGES + _CPU_PEERS)}"

    def place(self, value):
        return value

    def tensor(self, array):
        import torch

        return _with_its_dtype(torch.from_numpy(array))

    def model_output(self, array):
        """As a training loop would hold it."""
        return self.tensor(array) if importlib.util.find_spec("torch") else array

    def synchronize(self):
        """Work on the host is done when its call returns."""

    def watch_memory(self):
        """A function that gives the peak, in bytes above the present use; None if unknown.

        The peak is the process's resident size, which misses no allocator: Numba's, BLAS's, a
        peer's. Freed memory is first handed back, or a call could reuse it unseen.
        """
        if platform.libc_ver()[0] != "glibc":
            return lambda: None
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _resident_bytes("VmRSS")
        return lambda: max(0, _resident_bytes("VmHWM") - before)


class Gpu:
    is_gpu = True
    setting = "input"
    torch_device = "cuda"

    def __init__(self):
        import cupy

        self.xp = cupy
        self._torch = importlib.import_module("torch")

    def describe(self):
        name = self.xp.cuda.runtime.getDeviceProperties(0)["name"].decode()
        return f"{name}; {_versions((*_PACKAGES, 'ml-dtypes'))}, CuPy {self.xp.__version__}"

    def place(self, value):
        """With its axes in the same order in memory, which `asarray` alone would not keep."""
        if not isinstance(value, np.ndarray):
            return value
        axes = np.argsort(np.negative(value.strides), kind="stable")
        return self.xp.asarray(value.transpose(axes)).transpose(np.argsort(axes).tolist())

    def tensor(self, array):
        return _with_its_dtype(self._torch.from_dlpack(array))

    def model_output(self, array):
        return self.tensor(array)

    def synchronize(self):
        self.xp.cuda.runtime.deviceSynchronize()

    def watch_memory(self):
        """As on the CPU, but of what CuPy's and torch's pools take from the device."""
        pool, cuda = self.xp.get_default_memory_pool(), self._torch.cuda
        pool.free_all_blocks()
        cuda.empty_cache()
        before = pool.total_bytes() + cuda.memory_reserved()
        return lambda: pool.total_bytes() + cuda.memory_reserved() - before


class EmulatedGpu(Gpu):
    """For a rehearsal. torch cannot see this device, so its peers run on the host."""

    setting = "cuda"  # so that gpumetrics uploads torch's tensors
    torch_device = "cpu"

    def __init__(self):
        from tests.emulation import device

        device.install()
        super().__init__()

    def describe(self):
        return "An emulated GPU: these times mean nothing"

    def tensor(self, array):
        return Cpu().tensor(array.get())

    def model_output(self, array):
        return self.tensor(array) if array.dtype == BFLOAT16_BITS else array


def find_gpu(*, may_emulate):
    os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn's Array API path needs it before SciPy loads
    if may_emulate:
        from tests.emulation import has_real_gpu

        if not has_real_gpu():
            return EmulatedGpu()
    return Gpu()
