"""Compiles kernels for real GPUs as `cupy.RawModule` would, with no GPU present."""

import base64
import functools
import io
import json
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from gpumetrics._arrays.cuda_status import OLDEST_GPU
from tests.emulation.cache import cached_file, digest

ARCHITECTURES = (OLDEST_GPU, 80, 90, 100, 120)
TUNED_FOR = (89, 90)  # the others are compiled without optimisation, which is faster
UNOPTIMISED = "--Ofast-compile=max"

# Sixteen bytes in one instruction: four 32-bit or two 64-bit values.
WIDE_LOAD = re.compile(r"\bld\.global\S*\.(?:v4\.[a-z]32|v2\.[a-z]64)\b")


class Resources(NamedTuple):
    """What one kernel needs, as ptxas reports it."""

    registers: int
    spilled_bytes: int
    stack_bytes: int
    shared_bytes: int


def resources(source, names, architecture):
    """Compile to machine code, and return the `Resources` of each name expression."""
    compiled = _machine_code(source, names, architecture)
    reports = dict(
        part.split("'", 1) for part in compiled["log"].split("Compiling entry function '")[1:]
    )
    return {name: _parse_report(reports[compiled["symbols"][name]]) for name in names}


def cubin(source, names, architecture):
    """The file that `resources` reports on, and the symbol of each name expression in it."""
    compiled = _machine_code(source, names, architecture)
    return base64.b64decode(compiled["output"]) + b"\0", compiled["symbols"]  # CuPy drops a byte


def ptx(source, name, architecture=90):
    """The PTX of one instantiation, such as `ptx(kernel.source, kernel.variants[0])`."""
    compiled = _cached_compile(source, [name], (), (f"-arch=compute_{architecture}", "ptx"))
    entry = re.escape(compiled["symbols"][name])
    text = base64.b64decode(compiled["output"]).decode()
    return re.search(rf"\.entry {entry}\(.*?^}}", text, re.DOTALL | re.MULTILINE)[0]


def wide_loads(source, name):
    """How many 16-byte loads from global memory the instantiation has."""
    return len(WIDE_LOAD.findall(ptx(source, name)))


def _parse_report(report):
    def number_of(unit):
        found = re.search(rf"(\d+) {unit}", report)
        return int(found[1]) if found else 0

    units = ("registers", "bytes spill stores", "bytes stack frame", "bytes smem")
    return Resources(*map(number_of, units))


def _machine_code(source, names, architecture):
    options = ("--ptxas-options=-v",)
    if architecture not in TUNED_FOR:
        options += (UNOPTIMISED,)
    return _cached_compile(source, names, options, (f"-arch=sm_{architecture}", "cubin"))


def _cached_compile(source, names, options, target):
    import cupy

    def build(path):
        job = functools.partial(_compile, source, names, options, target)
        compiled = _other_process().submit(job).result() if UNOPTIMISED in options else job()
        path.write_text(json.dumps(compiled))

    versions = (cupy.__version__, cupy.cuda.nvrtc.getVersion(), Path(__file__).read_text())
    key = digest(source, list(names), options, target, versions)
    return json.loads(cached_file(f"{key}.nvrtc.json", build).read_text())


@functools.cache
def _other_process():
    """After one compile without optimisation, NVRTC optimises less for the rest of its process."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@functools.cache
def _precompiled_headers():
    """A folder for them. They are valid only in the process that made them."""
    return tempfile.TemporaryDirectory()


def _compile(source, names, options, target):
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy.cuda import compiler, nvrtc

    options = (*assemble_cupy_compiler_options(options), "-ftz=true")  # as RawModule adds it
    if nvrtc.getVersion() >= (12, 8):  # CUDA's headers take as long to read as a small kernel
        options += ("--pch", f"--pch-dir={_precompiled_headers().name}")
    log = io.StringIO()
    with mock.patch.object(compiler, "_get_arch_for_options_for_nvrtc", return_value=target):
        output, symbols = compiler.compile_using_nvrtc(
            source, options, name_expressions=names, log_stream=log
        )
    return {"symbols": symbols, "log": log.getvalue(), "output": base64.b64encode(output).decode()}
