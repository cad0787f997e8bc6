"""The table of cases as Dask arrays: each row equals the function in one process, or is refused."""

import zlib

import numpy as np
import pytest

from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._streaming.evaluate import dask_form
from tests.agreement import assert_agrees
from tests.backends import column
from tests.cases import all_cases
from tests.distributed.chunking import chunked

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("synchronous"),
]

# consensus_score takes tuples of arrays; test_dask_inputs.py has it.
CASES = [case for case in all_cases() if case.metric != "consensus_score"]
ON_GPU = {case.metric: case for case in reversed(CASES)}.values()


def has_form(case):
    keeps_rows = case.options.get("samplewise") or case.options.get("metric") == "precomputed"
    keeps_rows = keeps_rows or case.options.get("strategy") == "quantile"
    is_mean_of_rows = case.options.get("average") == "samples"
    keeps_rows = keeps_rows or (is_mean_of_rows and case.metric == "negative_predictive_value")
    return dask_form(DECLARATIONS[case.metric]) and not keeps_rows


@pytest.mark.parametrize(
    ("backend", "case"),
    [column("numpy", case, id=case.id) for case in CASES]
    + [column("cupy", case, id=case.id) for case in ON_GPU],
    indirect=["backend"],
)
def test_equals_the_function_or_is_refused(backend, case):
    rng, variant = np.random.default_rng(zlib.crc32(case.id.encode())), case.variants()[-1]
    arguments, keywords = case.make(*variant)
    arguments = [chunked(backend.array(array), rng) for array in arguments]
    keywords = {name: chunked(backend.array(array), rng) for name, array in keywords.items()}
    if not has_form(case):
        with pytest.raises(TypeError, match="no distributed form"):
            case.function(*arguments, **keywords, **case.options)
        return
    result = case.function(*arguments, **keywords, **case.options)
    expected = case.run(backend, *variant)
    assert_agrees(result, expected, rtol=case.rtol, atol=case.atol)
    assert type(result) is type(expected)
