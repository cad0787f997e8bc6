"""The CUDA runtime and driver calls that CuPy makes, under CuPy's names for them.

Work runs when it is queued, unless a graph is being captured.
"""

import ctypes
import functools
import itertools
import threading
from typing import NamedTuple

from tests.emulation import module, streams
from tests.emulation.memory import Heap

DEVICE_COUNT = 2
MULTIPROCESSORS = 2  # few, so that grids are small and grid-stride loops really loop
TOTAL_BYTES = 16 * 2**30

DEVICE_ATTRIBUTES = {
    "MaxThreadsPerBlock": module.MAX_THREADS_PER_BLOCK,
    **dict(zip(("MaxBlockDimX", "MaxBlockDimY", "MaxBlockDimZ"), module.MAX_BLOCK, strict=True)),
    **dict(zip(("MaxGridDimX", "MaxGridDimY", "MaxGridDimZ"), module.MAX_GRID, strict=True)),
    "MaxSharedMemoryPerBlock": module.DEFAULT_SHARED_BYTES,
    "MaxSharedMemoryPerBlockOptin": module.OPT_IN_SHARED_BYTES,
    "MaxSharedMemoryPerMultiprocessor": module.OPT_IN_SHARED_BYTES,
    "MaxThreadsPerMultiProcessor": 1024,
    "MultiProcessorCount": MULTIPROCESSORS,
    "WarpSize": 32,
}
COMPUTE_CAPABILITY = 9, 0
CAPABILITY_ATTRIBUTES = 75, 76  # major and minor

# Values of CUDA's enumerations.
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED_DIRECTION = 1, 2, 3, 4
UNREGISTERED_MEMORY, DEVICE_MEMORY = 0, 2
MAX_THREADS_ATTRIBUTE, MAX_DYNAMIC_SHARED_ATTRIBUTE = 0, 8
NON_BLOCKING_FLAG, NOT_READY = 1, 600


class ThreadState(threading.local):
    device = 0
    just_downloaded = False


class Event(NamedTuple):
    stream: int  # the handle that it was recorded on
    clock: dict
    is_captured: bool


class Runtime:
    """Methods in camelCase replace CuPy's functions of the same name."""

    def __init__(self, cupy_runtime, sanitizer, report):
        self.report = report  # takes an error, which could not pass through CuPy's C code
        self.logs = []
        self.schedule_seed = 0
        self.sanitizer = sanitizer
        self.heap = Heap(guarded=sanitizer != "address")
        self.functions = {}
        self.streams = streams.Streams(DEVICE_COUNT)
        self.hazards = None  # while streams are checked
        self._cupy_runtime = cupy_runtime
        self.capabilities = dict.fromkeys(range(DEVICE_COUNT), COMPUTE_CAPABILITY)
        self._attributes = {
            getattr(cupy_runtime, f"cudaDevAttr{name}"): value
            for name, value in DEVICE_ATTRIBUTES.items()
        }
        self._thread = ThreadState()
        self._handles = itertools.count(100)
        self._modules = {}
        self._events = {}
        self._graphs = {}

    def record(self, **entries):
        self._thread.just_downloaded = False
        for log in self.logs:
            for name, entry in entries.items():
                getattr(log, name).append(entry)

    def stream(self, handle):
        return self.streams.get(handle, self.getDevice())

    def queue(self, name, handle, addresses, work, *, is_launch=True):
        """Run or capture `work()`, which may touch the arrays that hold these addresses."""
        blocks = self.hazards.blocks_at(addresses) if self.hazards else []
        self._queue(handle, name, blocks, work, is_launch)

    def _queue(self, handle, name, blocks, work, is_launch):
        stream = self.stream(handle)
        if stream.capture is not None:
            stream.capture.append((name, blocks, work, is_launch))
            return
        if any(other.capture is not None for other in self.streams.implicitly_awaited(stream)):
            self._refuse_in_capture(f"{name} on the legacy stream")
        if is_launch:
            self.record(launches=name, launch_streams=handle, launch_devices=self.getDevice())
        self.streams.advance(stream)
        if blocks:
            self.hazards.run(name, stream, blocks, work)
        else:
            work()

    def _refuse_in_capture(self, action):
        """As CUDA's global mode does, which is torch's, in every mode and on every stream."""
        if self.streams.capturing():
            self.report(streams.StreamError(f"{action} while a graph is being captured"))

    # Devices

    def getDeviceCount(self):
        return DEVICE_COUNT

    def getDevice(self):
        return self._thread.device

    def setDevice(self, device):
        if not 0 <= device < DEVICE_COUNT:
            raise ValueError(f"invalid device ordinal {device}")
        self._thread.device = device

    def deviceGetAttribute(self, attribute, device):
        capability = dict(zip(CAPABILITY_ATTRIBUTES, self.capabilities[device], strict=True))
        return (self._attributes | capability).get(attribute, 0)

    def getDeviceProperties(self, device):
        properties = {name[0].lower() + name[1:]: n for name, n in DEVICE_ATTRIBUTES.items()}
        properties["major"], properties["minor"] = self.capabilities[device]
        return properties | {"name": b"Emulated GPU", "totalGlobalMem": TOTAL_BYTES}

    def deviceCanAccessPeer(self, device, peer):
        return False

    def driverGetVersion(self):
        return 13000

    def deviceSynchronize(self):
        self._refuse_in_capture("a wait for the device")
        for stream in self.streams.on(self.getDevice()):
            streams.finish(stream.clock)
        self.record(syncs="device")

    # Memory

    def memGetInfo(self):
        return TOTAL_BYTES, TOTAL_BYTES

    def malloc(self, size):
        self._refuse_in_capture("an allocation from the driver")
        address = self.heap.allocate(size, self.getDevice())
        for log in self.logs:
            log.allocated(address, size)
        return address

    def free(self, address):
        for log in self.logs:
            log.freed(address)
        self.heap.free(address)

    def hostAlloc(self, size, flags):
        self._refuse_in_capture("an allocation of pinned memory")
        return self.heap.allocate(size, device=None)

    def freeHost(self, address):
        self.heap.free(address)

    def pointerGetMemoryType(self, address):
        return UNREGISTERED_MEMORY if self.heap.device_of(address) is None else DEVICE_MEMORY

    def pointerGetAttributes(self, address):
        device = self.heap.device_of(address)
        if device is None:
            return self._cupy_runtime.PointerAttributes(-2, 0, address, UNREGISTERED_MEMORY)
        return self._cupy_runtime.PointerAttributes(device, address, 0, DEVICE_MEMORY)

    def memset(self, address, value, size, stream=0):
        work = functools.partial(ctypes.memset, address, value, size)
        self.queue("memset", stream, [address], work, is_launch=False)

    def memcpy(self, target, source, size, direction, stream=0):
        if direction == INFERRED_DIRECTION:
            direction = self._direction(target, source)
        if direction in (HOST_TO_DEVICE, DEVICE_TO_HOST):
            self._refuse_in_capture("an upload" if direction == HOST_TO_DEVICE else "a download")
        self.memcpyPeer(target, None, source, None, size, stream)
        if direction == HOST_TO_DEVICE:
            self.record(uploads=size)
        elif direction == DEVICE_TO_HOST:
            streams.finish(self.stream(stream).clock)
            self.record(downloads=size, syncs="download")
            self._thread.just_downloaded = True

    def memcpyPeer(self, target, target_device, source, source_device, size, stream=0):
        work = functools.partial(ctypes.memmove, target, source, size)
        self.queue("memcpy", stream, [target, source], work, is_launch=False)

    memsetAsync = memset
    memcpyAsync = memcpy
    memcpyPeerAsync = memcpyPeer

    def _direction(self, target, source):
        if self.heap.device_of(source) is None:
            return HOST_TO_DEVICE
        return DEVICE_TO_HOST if self.heap.device_of(target) is None else DEVICE_TO_DEVICE

    # Streams and events

    def _new_handle(self, *flags):
        return next(self._handles)

    eventCreate = eventCreateWithFlags = _new_handle

    def streamCreate(self, flags=0, priority=0):
        handle = self._new_handle()
        self.streams.create(handle, self.getDevice(), not flags & NON_BLOCKING_FLAG)
        return handle

    streamCreateWithFlags = streamCreateWithPriority = streamCreate

    def streamDestroy(self, stream):
        self.streams.destroy(stream)

    def streamGetFlags(self, stream):
        is_default = stream <= streams.PER_THREAD_HANDLE
        return 0 if is_default or self.stream(stream).is_blocking else NON_BLOCKING_FLAG

    def streamQuery(self, stream):
        return self._query(self.stream(stream).clock)

    def streamSynchronize(self, stream):
        self._refuse_in_capture("a wait for a stream")
        streams.finish(self.stream(stream).clock)
        if self._thread.just_downloaded:  # the second half of the same wait
            self._thread.just_downloaded = False
        else:
            self.record(syncs="stream")

    def streamWaitEvent(self, stream, event, flags=0):
        waiting, event = self.stream(stream), self._events[event]
        if waiting.capture is not None or event.is_captured:
            self._refuse_in_capture("a wait between streams")
        waiting.wait_for(event.clock)
        self.record(waits=(stream, event.stream))

    def eventRecord(self, event, stream):
        recorded = self.stream(stream)
        self.streams.advance(recorded)
        self._events[event] = Event(stream, recorded.clock.copy(), recorded.capture is not None)

    def eventDestroy(self, event):
        self._events.pop(event, None)

    def eventQuery(self, event):
        return self._query(self._events[event].clock)

    def eventSynchronize(self, event):
        self._refuse_in_capture("a wait for an event")
        streams.finish(self._events[event].clock)
        self.record(syncs="event")

    def _query(self, clock):
        self._refuse_in_capture("a query")
        return 0 if streams.is_finished(clock) else NOT_READY

    def _succeed(self, *arguments):
        return 0

    eventElapsedTime = moduleUnload = _ensure_context = graphDestroy = graphUpload = _succeed

    # Graphs

    def streamBeginCapture(self, stream, mode=None):
        if self.hazards is None:
            self.report(RuntimeError("capture graphs inside device.checked_streams()"))
        self.stream(stream).capture = []

    def streamIsCapturing(self, stream):
        return self.stream(stream).capture is not None

    def streamEndCapture(self, stream):
        graph, captured = self._new_handle(), self.stream(stream)
        self._graphs[graph], captured.capture = captured.capture, None
        return graph

    def graphInstantiate(self, graph):
        return graph

    def graphExecDestroy(self, graph):
        del self._graphs[graph]

    def graphLaunch(self, graph, stream):
        for node in self._graphs[graph]:
            self._queue(stream, *node)

    # Kernels

    def compile(self, source, name_expressions, options):
        """Returns what stands in for the module's binary image."""
        handle = self._new_handle()
        self._modules[handle] = module.load_functions(
            source, name_expressions, options, self.sanitizer
        )
        return str(handle).encode()

    def moduleLoadData(self, image):
        return int(image)

    def moduleGetFunction(self, module_handle, name):
        handle = self._new_handle()
        self.functions[handle] = self._modules[module_handle][name]
        return handle

    def funcGetAttribute(self, attribute, handle):
        return {
            MAX_THREADS_ATTRIBUTE: module.MAX_THREADS_PER_BLOCK,
            MAX_DYNAMIC_SHARED_ATTRIBUTE: self.functions[handle].max_dynamic_shared_bytes,
        }.get(attribute, 0)

    def funcSetAttribute(self, handle, attribute, value):
        if attribute == MAX_DYNAMIC_SHARED_ATTRIBUTE:
            self.functions[handle].max_dynamic_shared_bytes = value

    def occupancyMaxActiveBlocksPerMultiprocessor(self, handle, block_size, shared_bytes):
        return 2

    def launchKernel(self, handle, *configuration):
        grid, block = configuration[:3], configuration[3:6]
        shared_bytes, stream, arguments, _extra = configuration[6:]
        function = self.functions[handle]
        values = function.copy_arguments(arguments)
        work = functools.partial(
            function.launch, grid, block, shared_bytes, values, self.schedule_seed
        )
        self.queue(function.name, stream, function.possible_addresses(values), work)
