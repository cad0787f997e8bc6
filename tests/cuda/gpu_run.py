"""The pytest plugin of ci/gpu, which can count on neither pytest-xdist nor optional packages."""

import zlib

import pytest

OPTIONAL = (
    "dask",
    "distributed",
    "jax",
    "matplotlib",
    "ml_dtypes",
    "numba",
    "pandas",
    "polars",
    "pyarrow",
)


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


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _skipped_if_not_installed(report, report.call, collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _skipped_if_not_installed((yield), call, item.path)


def _skipped_if_not_installed(report, call, path):
    error = call.excinfo.value if call.excinfo else None
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    if report.failed and error and error.name in OPTIONAL:
        report.outcome = "skipped"
        report.longrepr = (str(path), 0, f"{error.name} is not installed")
    return report
