"""Which streams have touched each array, and whether their work was in order."""

import bisect
import ctypes
from typing import NamedTuple

from tests.emulation.memory import POISON
from tests.emulation.streams import StreamError


class Access(NamedTuple):
    work: str
    tick: int


class Block:
    """One array's memory. Once freed, its pool may give it at once to work on its `home` stream."""

    def __init__(self, address, size, home):
        self.address, self.size, self.home = address, size, home
        self.is_freed = False
        self.accesses, self.writes = {}, {}  # the last one of each stream

    def __str__(self):
        return f"an array of {self.size} bytes"

    def contents(self):
        return ctypes.string_at(self.address, self.size)


def _unordered(accesses, stream):
    """Names work that the stream's next does not have to wait for, if there is any."""
    for other, access in accesses.copy().items():
        if not stream.follows(other, access.tick):
            return f"{access.work} on {other.name}"
    return None


class Hazards:
    def __init__(self, streams, report):
        self._streams, self._report = streams, report
        self._blocks = []  # by address; a freed one stays until its memory is handed out again
        self._freed = []  # those not yet known to be safe to reuse

    def allocated(self, address, size, home):
        """Any allocation counts as reusing all that its stream has freed, whatever the sizes."""
        self.check_freed(home)
        ctypes.memset(address, POISON, size)
        block = Block(address, size, home)
        apart = (
            old
            for old in self._blocks
            if old.address + old.size <= address or address + size <= old.address
        )
        self._blocks = sorted([*apart, block], key=lambda each: each.address)
        return block

    def freed(self, block):
        block.is_freed = True
        self._freed.append(block)

    def check_freed(self, home=None):
        for block in [block for block in self._freed if home in (None, block.home)]:
            self._freed.remove(block)
            self._streams.catch_up(block.home)
            if pending := _unordered(block.accesses, block.home):
                self._fail(
                    f"{block} was freed for reuse on {block.home.name} while {pending} may still "
                    "touch it"
                )

    def bytes_in_use(self):
        return sum(block.size for block in self._blocks if not block.is_freed)

    def blocks_at(self, addresses):
        blocks, found = self._blocks, []
        for address in addresses:
            after = bisect.bisect_right(blocks, address, key=lambda block: block.address)
            if after and address < blocks[after - 1].address + blocks[after - 1].size:
                found.append(blocks[after - 1])
        return found

    def run(self, name, stream, blocks, work):
        """Work counts as writing the blocks whose bytes it changes, and as reading the rest."""
        if freed := [block for block in blocks if block.is_freed]:
            self._fail(f"{name} touches {freed[0]} that has been freed")
            return
        before = [block.contents() for block in blocks]
        work()
        access = Access(name, stream.clock[stream])
        for block, contents in zip(blocks, before, strict=True):
            if block.contents() != contents:
                if pending := _unordered(block.accesses, stream):
                    self._fail(
                        f"{name} on {stream.name} writes {block} that {pending} may still touch"
                    )
                block.writes[stream] = access
            elif pending := _unordered(block.writes, stream):
                self._fail(f"{name} on {stream.name} reads {block} that {pending} may still write")
            block.accesses[stream] = access

    def _fail(self, message):
        self._report(StreamError(message))


class Lease:
    """Owns memory from CuPy's pool for one array, and tells when that is gone."""

    def __init__(self, hazards, memory, size, home):
        self._hazards, self._memory = hazards, memory
        self._block = hazards.allocated(memory.ptr, size, home)

    def __del__(self):
        self._hazards.freed(self._block)
