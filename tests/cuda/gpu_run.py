"""The pytest plugin of ci/gpu, which can count on neither pytest-xdist nor optional packages."""

import sys
import zlib

import pytest

from ci.journal import Journal

OPTIONAL = (
    "array_api_strict",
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
    parser.addoption("--journal", help="record each test here, and pass over those already there")


def pytest_sessionstart(session):
    if path := session.config.getoption("--journal"):
        session.config.pluginmanager.register(Recorder(Journal(path), session))


class Recorder:
    def __init__(self, journal, session):
        self.journal, self.session = journal, session

    def pytest_collection_finish(self, session):
        self.journal.write("selected", detail=len(session.items))
        started = set(self.journal.tests("started"))
        session.items[:] = [item for item in session.items if item.nodeid not in started]

    def pytest_collectreport(self, report):
        if not report.passed:
            self.record(report)

    def pytest_runtest_logstart(self, nodeid):
        self.journal.write("started", nodeid)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.record(report)
        if report.failed and _has_lost_context():
            self.session.shouldfail = "the CUDA context is lost"

    def pytest_runtest_logfinish(self, nodeid):
        self.journal.write("finished", nodeid)

    def record(self, report):
        is_reason = isinstance(report.longrepr, tuple)
        detail = report.longrepr[2] if is_reason else report.longreprtext
        self.journal.write(report.outcome, report.nodeid, detail)


def _has_lost_context():
    """After an illegal access every later call in the process fails, whatever the test."""
    try:
        if cupy := sys.modules.get("cupy"):
            cupy.cuda.runtime.deviceSynchronize()
    except RuntimeError:
        return True
    return False


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for_real_gpu = [item for item in items if item.get_closest_marker("real_gpu")]
    yield
    if config.getoption("--rehearse") and config.getoption("-m") == "real_gpu":
        items[:] = for_real_gpu
    items.sort(key=lambda item: item.path.parent.name != "cuda")  # streams and graphs tell most
    shard, count = map(int, config.getoption("--shard").split("/"))
    items[:] = [item for item in items if zlib.crc32(_shard_key(item).encode()) % count == shard]


def _shard_key(item):
    """The sizes and dtypes of a case compile much the same, so they stay in one process."""
    case = item.callspec.params.get("case") if hasattr(item, "callspec") else None
    return getattr(case, "id", item.nodeid)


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
