"""Every row of the table on every back end, against scikit-learn or an exact reference."""

import pytest

from gpumetrics import GainsTable
from gpumetrics._metrics.catalog import DECLARATIONS
from tests.agreement import assert_agrees
from tests.backends import BACKENDS, column
from tests.cases import all_cases

FULL_COLUMNS = ("portable", "numpy", "numba", "torch", "torch-native", "strict", "cupy")


def pytest_generate_tests(metafunc):
    if metafunc.function is not test_agrees_with_reference:
        return
    real_sizes = metafunc.config.getoption("--real-sizes")
    rows = [
        (name, case, *variant)
        for case in all_cases()
        for variant in case.variants(real_sizes)
        for name in FULL_COLUMNS
    ]
    # JAX compiles every operation for every shape, so it gets one row per metric or kernel.
    first_rows = {case.metric: case for case in reversed(all_cases())}
    rows += [("jax", case, *case.variants()[0]) for case in first_rows.values()]
    rows += [("jax-native", case, *case.variants()[0]) for case in all_cases() if case.sanitize]
    parameters = [
        column(name, case, dtype, size, id=f"{case.id}-{dtype}-{size}")
        for name, case, dtype, size in rows
        if dtype not in BACKENDS[name].lacks
    ]
    metafunc.parametrize(("backend", "case", "dtype", "size"), parameters, indirect=["backend"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_agrees_with_reference(backend, case, dtype, size):
    result = case.run(backend, dtype, size)
    assert_agrees(result, case.expected(dtype, size), rtol=case.rtol, atol=case.atol)
    arguments, _ = case.make(dtype, size)
    like = backend.array(arguments[0 if case.metric == "silhouette_samples" else 1])
    for part in result if isinstance(result, tuple) else (result,):
        assert type(part) in (float, str, dict, type(None), type(like), GainsTable)


def test_every_metric_is_in_the_table():
    assert {case.metric for case in all_cases()} == set(DECLARATIONS)
