"""A pytest plugin for `make test-newest`: it skips what imports a package that is left out there.

`make test` does not load it, so a missing package fails that.
"""

import pytest

LEFT_OUT = (
    *("cupy", "imblearn", "torch"),
    *("accelerate", "lightning", "monai", "safetensors", "torchmetrics", "transformers"),
    *("lightgbm", "pytorch_metric_learning", "xgboost"),
)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:  # pytest wraps a module's ImportError
        _skip_if_left_out(report, report.call.excinfo.value.__cause__, collector.path)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo:
        _skip_if_left_out(report, call.excinfo.value, item.path)
    return report


def _skip_if_left_out(report, error, path):
    if isinstance(error, ModuleNotFoundError) and error.name in LEFT_OUT:
        report.outcome, report.longrepr = "skipped", (str(path), None, f"needs {error.name}")
