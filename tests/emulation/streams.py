"""Streams, and the order that CUDA promises between their work, kept as vector clocks.

Work runs at once here, but counts as unfinished until the host has waited for it.
"""

import threading

LEGACY_HANDLES, PER_THREAD_HANDLE = (0, 1), 2


class StreamError(RuntimeError):
    """Work that a GPU may run in the wrong order, or that a graph cannot hold."""


class Stream:
    def __init__(self, name, device, is_blocking):
        self.name, self.device = name, device
        self.is_blocking = is_blocking  # takes turns with its device's legacy stream
        self.clock = {}  # per stream, how much of its work comes before this one's next
        self.finished = 0  # how much of this one's work the host has waited for
        self.capture = None  # the work recorded so far, while a graph is captured

    def follows(self, stream, tick):
        return tick <= max(stream.finished, self.clock.get(stream, 0))

    def wait_for(self, clock):
        for stream, tick in clock.copy().items():
            if not self.follows(stream, tick):
                self.clock[stream] = tick


def finish(clock):
    for stream, tick in clock.copy().items():
        stream.finished = max(stream.finished, tick)


def is_finished(clock):
    return all(tick <= stream.finished for stream, tick in clock.copy().items())


class Streams:
    def __init__(self, device_count):
        self._legacy = [Stream("the legacy stream", d, False) for d in range(device_count)]
        self._others = {}
        self._destroyed = []

    def create(self, handle, device, is_blocking):
        self._others[handle] = Stream(f"stream {handle}", device, is_blocking)

    def destroy(self, handle):
        self._destroyed = [stream for stream in self._destroyed if not is_finished(stream.clock)]
        self._destroyed.append(self._others.pop(handle))

    def get(self, handle, device):
        """The default streams' handles stand for those of the device and the calling thread."""
        if handle in LEGACY_HANDLES:
            return self._legacy[device]
        if handle == PER_THREAD_HANDLE:
            key = device, threading.current_thread()
            return self._others.setdefault(key, Stream("a per-thread stream", device, True))
        return self._others[handle]

    def on(self, device):
        others = (*self._others.copy().values(), *self._destroyed)
        return [self._legacy[device], *(stream for stream in others if stream.device == device)]

    def capturing(self):
        return [stream for stream in self._others.copy().values() if stream.capture is not None]

    def implicitly_awaited(self, stream):
        """The streams whose work comes before this one's without any event."""
        legacy = self._legacy[stream.device]
        if stream is legacy:
            return [other for other in self.on(stream.device) if other.is_blocking]
        return [legacy] if stream.is_blocking else []

    def catch_up(self, stream):
        for other in self.implicitly_awaited(stream):
            stream.wait_for(other.clock)

    def advance(self, stream):
        """Count one more piece of work."""
        self.catch_up(stream)
        stream.clock[stream] = stream.clock.get(stream, 0) + 1
