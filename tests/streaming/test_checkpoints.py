import copy
import dataclasses
import io
import re

import pytest

import gpumetrics as gm
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.ranking_totals import RankingTotals
from gpumetrics._streaming.checkpoint import VERSION
from tests.agreement import assert_agrees
from tests.streaming import stored
from tests.streaming.stored import LATER_ROWS, SCENARIOS, STORED_ROWS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, n) for n in range(1, VERSION + 1) for name in stored.frozen_in(f"format_{n}")],
)
def test_a_stored_checkpoint_opens_whole_and_goes_on(name, version):
    scenario = SCENARIOS[name]
    accumulator = scenario.accumulator()
    accumulator.load_state_dict(stored.read(name, version))
    assert_agrees(accumulator.compute(), scenario.accumulator(STORED_ROWS).compute())
    scenario.feed(accumulator, LATER_ROWS)
    assert_agrees(accumulator.compute(), scenario.accumulator(slice(None)).compute())


def test_every_statistic_has_a_stored_checkpoint():
    def names_under(base):
        for subclass in base.__subclasses__():
            if hasattr(subclass, "name") and "._statistics." in subclass.__module__:
                yield subclass.name
            yield from names_under(subclass)

    keys = [key for name in SCENARIOS for key in stored.read(name, VERSION)["states"]]
    assert {re.search(r"(\w+)\(", key)[1] for key in keys} == set(names_under(Statistic))


def test_a_key_holds_only_the_options_that_its_statistic_lists():
    @dataclasses.dataclass(frozen=True)
    class Longer(RankingTotals):
        added: int = dataclasses.field(default=0, compare=False)

    @dataclasses.dataclass(frozen=True)
    class Renamed(RankingTotals):
        name = "renamed"

    assert Longer("dcg", added=1).key == "ranking_totals(measure='dcg', k=None, average_ties=True)"
    # Left out of the key silently, it would let two measures share one state.
    with pytest.raises(TypeError, match="List 'measure' in the key_options of Renamed"):
        _ = Renamed("dcg").key


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "score_histogram_classes"])
@pytest.mark.parametrize("parts", [(), (STORED_ROWS,)], ids=["empty", "fed"])
def test_a_state_survives_torchs_safe_loader(name, parts):
    torch = pytest.importorskip("torch")
    state = SCENARIOS[name].accumulator(*parts).state_dict()
    torch.save(state, buffer := io.BytesIO())
    buffer.seek(0)
    loaded = torch.load(buffer, weights_only=True)
    assert loaded == state
    SCENARIOS[name].accumulator().load_state_dict(loaded)


def binary(y_pred, **options):
    accumulator = gm.Accumulator(["accuracy", "roc_auc"], predictions="probabilities", **options)
    accumulator.update([0, 1], y_pred)
    return accumulator


def test_compute_after_loading_gives_the_loaded_value():
    accumulator, state = binary([0.1, 0.9]), binary([0.9, 0.1]).state_dict()
    assert accumulator.compute() == {"accuracy": 1, "roc_auc": 1}
    accumulator.load_state_dict(state)
    assert accumulator.compute() == {"accuracy": 0, "roc_auc": 0}
    untouched = copy.deepcopy(state)
    accumulator.update([0], [0.5])
    assert state == untouched


def damaged(damage):
    state = binary([0.9, 0.1]).state_dict()
    damage(state)
    return state


def cut_scores(state):
    (chunk,) = state["states"]["kept_scores(labels=None)"]["scores"]
    chunk["data"] = chunk["data"][:8]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (binary([0.9, 0.1], threshold=0.3).state_dict(), "threshold is 0.5 here and 0.3 there"),
        (gm.Accumulator(["f1"], predictions="probabilities").state_dict(), "metrics is"),
        (damaged(lambda state: state.update(version=VERSION + 1)), "Upgrade"),
        (damaged(lambda state: state["states"].popitem()), "truncated"),
        (damaged(lambda state: state.pop("kind")), "truncated"),
        (damaged(cut_scores), "truncated"),
        ({}, "not the state_dict of an Accumulator"),
        (None, "not the state_dict of an Accumulator"),
    ],
)
def test_a_refused_state_leaves_the_old_one(state, message):
    accumulator = binary([0.1, 0.9])
    with pytest.raises(ValueError, match=message):
        accumulator.load_state_dict(state)
    assert accumulator.compute() == {"accuracy": 1, "roc_auc": 1}
