"""What the host asked of the emulated device."""

from dataclasses import dataclass, field


@dataclass
class Log:
    launches: list[str] = field(default_factory=list)  # kernel names, library calls included
    launch_streams: list[int] = field(default_factory=list)  # one handle per launch
    launch_devices: list[int] = field(default_factory=list)  # one id per launch
    syncs: list[str] = field(default_factory=list)  # why the host waited, once per wait
    waits: list[tuple[int, int]] = field(default_factory=list)  # (waiting, awaited) streams
    downloads: list[int] = field(default_factory=list)  # bytes per copy to the host
    uploads: list[int] = field(default_factory=list)  # bytes per copy from the host
    peak_bytes: int = 0  # the most that was allocated at once, beyond what was there before

    _allocations: dict[int, int] = field(default_factory=dict, repr=False)

    def allocated(self, address, size):
        self._allocations[address] = size
        self.peak_bytes = max(self.peak_bytes, sum(self._allocations.copy().values()))

    def freed(self, address):
        self._allocations.pop(address, None)
