"""CUDA without a GPU, for the tests. docs/testing.md describes the layers."""

import functools
import importlib.util
import os
import platform
import shutil
import subprocess
import sys

import pytest

OLDEST_COMPILER = 12  # the first g++ with _Float16 on x86-64


@functools.cache
def unavailable_reason():
    """Why this machine cannot emulate a GPU, or None if it can."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "the emulated GPU needs x86-64 Linux"
    if shutil.which("g++") is None:
        return "the emulated GPU needs g++"
    version = subprocess.check_output(["g++", "-dumpversion"], text=True).strip()
    if int(version.split(".")[0]) < OLDEST_COMPILER:
        return f"the emulated GPU needs g++ {OLDEST_COMPILER} or later, found {version}"
    if importlib.util.find_spec("cupy") is None:
        return "the emulated GPU needs CuPy"
    return _missing_nvrtc()


def require():
    """Skip the test if there is no emulator, except in CI on Linux, where that is a failure."""
    if reason := unavailable_reason():
        skip_for_lack(reason)


def skip_for_lack(reason):
    if os.environ.get("CI") == "true" and sys.platform == "linux":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


@functools.cache
def has_real_gpu():
    """Whether CuPy sees a GPU. Another process asks, so that this one can still be emulated."""
    if importlib.util.find_spec("cupy") is None:
        return False
    probe = "from cupy_backends.cuda.api import runtime; assert runtime.getDeviceCount()"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def _missing_nvrtc():
    from cuda import pathfinder

    try:
        pathfinder.load_nvidia_dynamic_lib("nvrtc")
    except pathfinder.DynamicLibNotFoundError:
        return "compiling the kernels needs NVRTC"
    return None
