"""The emulated device passes work that is in order, and reports each kind that is not."""

import threading

import numpy as np
import pytest

from tests.emulation import device
from tests.emulation.streams import StreamError

pytestmark = [pytest.mark.emulated, pytest.mark.usefixtures("checked_streams")]

SIZE = 10


@pytest.fixture
def streams(cupy):
    return cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)


def assert_reported(message):
    with pytest.raises(StreamError, match=message):
        device.check()


def ones_on(cupy, stream):
    with stream:
        return cupy.ones(SIZE)


def after_event(cupy, first, second):
    second.wait_event(first.record())


def after_a_third_stream(cupy, first, second):
    third = cupy.cuda.Stream(non_blocking=True)
    third.wait_event(first.record())
    second.wait_event(third.record())


ORDERS = {
    "event": after_event,
    "third stream": after_a_third_stream,
    "stream sync": lambda cupy, first, second: first.synchronize(),
    "event sync": lambda cupy, first, second: first.record().synchronize(),
    "device sync": lambda cupy, first, second: cupy.cuda.Device().synchronize(),
    "download": lambda cupy, first, second: ones_on(cupy, first).get(stream=first),
}
NO_ORDERS = {
    "nothing": lambda cupy, first, second: None,
    "the wrong way": lambda cupy, first, second: first.wait_event(second.record()),
    "the wrong stream": lambda cupy, first, second: second.synchronize(),
    "the wrong device": lambda cupy, first, second: cupy.cuda.Device(1).synchronize(),
    "a query": lambda cupy, first, second: first.record().done,
}


class TestOrder:
    @pytest.mark.parametrize("name", [*ORDERS, *NO_ORDERS])
    def test_a_read_must_follow_the_write(self, cupy, streams, name):
        values = ones_on(cupy, streams[0])
        (ORDERS | NO_ORDERS)[name](cupy, *streams)
        with streams[1]:
            assert values.get().sum() == SIZE
        if name in NO_ORDERS:
            assert_reported("reads an array of 80 bytes that cupy_fill on stream")

    def test_an_event_orders_only_the_work_before_it(self, cupy, streams):
        early = streams[0].record()
        values = ones_on(cupy, streams[0])
        streams[1].wait_event(early)
        values.get(stream=streams[1])
        assert_reported("reads")

    @pytest.mark.parametrize("writes", [False, True])
    def test_a_write_must_follow_a_read_but_reads_may_overlap(self, cupy, streams, writes):
        values = ones_on(cupy, streams[0])
        after_event(cupy, *streams)
        with streams[1]:
            values.sum()
        with streams[0]:
            values.fill(2) if writes else values.sum()
        cupy.cuda.Device().synchronize()
        if writes:
            assert_reported("cupy_fill on stream .* writes .* that cupy_sum on stream")

    @pytest.mark.parametrize("then", ["nothing", "an allocation", "a wait"])
    def test_memory_is_not_freed_under_another_stream(self, cupy, streams, then):
        values = ones_on(cupy, streams[0])
        after_event(cupy, *streams)
        with streams[1]:
            values.sum()
        address = values.data.ptr
        del values
        if then == "a wait":
            after_event(cupy, *reversed(streams))
        if then != "nothing":
            assert ones_on(cupy, streams[0]).data.ptr == address
        if then != "a wait":
            device.check_freed_memory()
            assert_reported("freed for reuse on stream .* while cupy_sum on stream")

    @pytest.mark.parametrize(
        ("first", "second", "is_ordered"),
        [
            ("legacy", "blocking", True),
            ("blocking", "legacy", True),
            ("legacy", "per-thread", True),
            ("per-thread", "legacy", True),
            ("per-thread", "blocking", False),
            ("legacy", "non-blocking", False),
            ("non-blocking", "legacy", False),
        ],
    )
    def test_default_streams(self, cupy, streams, first, second, is_ordered):
        named = {
            "legacy": cupy.cuda.Stream.null,
            "per-thread": cupy.cuda.Stream.ptds,
            "blocking": cupy.cuda.Stream(),
            "non-blocking": streams[0],
        }
        values = ones_on(cupy, named[first])
        values.get(stream=named[second])
        if not is_ordered:
            assert_reported("reads")

    def test_each_thread_has_its_own_default_stream(self, cupy):
        per_thread = cupy.cuda.Stream.ptds
        values = ones_on(cupy, per_thread)
        thread = threading.Thread(target=values.get, args=[per_thread])
        thread.start()
        thread.join()
        assert_reported("reads")

    def test_an_address_inside_a_struct(self, cupy, streams):
        source = """struct Job { long long size; double* values; };
                    __global__ void clear(Job job) { job.values[job.size - 1] = 0; }"""
        clear = cupy.RawModule(code=source, name_expressions=["clear"]).get_function("clear")
        values = ones_on(cupy, streams[0])
        job = np.int64([SIZE - 1, values[1:].data.ptr]).view("V16")
        with streams[1], pytest.raises(StreamError, match=r"clear on stream .* writes"):
            clear((1,), (1,), (job,))
        cupy.cuda.Device().synchronize()
        del values
        with pytest.raises(StreamError, match=r"clear touches an array .* that has been freed"):
            clear((1,), (1,), (job,))


def capture(stream, work):
    with stream:
        stream.begin_capture()
        try:
            work()
        finally:
            graph = stream.end_capture()
    return graph


def upload(cupy, values, other):
    host = np.ones(SIZE)
    values.data.copy_from_host_async(host.ctypes.data, host.nbytes, other)


class TestCapture:
    def test_work_runs_only_in_replays_with_the_captured_arguments(self, cupy, streams):
        with streams[0]:
            total, step, factor = cupy.zeros(SIZE), cupy.ones(SIZE), np.array(2.0)

            def work():
                cupy.multiply(step, factor[()], out=step)
                cupy.add(total, step, out=total)

            graph = capture(streams[0], work)
            assert not total.get().any()
            factor[...] = 100
            step.fill(5)
            graph.launch()
            graph.launch()
            assert total.tolist() == [10 + 20] * SIZE

    @pytest.mark.parametrize(
        ("action", "message"),
        [
            (lambda cupy, values, other: cupy.empty(10**7), "an allocation from the driver"),
            (lambda cupy, values, other: cupy.cuda.PinnedMemory(8), "pinned memory"),
            (upload, "an upload"),
            (lambda cupy, values, other: values.get(stream=other), "a download"),
            (lambda cupy, values, other: other.record().done, "a query"),
            (lambda cupy, values, other: other.synchronize(), "a wait for a stream"),
            (lambda cupy, values, other: other.record().synchronize(), "a wait for an event"),
            (lambda cupy, values, other: cupy.cuda.Device().synchronize(), "a wait for the device"),
            (
                lambda cupy, values, other: after_event(
                    cupy, other, cupy.cuda.get_current_stream()
                ),
                "a wait between streams",
            ),
            (
                lambda cupy, values, other: cupy.cuda.runtime.memset(values.data.ptr, 0, 8),
                "memset on the legacy stream",
            ),
        ],
    )
    def test_what_a_capture_forbids(self, cupy, streams, action, message):
        values = ones_on(cupy, streams[1])
        streams[1].synchronize()
        capture(cupy.cuda.Stream(), lambda: action(cupy, values, streams[1]))
        cupy.cuda.Device().synchronize()
        assert_reported(f"{message} while a graph is being captured")

    @pytest.mark.parametrize("is_reused", [False, True])
    def test_a_replay_of_scratch_that_was_freed(self, cupy, streams, is_reused):
        with streams[0]:
            address = cupy.ones(SIZE).data.ptr  # so that the pool need not ask the driver
            graph = capture(streams[0], lambda: cupy.ones(SIZE))
            device.check()
            if is_reused:
                other = cupy.zeros(SIZE)
                assert other.data.ptr == address
            graph.launch()
        assert_reported("cupy_fill touches an array of 80 bytes that has been freed")

    def test_a_replay_is_work_on_the_stream_that_launches_it(self, cupy, streams):
        values = ones_on(cupy, streams[0])
        graph = capture(streams[0], lambda: values.fill(2))
        graph.launch(streams[1])
        cupy.cuda.Device().synchronize()
        assert_reported("writes")
