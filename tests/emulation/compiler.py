"""Compiles CUDA source with g++ into libraries that scheduler.cpp can run."""

import functools
import importlib.util
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.emulation.cache import DIRECTORY, cached_file, digest

HERE = Path(__file__).parent
INCLUDE = HERE / "include"
SCHEDULER_SOURCES = (HERE / "scheduler.cpp", HERE / "block_races.cpp")
TENSOR_CORES = HERE / "tensor_cores.h"  # outside INCLUDE, on which every build depends

KERNEL_FLAGS = (
    "-std=c++17",
    "-fPIC",
    "-w",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-asynchronous-unwind-tables",
    "-fno-threadsafe-statics",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    # Internal linkage for everything: unused functions cost no time, and AddressSanitizer puts
    # red zones around the shared arrays of templates.
    "-fwhole-program",
    "-ftoplevel-reorder",
    "-fno-zero-initialized-in-bss",  # entry.h takes what is left there for shared memory
)

DYNAMIC_SHARED = re.compile(
    r"extern\s+(?:(?:__shared__|__align__\(.*?\)|alignas\(.*?\))\s+)+(.+?)\s+(\w+)\[\];"
)


class CompileError(Exception):
    pass


@dataclass(frozen=True)
class Build:
    """One way to compile kernels: a header to precompile, and flags."""

    header: str
    flags: tuple[str, ...]


def host_has_fma():
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "fma" in cpu.read_text().split()


# NVRTC rounds a * b + c once. These are the fewest optimisations with which g++ does too.
FUSING = ("-O1", "-fexpensive-optimizations", "-mfma", "-ffp-contract=fast")

CUPY = Build("emulator/cupy.h", ("-O0",))
PLAIN = Build("emulator/cuda.h", (*(FUSING if host_has_fma() else ["-Og"]), "-fsanitize=alignment"))
SANITIZED = {
    "address": Build(
        "emulator/cuda.h",
        ("-Og", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    ),
    "thread": Build("emulator/cuda.h", ("-Og", "-g1", "-fsanitize=thread")),
}
SANITIZED["blocks"] = SANITIZED["thread"]  # the same calls, answered by block_races.cpp


def compile_kernels(source, names, build, defines=()):
    """A library that exports the kernel `names[i]` as `kernel_i`."""
    exports = [f"EXPORT_KERNEL(kernel_{index}, {name})" for index, name in enumerate(names)]
    source = DYNAMIC_SHARED.sub(
        r"auto* const \2 = reinterpret_cast<\1*>(emulator::dynamic_shared);", source
    )
    extras = [TENSOR_CORES.read_text()] if "emulator::mma_" in source else []
    program = "\n".join([*extras, '#line 1 "kernel.cu"', source, *exports])

    def link(path):
        header = ["-include", _precompiled_header(build), "-Winvalid-pch"]
        libraries = ["-xnone", "-nostdlib", scheduler_library(), "-lgcc"]
        _run_compiler(
            [*_flags(build), *defines, *header, "-shared", "-xc++", "-", *libraries, "-o", path],
            program,
        )

    return cached_file(f"{digest(_toolchain(), build, defines, program)}.so", link)


@functools.cache
def scheduler_library():
    def link(path):
        flags = ["-std=c++17", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{INCLUDE}"]
        _run_compiler([*flags, *SCHEDULER_SOURCES, "-o", path])

    return cached_file(f"scheduler-{_toolchain()}.so", link)


@functools.cache
def _precompiled_header(build):
    """The name to include so that g++ loads the precompiled form of the build's header."""
    name = f"{digest(_toolchain(), build)}.h"

    def precompile(path):
        _run_compiler([*_flags(build), "-xc++-header", INCLUDE / build.header, "-o", path])

    cached_file(f"{name}.gch", precompile)
    return DIRECTORY / name


def _flags(build):
    return [*KERNEL_FLAGS, *build.flags, f"-I{INCLUDE}", f"-I{_cupy_include()}"]


def _cupy_include():
    return Path(importlib.util.find_spec("cupy").origin).parent / "_core" / "include"


@functools.cache
def _toolchain():
    """A digest of everything but the source that decides what a build produces."""
    files = [
        *SCHEDULER_SOURCES,
        *sorted(INCLUDE.rglob("*")),
        _cupy_include() / "../../_version.py",
    ]
    contents = [path.read_text() for path in files if path.is_file()]
    return digest(contents, KERNEL_FLAGS, _run_compiler(["--version"]), str(_cupy_include()))


def _run_compiler(arguments, program=""):
    # A preloaded sanitizer is meant for this process only.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = ["g++", "-pipe", *arguments]
    result = subprocess.run(command, input=program, capture_output=True, text=True, env=environment)
    if result.returncode:
        raise CompileError(f"g++ failed:\n{result.stderr[:6000]}")
    return result.stdout
