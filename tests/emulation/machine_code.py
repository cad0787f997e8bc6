"""Disassembles a kernel, finds its hot loop, and counts what that costs per element."""

import re
import subprocess
import tempfile
from importlib import metadata
from typing import NamedTuple

from tests.emulation import nvrtc
from tests.emulation.cache import cached_file, digest

DISASSEMBLER = "nvidia-cuda-nvdisasm"

# Conversions to and from 64-bit types run on the float64 unit, like the arithmetic.
FLOAT64 = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX|MMA)|(F2F|F2I|I2F|FRND)\S*\.[FSU]64|MUFU\.\w+64H")

_LINE = re.compile(r"^(\.L_x_\d+):|/\*[0-9a-f]{4,}\*/\s+(@\S+ )?([A-Z][\w.]*)(.*);", re.MULTILINE)
_LOAD_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


class Loop(NamedTuple):
    """Tells one loop of a kernel from the others, by regular expressions that match opcodes.

    It is the innermost loop around a `marker` instruction, each of which stands for `elements`
    elements, so that unrolling changes nothing. Of several, only those with an instruction like
    `having` count. They are ordered by markers, float64 operations and length, most first, and
    `rank` chooses one.

    Every branch in the loop counts once, taken or not. For a loop that branches on dtypes and
    options, `shortest` counts only the shortest trip past a marker: what no input escapes.
    """

    marker: str
    elements: float = 1
    having: str = ""
    rank: int = 0
    shortest: bool = False


class Cost(NamedTuple):
    """The first two are per element."""

    instructions: float
    float64: float
    load_bytes: int  # of the widest load from global memory; 0 if there is none
    registers: int  # of the whole kernel

    def beyond(self, budget):
        """The fields that are worse than the budget's, with their values."""
        return {
            field: ours
            for field, ours, limit in zip(self._fields, self, budget, strict=True)
            if (ours < limit if field == "load_bytes" else ours > limit)
        }


def disassembler():
    """The path of nvdisasm, or None if it is not installed."""
    for package in metadata.distributions(name=DISASSEMBLER):
        return next(file.locate() for file in package.files if file.name == "nvdisasm")
    return None


def cost(source, name, loop, architecture):
    """The `Cost` of a loop of one instantiation, compiled alone as a first call compiles it."""
    opcodes = hot_loop(listing(source, name, architecture), loop)
    elements = _count(loop.marker, opcodes) * loop.elements
    return Cost(
        round(len(opcodes) / elements, 2),
        round(_count(FLOAT64, opcodes) / elements, 2),
        max((_load_bytes(opcode) for opcode in opcodes if opcode.startswith("LDG")), default=0),
        nvrtc.resources(source, [name], architecture)[name].registers,
    )


def listing(source, name, architecture):
    """The machine code of one instantiation, as text."""
    cubin, symbols = nvrtc.cubin(source, [name], architecture)

    def disassemble(path):
        with tempfile.NamedTemporaryFile() as file:
            file.write(cubin)
            file.flush()
            path.write_bytes(subprocess.check_output([disassembler(), "--print-code", file.name]))

    text = cached_file(f"{digest(cubin, metadata.version(DISASSEMBLER))}.sass", disassemble)
    return text.read_text().split(f"\n.text.{symbols[name]}:")[1].split(".section")[0]


def hot_loop(text, loop):
    """The opcodes of the `Loop` in a listing."""
    flow = _control_flow(text)

    def opcodes(body):
        return [flow.nodes[index]["opcode"] for index in body]

    def weight(body):
        return _count(loop.marker, opcodes(body)), _count(FLOAT64, opcodes(body)), len(body)

    found = _innermost_loops(flow, flow.nodes, lambda body: _count(loop.marker, opcodes(body)))
    bodies = [body for body in found if _count(loop.having, opcodes(body))]
    if len(bodies) <= loop.rank:
        raise LookupError(f"the kernel has no {loop}")
    body = sorted(bodies, key=weight, reverse=True)[loop.rank]
    return opcodes(_shortest_trip(flow.subgraph(body), loop.marker) if loop.shortest else body)


def _shortest_trip(body, marker):
    import networkx

    markers = (index for index, opcode in body.nodes(data="opcode") if re.match(marker, opcode))
    trips = (
        networkx.shortest_path(body, following, index)
        for index in markers
        for following in body.succ[index]
    )
    return min(trips, key=len)


def _control_flow(text):
    """A graph of instructions. Subroutines, which are rare slow paths, are stepped over."""
    import networkx

    labels, instructions = {}, []
    for label, *instruction in _LINE.findall(text):
        if label:
            labels[label] = len(instructions)
        else:
            instructions.append(instruction)
    flow = networkx.DiGraph()
    for index, (predicate, opcode, operands) in enumerate(instructions):
        flow.add_node(index, opcode=opcode)
        # A call to a local label is how sm_89 leaves some loops.
        jumps = opcode.startswith(("BRA", "BRX", "CALL")) and re.findall(r"\.L_x_\d+", operands)
        for label in jumps or ():
            flow.add_edge(index, labels[label])
        is_conditional = predicate or (opcode.startswith("BRA") and "," in operands)
        if is_conditional or not (jumps or opcode.startswith(("EXIT", "RET"))):
            flow.add_edge(index, index + 1)
    return flow


def _innermost_loops(flow, within, is_wanted):
    """A loop is a strongly connected component; its inner loops are those left without its head."""
    import networkx

    found = []
    for body in networkx.strongly_connected_components(flow.subgraph(within)):
        if len(body) > 1 and is_wanted(body):
            head = min(body, key=lambda index: (body.issuperset(flow.pred[index]), index))
            found += _innermost_loops(flow, body - {head}, is_wanted) or [body]
    return found


def _count(pattern, opcodes):
    return sum(bool(re.match(pattern, opcode)) for opcode in opcodes)


def _load_bytes(opcode):
    return next((_LOAD_BYTES[part] for part in opcode.split(".") if part in _LOAD_BYTES), 4)
