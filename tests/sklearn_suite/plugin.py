"""A pytest plugin that runs the metric tests in scikit-learn's wheel against our functions.

Exception and warning classes are checked, but not their wording. Only tests that called one of our
functions count. A pass shows compatibility, not accuracy: a constant passes a third of them.
"""

import collections
import fnmatch
import functools
import sys

import pytest
import sklearn.metrics

import gpumetrics
import gpumetrics.cluster
from tests.sklearn_suite.expected_failures import EXPECTED_FAILURES

_called = set()
_outcomes = collections.Counter()


def pytest_addoption(parser):
    parser.addoption("--min-passed", type=int, default=0, help="of the tests that call a metric")


def pytest_configure():
    """Swap the functions before any test module imports them."""
    for name in ("raises", "warns"):
        setattr(pytest, name, _with_any_wording(getattr(pytest, name)))
    replacements = {}
    for theirs, ours in (
        (sklearn.metrics, gpumetrics),
        (sklearn.metrics.cluster, gpumetrics.cluster),
    ):
        for name in set(theirs.__all__) & set(ours.__all__):
            original = getattr(theirs, name)
            replacements[id(original)] = _recorded(original, getattr(ours, name))
    modules = [module for name, module in sys.modules.items() if name.startswith("sklearn.")]
    for holder in (*modules, *sklearn.metrics._scorer._SCORERS.values()):
        for name, value in list(vars(holder).items()):
            if id(value) in replacements:
                setattr(holder, name, replacements[id(value)])


def _with_any_wording(expect):
    return lambda *args, match=None, **kwargs: expect(*args, **kwargs)


def _recorded(original, ours):
    @functools.wraps(original)
    def call(*args, **kwargs):
        _called.add(original.__name__)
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
