"""Old pickles open and go on, and new ones name nothing private."""

import dataclasses
import importlib
import pickle

import pytest
from sklearn.linear_model import LogisticRegression

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.streaming import pickled
from tests.streaming.stored import LABELS, LATER_ROWS, LOGITS, SCENARIOS, STORED_ROWS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_stored_functions_are_todays():
    for (module, name), stored in pickled.read("names").items():
        assert stored is getattr(importlib.import_module(module), name)


@pytest.mark.parametrize(
    "name", [name for name in SCENARIOS if (pickled.FOLDER / f"{name}.pickle.xz").exists()]
)
def test_a_stored_accumulator_opens_whole_and_goes_on(name):
    scenario, accumulator = pickled.as_callables(SCENARIOS[name]), pickled.read(name)
    assert_agrees(accumulator.compute(), scenario.accumulator(STORED_ROWS).compute())
    scenario.feed(accumulator, LATER_ROWS)
    assert_agrees(accumulator.compute(), scenario.accumulator(slice(None)).compute())
    assert b"gpumetrics._" not in pickle.dumps(accumulator)


def test_stored_scorers_score():
    model = LogisticRegression().fit(LOGITS, LABELS)
    for stored, fresh in zip(pickled.read("scorers"), pickled.scorers(), strict=True):
        assert stored(model, LOGITS, LABELS) == fresh(model, LOGITS, LABELS)


def test_stored_records_hold_their_fields():
    for stored, fresh in zip(pickled.read("records"), pickled.records(), strict=True):
        assert type(stored) is type(fresh) is getattr(gm, type(fresh).__name__)
        assert repr(stored) == repr(fresh)
        if dataclasses.is_dataclass(fresh):
            assert vars(stored).keys() == vars(fresh).keys()
        assert b"gpumetrics._" not in pickle.dumps(fresh)


@pytest.mark.parametrize("module", [gm, gm.cluster, gm.distributed, gm.plot, gm.retrieval])
def test_everything_public_pickles_by_its_public_name(module):
    for name in module.__all__:
        data = pickle.dumps(getattr(module, name))
        assert b"._" not in data, name
        assert pickle.loads(data) is getattr(module, name)
