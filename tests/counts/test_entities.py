"""Entities are counted as seqeval counts them by default."""

import pickle
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column

BIO = ["O", "B-PER", "I-PER", "B-WORK-OF-ART", "I-WORK-OF-ART"]
BIOES = [f"{prefix}-{kind}" for kind in ("LOC", "ORG") for prefix in "BIES"] + ["O"]


def tagged(tags, n=60):
    """Any tag may follow any other, and a third of the positions are ignored."""
    rng = np.random.default_rng(0)
    y, noise = rng.integers(len(tags), size=(2, n, 12))
    return np.where(rng.random(y.shape) < 1 / 3, -100, y), np.where(
        rng.random(y.shape) < 0.8, y, noise
    )


def as_sentences(tags, y, p):
    return [
        [[tags[i] for i in row[own >= 0]] for row, own in zip(side, y, strict=True)]
        for side in (y, p)
    ]


@pytest.mark.parametrize("tags", [BIO, BIOES], ids=["BIO", "BIOES"])
@pytest.mark.parametrize(
    "backend", [column(each) for each in ("numpy", "torch-native", "strict", "cupy")], indirect=True
)
def test_a_stream_of_logits_equals_seqeval(backend, tags):
    import seqeval.metrics

    (y, p), names = tagged(tags), ["precision", "recall", "f1", "f1_macro", "recall_weighted"]
    metrics = {name: gm.per_entity(name, tags) for name in names}
    accumulator = gm.Accumulator(metrics, predictions="logits", ignore_index=-100)
    for rows in (slice(1), slice(1, 30), slice(30, None)):
        accumulator = pickle.loads(pickle.dumps(accumulator))
        accumulator.update(backend.array(y[rows]), backend.array(np.eye(len(tags))[p[rows]]))
    for name, value in accumulator.compute().items():
        stem, _, average = name.partition("_")
        reference = getattr(seqeval.metrics, f"{stem}_score")
        assert_agrees(
            value, float(reference(*as_sentences(tags, y, p), average=average or "micro"))
        )


def test_the_form_does_not_matter():
    (y, p), f1 = tagged(BIO), gm.per_entity("f1", BIO)
    expected, order = pytest.approx(f1(y, p)), np.array([3, 0, 4, 2, 1])
    assert f1(*as_sentences(BIO, y, p)) == expected
    renumbered = gm.per_entity("f1", dict(zip(map(str, order), BIO, strict=True)))
    assert renumbered(np.where(y < 0, y, order[y.clip(0)]), order[p]) == expected
    words = np.array(BIO)[[y.clip(0), p]]
    assert gm.evaluate(f1, *words, mask=y >= 0) == {"f1_per_entity": expected}
    beside = gm.evaluate([f1, "accuracy"], y, p, ignore_index=-100)
    assert beside["f1_per_entity"] == expected


def test_a_value_per_type():
    import seqeval.metrics

    y, p = tagged(BIO)
    expected = seqeval.metrics.f1_score(*as_sentences(BIO, y, p), average=None)
    assert_agrees(gm.per_entity(partial(gm.f1_score, average=None), BIO)(y, p), expected)
    people = gm.per_class(gm.per_entity("f1", BIO), {"PER": "people"})
    assert list(gm.evaluate(people, y, p, ignore_index=-100).values()) == [
        pytest.approx(expected[0])
    ]


def test_groups_weights_and_intervals_take_whole_sentences():
    (y, p), f1, odd = tagged(BIO, 200), gm.per_entity("f1", BIO, name="f1"), np.arange(200) % 2
    expected = pytest.approx(f1(y[1::2], p[1::2]))
    assert gm.evaluate_groups(f1, y, p, odd, ignore_index=-100)[1]["f1"] == expected
    assert f1(y, p, sample_weight=odd * 2.5) == expected
    spoiled = np.where(odd[:, None], p[::-1], p)
    comparison = gm.compare(f1, y, p, spoiled, ignore_index=-100, random_state=0)
    assert 0 < comparison.low < comparison.difference == pytest.approx(f1(y, p) - f1(y, spoiled))


def test_no_entity_crosses_a_row():
    assert gm.per_entity("recall", BIO)([[0, 1], [2, 0]], [[0, 1], [0, 0]]) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gm.per_entity("f1", ["O", "PER"]), "tags has 'PER'"),
        (lambda: gm.per_entity("f1", ["O", "B-X", "L-X"]), "tags has 'L-X'"),
        (lambda: gm.per_entity("f1", ["LABEL_0", "LABEL_1"]), "tags has 'LABEL_0'"),
        (lambda: gm.per_entity("f1", {1: "O", 2: "B-X"}), "tags must be"),
        (lambda: gm.per_entity("accuracy", BIO), "precision, recall or an F-score"),
        (lambda: gm.per_entity("f1", BIO)([[0, 5]], [[0, 1]]), "y_true .* one of tags"),
        (lambda: gm.per_entity("f1", BIO)([["O"]], [["B-LOC"]]), "y_pred .* one of tags"),
        (lambda: gm.per_entity("f1", BIO)([["O"]], [["O", "O"]]), "same lengths"),
        (lambda: gm.per_entity("f1", BIO)([0, 1], [0, 1]), "a row per sequence"),
    ],
)
def test_bad_input_names_its_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
