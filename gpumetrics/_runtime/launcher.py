"""The one way to launch a kernel, checked against the signature in its .cu file."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cupy

from gpumetrics._arrays.cuda_status import gist
from gpumetrics._errors import KernelBuildError
from gpumetrics._runtime.arguments import CPP_TYPES, Converter, converter_for

FLOATS = ("float16", "bfloat16", "float32", "float64")
WARP = 32
BLOCK = 256
DEFAULT_SHARED_BYTES = 48 << 10  # more is an opt-in, and not every device has it
_BLOCKS_PER_MULTIPROCESSOR = 8
_PACKAGE = Path(__file__).parents[1]  # sources and their includes are named from here

# A dtype by its NumPy name, an integer or a boolean.
TemplateArgument = str | int | bool


class Kernel:
    """A `__global__` function, with every instantiation that the package may launch.

    Parameters may be scalars, pointers (None is null), `Packet<T>*`, `View`, `Samples` and
    `Faults`. Each instantiation is compiled on its first launch on each GPU. If NVRTC refuses it,
    that launch and every later one raise KernelBuildError, before anything is queued.
    """

    def __init__(
        self, file: str, name: str, variants: Iterable[tuple[TemplateArgument, ...]] = ((),)
    ) -> None:
        self.file, self.name = file, name
        self._expressions = {variant: self._expression(variant) for variant in variants}
        self._loaded: dict[tuple[object, int], tuple[Any, list[tuple[str, Converter]]]] = {}
        self._refused: dict[tuple[object, int], str] = {}  # with the cause

    @property
    def source(self) -> str:
        return _with_local_headers(self.file)

    @property
    def variants(self) -> list[str]:
        return list(self._expressions.values())

    def __call__(
        self,
        grid: int | tuple[int, ...],
        *arguments: object,
        variant: tuple[TemplateArgument, ...] = (),
        block: int = BLOCK,
        shared_bytes: int = 0,
    ) -> None:
        """Queue the kernel on the current device and stream. An empty grid does nothing."""
        grid = grid if isinstance(grid, tuple) else (grid,)
        if 0 in grid:
            return
        function, converted = self.prepare(arguments, variant, shared_bytes)
        function(grid, (block,), tuple(converted), shared_mem=shared_bytes)

    def prepare(
        self, arguments: Sequence[object], variant: tuple[TemplateArgument, ...], shared_bytes: int
    ) -> tuple[Any, list[Any]]:
        """CuPy's function on the current device, and the arguments as it takes them."""
        device = cupy.cuda.runtime.getDevice()
        if (variant, device) not in self._loaded:
            self._loaded[variant, device] = self._load(variant)
        function, parameters = self._loaded[variant, device]
        converted = []
        for (name, convert), value in zip(parameters, arguments, strict=True):
            try:
                converted.append(convert(value, device))
            except TypeError as error:
                raise TypeError(f"kernel {self.name}, parameter {name}: {error}") from None
        if shared_bytes > DEFAULT_SHARED_BYTES:
            function.max_dynamic_shared_size_bytes = shared_memory_limit()
        return function, converted

    def _expression(self, variant: tuple[TemplateArgument, ...]) -> str:
        return f"{self.name}<{', '.join(map(_cpp, variant))}>" if variant else self.name

    def _load(
        self, variant: tuple[TemplateArgument, ...]
    ) -> tuple[Any, list[tuple[str, Converter]]]:
        expression, device = self._expressions[variant], cupy.cuda.runtime.getDevice()
        if (variant, device) not in self._refused:
            try:
                module = cupy.RawModule(
                    code=self.source, options=("-std=c++17",), name_expressions=[expression]
                )
                return module.get_function(expression), self._parameters(variant)
            except cupy.cuda.compiler.CompileException as error:
                self._refused[variant, device] = gist(error)
        cause = self._refused[variant, device]
        raise KernelBuildError(f"NVRTC cannot build {expression} for GPU {device}: {cause}", device)

    def _parameters(self, variant: tuple[TemplateArgument, ...]) -> list[tuple[str, Converter]]:
        declaration = re.search(
            r"(?:template <([^>]*)>\s*)?__global__ void\s+(?:__\w+__\(.*\)\s+)?"
            rf"{self.name}\(([^)]*)\)",
            self.source,
        )
        assert declaration, f"{self.file} does not declare {self.name}"
        placeholders = re.findall(r"(\w+)\s*(?:,|$)", declaration[1] or "")
        filled = dict(zip(placeholders, map(_cpp, variant), strict=True))
        parameters = []
        for parameter in declaration[2].split(","):
            *words, name = re.sub(r"\b(const|__restrict__)\b", "", parameter).split()
            cpp_type = re.sub(r"\w+", lambda word: filled.get(word[0], word[0]), " ".join(words))
            parameters.append((name, converter_for(cpp_type)))
        return parameters


def combinations(*choices: Iterable[TemplateArgument]) -> list[tuple[TemplateArgument, ...]]:
    """The variants of a kernel whose template parameters vary independently."""
    return list(itertools.product(*choices))


def blocks_for(items: int, *, per_block: int = BLOCK) -> int:
    """The grid of a grid-stride loop: enough blocks to fill the device, and no more."""
    return min(-(-items // per_block), largest_grid())


def largest_grid() -> int:
    """The most blocks that `blocks_for` gives on the current device."""
    return _attribute("MultiProcessorCount") * _BLOCKS_PER_MULTIPROCESSOR


def shared_memory_limit() -> int:
    """The most shared memory that a block may ask for on the current device."""
    return _attribute("MaxSharedMemoryPerBlockOptin")


def _attribute(name: str) -> int:
    return _device_attribute(name, cupy.cuda.runtime.getDevice())


@functools.cache
def _device_attribute(name: str, device: int) -> int:
    runtime = cupy.cuda.runtime
    return int(runtime.deviceGetAttribute(getattr(runtime, f"cudaDevAttr{name}"), device))


def _cpp(argument: TemplateArgument) -> str:
    return CPP_TYPES[argument] if isinstance(argument, str) else str(argument).lower()


@functools.cache
def _with_local_headers(file: str) -> str:
    """Headers are inlined, because CuPy's disk cache would not see a change to an included one.

    The text is ASCII, whatever the comments hold, because CuPy writes it in the locale's encoding.
    """
    seen = set()

    def read(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (_PACKAGE / name).read_text("utf-8").replace("#pragma once\n", "")
        return re.sub(r'^#include "(.+)"$', lambda line: read(line[1]), text, flags=re.MULTILINE)

    return read(file).encode("ascii", "replace").decode()
