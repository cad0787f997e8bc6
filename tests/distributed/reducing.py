"""Jobs made of the table's rows, and what every reduction must meet."""

import functools

import numpy as np

from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.distributed.jobs import Reduce
from tests.streaming.helpers import accumulator_for, one_case_per_metric


def a_case_per_statistic():
    cases = {
        type(statistic): case
        for case in one_case_per_metric()
        for statistic in accumulator_for(case)._plan.statistics.values()
    }
    return list(cases.values())


def job_for(case, size, **options):
    """The case's rows in order: one on the first rank, and the rest in two batches per rank."""
    arguments, keywords = case.make(*case.variants()[-1])
    arrays = [*arguments, *keywords.values()]
    rows = np.arange(len(arguments[0]))
    shards = [rows[:1], *np.array_split(rows[1:], size - 1)] if size > 1 else [rows]
    batches = [[[array[half] for array in arrays] for half in np.array_split(s, 2)] for s in shards]
    return Reduce({"value": functools.partial(case.function, **case.options)}, batches, **options)


def assert_case_value(outcomes, case):
    expected = case.run(BACKENDS["numpy"], *case.variants()[-1])
    assert_everywhere(outcomes, {"value": expected}, rtol=case.rtol, atol=case.atol)


def assert_everywhere(outcomes, expected, **tolerances):
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
        assert_agrees(outcome.values, expected, **tolerances)
        assert_agrees(outcome.values, outcomes[0].values, rtol=0, atol=0)
        assert outcome.state == outcomes[0].state
        assert outcome.local_is_unchanged


def assert_raised_everywhere(outcomes, category, text):
    for outcome in outcomes:
        assert isinstance(outcome, category), outcome
        assert text in str(outcome)
