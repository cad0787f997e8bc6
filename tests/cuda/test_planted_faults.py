"""Each layer can fail: it passes a correct kernel, and reports a fault planted in it."""

from pathlib import Path

import numpy as np
import pytest

from tests.emulation import device, nvrtc, sanitizers
from tests.emulation.module import KernelError

pytestmark = pytest.mark.cuda

SOURCE = Path(__file__).with_name("row_sums.cu").read_text()
ROWS, COLUMNS = 3, 200
FIRST_ROW = 2**24  # so that offsets pass 2**31

FIRST_BARRIER = "__syncthreads();  // partial is complete"
FAULTS = {
    "none": ("", ""),
    "missing barrier": (FIRST_BARRIER, ""),
    "barrier in a branch": (FIRST_BARRIER, "if (id < 40) __syncthreads();"),
    "different barriers": (FIRST_BARRIER, "if (id < 32) __syncthreads();\n else __syncthreads();"),
    "early return": ("partial[id] = 0;", "partial[id] = 0; if (id == 63) return;"),
    "lane outside its mask": ("(kAllLanes, sum", "(0xffff, sum"),
    "uninitialised shared memory": ("partial[id] = 0;", ""),
    "unwritten output": ("if (id == 0)", "if (id == 0 && blockIdx.x > 0)"),
    "misaligned load": ("values + blockIdx.x", "values + 1 + blockIdx.x"),
    "write past dynamic shared memory": ("warp_sums[id / kWarp]", "warp_sums[id / kWarp + 1]"),
    "write past an array": ("sums[blockIdx.x] =", "sums[blockIdx.x + 1] = sums[blockIdx.x] ="),
    "read past an array": ("pair < columns / 2", "pair <= columns / 2"),
    "read past shared memory": ("kThreads - 1 - id", "kThreads - id"),
    "32-bit index": ("const long long row", "const int row"),
    "plain add": ("atomicAdd(total, sum)", "*total += sum"),
    "plain add per block": ("atomicAdd(total, sum)", "if (id == 0) *total += sum"),
    "read of another block's output": ("= warp_sums[0] +", "= sums[0] + warp_sums[0] +"),
    "intrinsic from sm_80": ("partial[id] = 0;", "partial[id] = __reduce_add_sync(kAllLanes, 0);"),
    "host-only name": ("partial[id] = 0;", "partial[id] = 1 / INFINITY;"),
    "oversized shared memory": ("partial[kThreads];", "partial[7000];"),
}


def source_with(fault):
    correct, faulty = FAULTS[fault]
    assert correct in SOURCE
    return SOURCE.replace(correct, faulty, 1)


def row_sums_are_right(fault="none", block=64, shared_bytes=16, **replaced_arguments):
    import cupy

    values = np.arange(ROWS * COLUMNS, dtype=np.float32).reshape(ROWS, COLUMNS)
    arguments = {
        "values": cupy.asarray(values),
        "columns": np.int32(COLUMNS),
        "first_row": FIRST_ROW,
        "sums": cupy.empty(ROWS),
        "offsets": cupy.empty(ROWS, np.int64),
        "total": cupy.asarray([0.0]),
    } | replaced_arguments
    module = cupy.RawModule(code=source_with(fault), name_expressions=["row_sums"])
    kernel = module.get_function("row_sums")
    kernel((ROWS,), (block,), tuple(arguments.values()), shared_mem=shared_bytes)
    return (
        arguments["sums"].tolist() == values.sum(axis=1).tolist()
        and arguments["offsets"].tolist() == [(FIRST_ROW + row) * COLUMNS for row in range(ROWS)]
        and arguments["total"].item() == values.sum()
    )


def test_the_kernel_is_correct_without_a_fault():
    assert row_sums_are_right()


class TestCompilation:
    def test_an_error_on_one_architecture(self):
        from cupy.cuda.compiler import CompileException

        source = source_with("intrinsic from sm_80")
        assert nvrtc.resources(source, ["row_sums"], 80)["row_sums"].registers > 0
        with pytest.raises(CompileException, match="__reduce_add_sync"):
            nvrtc.resources(source, ["row_sums"], 75)

    @pytest.mark.parametrize(
        ("fault", "message"),
        [("host-only name", "INFINITY"), ("oversized shared memory", "too much shared data")],
    )
    def test_what_only_a_host_compiler_accepts(self, fault, message):
        from cupy.cuda.compiler import CompileException

        with pytest.raises(CompileException, match=message):
            nvrtc.resources(source_with(fault), ["row_sums"], 75)

    def test_spilled_registers(self):
        source = """
        template <int kHeld>
        __global__ void __launch_bounds__(1024, 2) reverse(volatile float* values) {
          float held[kHeld];
          #pragma unroll
          for (int i = 0; i < kHeld; ++i) held[i] = values[i];
          #pragma unroll
          for (int i = 0; i < kHeld; ++i) values[i] = held[kHeld - 1 - i];
        }"""
        few, many = nvrtc.resources(source, ["reverse<4>", "reverse<64>"], 90).values()
        assert few.spilled_bytes == 0 < many.spilled_bytes

    def test_narrow_loads(self):
        source = "template <class T> __global__ void copy(const T* in, T* out) { *out = *in; }"
        assert nvrtc.wide_loads(source, "copy<float4>") == 1
        assert nvrtc.wide_loads(source, "copy<double2>") == 1
        assert nvrtc.wide_loads(source, "copy<float2>") == 0


@pytest.mark.emulated
class TestEmulatedDevice:
    @pytest.mark.parametrize(
        "fault",
        ["missing barrier", "uninitialised shared memory", "unwritten output", "32-bit index"],
    )
    def test_faults_that_change_the_result(self, fault):
        assert not row_sums_are_right(fault)

    @pytest.mark.parametrize(
        ("fault", "message"),
        [
            ("barrier in a branch", "deadlock"),
            ("different barriers", "others wait at another"),
            ("early return", "others have exited"),
            ("lane outside its mask", "mask that omits it"),
            ("misaligned load", "misaligned address"),
            ("write past dynamic shared memory", "past the end of dynamic shared memory"),
        ],
    )
    def test_faults_that_end_the_launch(self, fault, message):
        with pytest.raises(KernelError, match=message):
            row_sums_are_right(fault)

    def test_a_write_past_an_array_shows_when_it_is_freed(self):
        row_sums_are_right("write past an array")
        with pytest.raises(RuntimeError, match="wrote outside an allocation of 24 bytes"):
            device.check()

    @pytest.mark.parametrize("launch", [{"block": 2048}, {"shared_bytes": 50_000}])
    def test_a_launch_beyond_the_limits(self, launch):
        with pytest.raises(KernelError, match="exceed"):
            row_sums_are_right(**launch)

    def test_wrong_arguments(self, cupy):
        with cupy.cuda.Device(1):
            elsewhere = cupy.empty(ROWS)
        for arguments, message in [
            ({"columns": COLUMNS}, "is int32, got a value of int64"),
            ({"first_row": 1.0}, "is int64, got a value of float64"),
            ({"sums": cupy.empty(ROWS, np.float32)}, r"is float64\*, got an array of float32"),
            ({"sums": elsewhere}, "on device 1 in a launch on device 0"),
            ({"extra": 1}, "takes 6 arguments, got 7"),
        ]:
            with pytest.raises(TypeError, match=message):
                row_sums_are_right(**arguments)

    @pytest.mark.parametrize(
        "operation",
        [
            lambda xp, labels: xp.bincount(labels),
            lambda xp, labels: xp.unique(labels),
            lambda xp, labels: labels[labels > 0],
            lambda xp, labels: bool(labels.max() > 0),
        ],
        ids=["bincount", "unique", "mask", "branch"],
    )
    def test_a_hidden_host_sync(self, operation, cupy):
        labels = cupy.asarray([0, 2, 1])
        with device.recording() as log:
            cupy.where(labels > 0, labels, 0).cumsum()
            assert log.syncs == []
            operation(cupy, labels)
            assert log.syncs != []


@pytest.mark.emulated
class TestSanitizers:
    @pytest.mark.parametrize(
        ("sanitizer", "fault", "message"),
        [
            ("address", "read past an array", "heap-buffer-overflow"),
            ("address", "read past shared memory", "index 64 out of bounds"),
            ("address", "write past dynamic shared memory", "use-after-poison"),
            ("address", "32-bit index", "signed integer overflow"),
            ("thread", "missing barrier", "data race"),
            ("thread", "plain add", "data race"),
            ("blocks", "plain add per block", "race between blocks"),
            ("blocks", "read of another block's output", "race between blocks"),
        ],
    )
    def test_finding(self, sanitizer, fault, message):
        process = sanitizers.run(sanitizer, row_sums_are_right, fault)
        assert process.returncode != 0
        assert message in process.stderr

    @pytest.mark.parametrize("sanitizer", sanitizers.SANITIZERS)
    def test_no_finding_without_a_fault(self, sanitizer):
        process = sanitizers.run(sanitizer, row_sums_are_right)
        assert process.returncode == 0, process.stderr
