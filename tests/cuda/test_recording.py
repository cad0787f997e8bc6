"""The emulated device's log, which other tests use to count launches, waits and bytes."""

import numpy as np
import pytest

from tests.emulation import device

pytestmark = pytest.mark.emulated


def test_copies_launches_and_syncs_are_counted_once(cupy):
    with device.recording() as log:
        cupy.asarray(np.ones(100)).sum().item()

    assert (log.uploads, log.downloads, log.syncs) == ([800], [8], ["download"])
    assert log.launches == ["cupy_sum"]


def test_peak_bytes_counts_what_is_alive_at_once_inside_the_block(cupy):
    earlier = cupy.empty(5000, np.uint8)
    with device.recording() as log:
        del earlier
        kept = cupy.empty(300, np.uint8)
        for _ in range(3):
            cupy.empty(1000, np.uint8)

    assert log.peak_bytes == kept.nbytes + 1000


def test_streams_devices_and_waits(cupy):
    with cupy.cuda.Device(1), device.recording() as log:
        producer, consumer = cupy.cuda.Stream(), cupy.cuda.Stream()
        with producer:
            values = cupy.arange(3)
        consumer.wait_event(producer.record())
        with consumer:
            cupy.sum(values)
        consumer.synchronize()

    assert log.launch_streams == [producer.ptr, consumer.ptr]
    assert log.launch_devices == [1, 1]
    assert log.waits == [(consumer.ptr, producer.ptr)]
    assert log.syncs == ["stream"]
