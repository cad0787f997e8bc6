"""A pytest plugin that runs the tests in scikit-learn's wheel under `patch_sklearn`.

Exception and warning classes are checked, but not their wording. Only tests that called one of our
functions count. A pass shows compatibility, not accuracy: a constant passes a third of them.
"""

import collections
import fnmatch
import functools

import pytest
import sklearn.metrics
import threadpoolctl

import gpumetrics
from tests.sklearn_suite.expected_failures import EXPECTED_FAILURES

_called = set()
_outcomes = collections.Counter()


def pytest_addoption(parser):
    parser.addoption("--min-passed", type=int, default=0, help="of the tests that call a metric")


def pytest_configure():
    """Patch before any test module is imported."""
    for name in ("raises", "warns"):
        setattr(pytest, name, _with_any_wording(getattr(pytest, name)))
    theirs = {*sklearn.metrics.__all__, *sklearn.metrics.cluster.__all__}
    for name in theirs.intersection(gpumetrics.__all__):
        setattr(gpumetrics, name, _recorded(getattr(gpumetrics, name)))
    gpumetrics.patch_sklearn()


def _with_any_wording(expect):
    return lambda *args, match=None, **kwargs: expect(*args, **kwargs)


def _recorded(ours):
    @functools.wraps(ours)
    def call(*args, **kwargs):
        _called.add(ours.__name__)
        return ours(*args, **kwargs)

    return call


def pytest_collection_modifyitems(config, items):
    # scikit-learn's helper fails for these, before any metric is called, unless there is a GPU.
    on_gpu = [item for item in items if "cupy" in item.name]
    config.hook.pytest_deselected(items=on_gpu)
    items[:] = [item for item in items if "cupy" not in item.name]
    for item in items:
        for pattern, reason in EXPECTED_FAILURES.items():
            if fnmatch.fnmatchcase(item.name, pattern.replace("[", "[[]")):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def pytest_collection_finish():
    """scikit-learn's conftest asks for every core, and BLAS then spins between its small calls."""
    threadpoolctl.threadpool_limits(1)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    _called.clear()


def pytest_runtest_logreport(report):
    if report.when == "call" and _called:
        _outcomes["expected to fail" if hasattr(report, "wasxfail") else report.outcome] += 1


def pytest_sessionfinish(session):
    if _outcomes["passed"] < session.config.getoption("--min-passed"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    tally = ", ".join(f"{outcome}: {count}" for outcome, count in sorted(_outcomes.items()))
    needed = config.getoption("--min-passed")
    terminalreporter.line(f"Tests that called gpumetrics - {tally} (at least {needed} must pass)")
