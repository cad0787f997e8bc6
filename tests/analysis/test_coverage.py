"""95% intervals hold the true value about 95% of the time; benchmarks/coverage.py runs longer."""

import runpy
from pathlib import Path

import pytest

from benchmarks.coverage import SOUND, UNSOUND, coverage

TRIALS = 200  # so the share has a standard error of 1.5%
QUICK = {"rows": 200, "n_resamples": 199, "population": 100_000}
EXAMPLE = Path(__file__).parents[2] / "examples" / "compare_classifiers.py"


@pytest.mark.parametrize("scenario", SOUND, ids=lambda each: f"{each.metric}, {each.description}")
def test_coverage_is_near_the_level(scenario):
    assert 0.9 <= coverage(scenario, TRIALS, **QUICK)[0] <= 0.99


def test_dependent_rows_are_covered_too_rarely():
    assert coverage(UNSOUND[-1], TRIALS, **QUICK)[0] < 0.75


def test_the_example_decides(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "Choose logistic regression" in capsys.readouterr().out
