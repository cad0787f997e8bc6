"""`pytest` runs the host tests; `pytest --cuda` the CUDA ones, on a GPU or the emulated device."""

import gc
import os

import pytest

from gpumetrics._runtime import dispatch
from tests import emulation
from tests.backends import BACKENDS, column

pytest_plugins = ["tests.gpu_libraries"]

QUICK_FILES = {
    f"test_{name}.py"
    for name in ("checkpoints", "docs", "matrix", "overrides", "pickles", "structure")
}


def pytest_addoption(parser):
    parser.addoption("--cuda", action="store_true", help="run the CUDA tests, and only those")
    parser.addoption("--real-sizes", action="store_true", help="add each case's large size")
    parser.addoption("--quick", action="store_true", help="run only the tier of `make check`")


def pytest_configure(config):
    _spare_the_cpu(config)
    os.environ.pop("GPUMETRICS_JIT", None)  # subprocesses run the default mode
    config.on_real_gpu = config.getoption("--cuda") and emulation.has_real_gpu()
    config.emulated = False
    if config.getoption("--cuda") and not config.on_real_gpu and not emulation.unavailable_reason():
        from tests.emulation import device

        device.install()
        config.emulated = True


def _spare_the_cpu(config):
    gc.set_threshold(50_000)  # imports and compilers make millions of objects that stay
    if not config.getoption("--cuda"):  # JAX compiles each operation for each shape
        os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


def pytest_report_header(config):
    if config.getoption("--cuda"):
        return "CUDA device: " + ("a real GPU" if config.on_real_gpu else "emulated")
    return None


def is_quick(item):
    """What NumPy alone computes, and what a new metric or statistic must keep in step."""
    backend = getattr(item, "callspec", None) and item.callspec.params.get("backend")
    return backend == "numpy" if backend else item.path.name in QUICK_FILES


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if config.getoption("--quick") and not is_quick(item):
            return False
        if item.get_closest_marker("real_gpu"):
            return config.on_real_gpu
        if item.get_closest_marker("emulated"):
            return config.getoption("--cuda") and not config.on_real_gpu
        return bool(item.get_closest_marker("cuda")) == config.getoption("--cuda")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(autouse=True, scope="session")
def _numba_for_large_calls():
    """So that no test's kernels depend on the tests before, and tiny calls compile nothing."""
    with dispatch.compiled_from(1 << 17):
        yield


@pytest.fixture(autouse=True)
def _cuda_device(request):
    config = request.config
    if config.getoption("--cuda") and not config.on_real_gpu:
        emulation.require()
    with dispatch.cuda_kernels_required():  # or the portable code would pass for a broken kernel
        yield
    if config.emulated:
        from tests.emulation import device

        device.check()


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    is_chosen = any("backend" in call.params for call in metafunc._calls)
    if "backend" in metafunc.fixturenames and not is_chosen:
        columns = [column(name) for name in ("numpy", "numba", "torch-native", "cupy")]
        metafunc.parametrize("backend", columns, indirect=True)


@pytest.fixture
def backend(request):
    """Each set of kernels in turn. Parametrize it indirectly to choose other columns."""
    with BACKENDS[request.param].active() as active:
        yield active
