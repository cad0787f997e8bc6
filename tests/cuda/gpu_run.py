"""The pytest plugin of ci/gpu, which cannot count on pytest-xdist."""

import zlib

import pytest


def pytest_addoption(parser):
    parser.addoption("--shard", default="0/1", help="run only part I of N, given as I/N")
    parser.addoption("--rehearse", action="store_true", help="run real_gpu tests with no GPU too")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for_real_gpu = [item for item in items if item.get_closest_marker("real_gpu")]
    yield
    if config.getoption("--rehearse") and config.getoption("-m") == "real_gpu":
        items[:] = for_real_gpu
    shard, count = map(int, config.getoption("--shard").split("/"))
    items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % count == shard]
