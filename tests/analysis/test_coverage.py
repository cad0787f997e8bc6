"""95% intervals hold the true value about 95% of the time; benchmarks/coverage.py runs longer."""

import runpy
from pathlib import Path

import pytest

from benchmarks.coverage import HARD, SOUND, SUBJECTS, UNDECLARED, UNSOUND, coverage, rare_logits
from tests.backends import BACKENDS

TRIALS = 400  # so the share has a standard error of 1.1%
QUICK = {"rows": 200, "n_resamples": 199, "population": 100_000}
EXAMPLE = Path(__file__).parents[2] / "examples" / "compare_classifiers.py"


@pytest.fixture(autouse=True)
def _without_compiling():
    with BACKENDS["numpy"].active():
        yield


def each_of(scenarios):
    names = [f"{each.metric}, {each.description}" for each in scenarios]
    return pytest.mark.parametrize("scenario", scenarios, ids=names)


@each_of([each for each in SOUND if each.data is not rare_logits])
def test_coverage_is_near_the_level(scenario):
    assert 0.9 <= coverage(scenario, TRIALS, **QUICK).covered <= 0.99


@each_of(SOUND)
def test_sound_intervals_are_silent(scenario):
    assert not coverage(scenario, 10, **QUICK | {"rows": 500}).warned


@each_of(HARD)
def test_few_rows_of_a_class_are_covered_without_a_warning(scenario):
    outcome = coverage(scenario, 200, **QUICK | {"rows": 500, "population": 300_000})
    assert outcome.covered >= 0.88  # three standard errors under 93%
    assert outcome.warned <= 0.05


@each_of(UNSOUND)
def test_unsound_intervals_warn(scenario):
    assert coverage(scenario, 20, **QUICK | {"rows": 500}).warned >= 0.9


def test_dependent_rows_are_covered_only_as_subjects():
    assert coverage(UNDECLARED, TRIALS, **QUICK).covered < 0.75
    assert coverage(SUBJECTS[1], TRIALS, **QUICK | {"rows": 500}).covered >= 0.92


def test_the_example_decides(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "Choose logistic regression" in capsys.readouterr().out
