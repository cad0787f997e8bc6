"""The CUDA runtime and driver calls that CuPy makes, under CuPy's names for them.

Work runs when it is queued. Streams and events are only recorded, so that tests can check them.
"""

import ctypes
import itertools
import threading

from tests.emulation import module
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
COMPUTE_CAPABILITY = {75: 9, 76: 0}  # major and minor, by attribute

# Values of CUDA's enumerations.
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED_DIRECTION = 1, 2, 3, 4
UNREGISTERED_MEMORY, DEVICE_MEMORY = 0, 2
MAX_THREADS_ATTRIBUTE, MAX_DYNAMIC_SHARED_ATTRIBUTE = 0, 8


class ThreadState(threading.local):
    device = 0
    just_downloaded = False


class Runtime:
    """Methods in camelCase replace CuPy's functions of the same name."""

    def __init__(self, cupy_runtime, sanitizer):
        self.logs = []
        self.schedule_seed = 0
        self.sanitizer = sanitizer
        self.heap = Heap(guarded=sanitizer != "address")
        self.functions = {}
        self._cupy_runtime = cupy_runtime
        self._attributes = COMPUTE_CAPABILITY | {
            getattr(cupy_runtime, f"cudaDevAttr{name}"): value
            for name, value in DEVICE_ATTRIBUTES.items()
        }
        self._thread = ThreadState()
        self._handles = itertools.count(100)
        self._modules = {}
        self._event_streams = {}

    def record(self, **entries):
        self._thread.just_downloaded = False
        for log in self.logs:
            for name, entry in entries.items():
                getattr(log, name).append(entry)

    def record_launch(self, name, stream):
        self.record(launches=name, launch_streams=stream, launch_devices=self.getDevice())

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
        return self._attributes.get(attribute, 0)

    def getDeviceProperties(self, device):
        properties = {name[0].lower() + name[1:]: n for name, n in DEVICE_ATTRIBUTES.items()}
        identity = {"name": b"Emulated GPU", "major": 9, "minor": 0, "totalGlobalMem": TOTAL_BYTES}
        return properties | identity

    def deviceCanAccessPeer(self, device, peer):
        return False

    def driverGetVersion(self):
        return 13000

    def deviceSynchronize(self):
        self.record(syncs="device")

    # Memory

    def memGetInfo(self):
        return TOTAL_BYTES, TOTAL_BYTES

    def malloc(self, size):
        address = self.heap.allocate(size, self.getDevice())
        for log in self.logs:
            log.allocated(address, size)
        return address

    def free(self, address):
        for log in self.logs:
            log.freed(address)
        self.heap.free(address)

    def hostAlloc(self, size, flags):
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
        ctypes.memset(address, value, size)

    def memcpy(self, target, source, size, direction, stream=0):
        ctypes.memmove(target, source, size)
        if direction == INFERRED_DIRECTION:
            direction = self._direction(target, source)
        if direction == HOST_TO_DEVICE:
            self.record(uploads=size)
        elif direction == DEVICE_TO_HOST:
            self.record(downloads=size, syncs="download")
            self._thread.just_downloaded = True

    def memcpyPeer(self, target, target_device, source, source_device, size, stream=0):
        ctypes.memmove(target, source, size)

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

    streamCreate = streamCreateWithFlags = streamCreateWithPriority = _new_handle
    eventCreate = eventCreateWithFlags = _new_handle

    def streamSynchronize(self, stream):
        if self._thread.just_downloaded:  # the second half of the same wait
            self._thread.just_downloaded = False
        else:
            self.record(syncs="stream")

    def streamWaitEvent(self, stream, event, flags=0):
        self.record(waits=(stream, self._event_streams[event]))

    def eventRecord(self, event, stream):
        self._event_streams[event] = stream

    def eventDestroy(self, event):
        self._event_streams.pop(event, None)

    def eventSynchronize(self, event):
        self.record(syncs="event")

    def _succeed(self, *arguments):
        return 0

    streamDestroy = streamQuery = streamIsCapturing = streamGetFlags = eventQuery = _succeed
    eventElapsedTime = moduleUnload = _ensure_context = _succeed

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
        self.record_launch(function.name, stream)
        function.launch(grid, block, shared_bytes, arguments, self.schedule_seed)
