import copy
import doctest
import functools
import math
import pickle
import sys
import warnings

import pytest
import safetensors.torch
import torch
import torchmetrics
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader

import gpumetrics as gm
from examples import lightning_loop
from gpumetrics.integrations import lightning as integration
from gpumetrics.integrations.lightning import Metrics
from tests.agreement import assert_agrees
from tests.integrations.lightning_models import (
    NAMES,
    Echo,
    expected,
    floats,
    metrics,
    rows,
    trainer,
)

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")

TRAIN, VAL = rows(30), rows(21, seed=1)


def fit(model, *validation, **options):
    fitter = trainer(**options)
    fitter.fit(model, DataLoader(TRAIN, 8), [DataLoader(each, 8) for each in validation or [VAL]])
    return fitter


def their_collection():
    options = {"task": "multiclass", "num_classes": 3}
    return torchmetrics.MetricCollection(
        {
            "accuracy": torchmetrics.Accuracy(**options),
            "f1_macro": torchmetrics.F1Score(average="macro", **options),
        }
    )


class Recorder(CSVLogger):
    def __init__(self, folder):
        super().__init__(folder)
        self.lines = []

    def log_metrics(self, metrics, step=None):
        self.lines.append({name: value for name, value in metrics.items() if name != "epoch"})


def test_steps_and_epochs_are_logged_without_the_sanity_check(tmp_path):
    logger = Recorder(tmp_path)
    fit(Echo(metrics()), logger=logger, log_every_n_steps=1, num_sanity_val_steps=2)
    epoch = [expected(*batch, "train_", "_step") for batch in DataLoader(TRAIN, 8)]
    epoch += [expected(*VAL.tensors, "val_"), expected(*TRAIN.tensors, "train_", "_epoch")]
    for line, values in zip(logger.lines, epoch * 2, strict=True):
        assert_agrees(line, values)


def test_a_model_logs_what_it_did_with_a_metric_collection():
    ours = Metrics(["accuracy", "f1_macro"], predictions="logits")
    logged = [floats(fit(Echo(each)).callback_metrics) for each in (ours, their_collection())]
    assert logged[0] == pytest.approx(logged[1], rel=1e-6)  # theirs is float32


def test_results_may_be_logged_by_hand():
    class ByHand(Echo):
        def training_step(self, batch):
            self.log_dict(self.train_metrics(*batch))
            self.log("one", self.train_metrics["log_loss"], on_step=False, on_epoch=True)
            return self.weight.sum()

        def validation_step(self, batch):
            self.val_metrics[0].update(*batch)

        def on_validation_epoch_end(self):
            self.log_dict(self.val_metrics[0].compute())
            self.val_metrics[0].reset()

    assert_agrees(
        floats(fit(ByHand(metrics())).callback_metrics),
        expected(*TRAIN[24:], "train_")
        | expected(*VAL.tensors, "val_")
        | {"one": expected(*TRAIN.tensors)["log_loss"]},
    )


def test_monitors_follow_each_epochs_own_value(tmp_path):
    class BestInEpochOne(Echo):
        def validation_step(self, batch, batch_idx):
            scale = [0.0, 1.0, 9.0, 9.0, 9.0][self.current_epoch]
            super().validation_step((batch[0] * scale, batch[1]), batch_idx)

    saver = ModelCheckpoint(tmp_path, "{epoch}", monitor="val_log_loss")
    callbacks = [saver, EarlyStopping("val_log_loss", patience=1)]
    model = BestInEpochOne(metrics())
    fitter = fit(model, max_epochs=5, callbacks=callbacks, enable_checkpointing=True)
    assert fitter.current_epoch == 3
    assert saver.best_model_path.endswith("epoch=1.ckpt")
    assert_agrees(saver.best_model_score.item(), expected(*VAL.tensors)["log_loss"])
    assert list(torch.load(saver.best_model_path, weights_only=True)["state_dict"]) == ["weight"]


def test_each_loader_has_its_own_value():
    loaders = VAL, rows(13, seed=2)
    logged = floats(fit(Echo(metrics(), loaders=2), *loaders).callback_metrics)
    for index, data in enumerate(loaders):
        values = expected(*data.tensors, "val_", f"/dataloader_idx_{index}")
        assert_agrees({name: logged[name] for name in values}, values)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, Metrics.clone, lambda each: pickle.loads(pickle.dumps(each))]
)
def test_a_copy_has_the_data_so_far_and_then_its_own(duplicate):
    original = metrics("a_")
    original(*TRAIN[:10])
    other = duplicate(original)
    other.update(*TRAIN[10:])
    assert_agrees(floats(original.compute()), expected(*TRAIN[:10], "a_"))
    logged = {name: result.compute() for name, result in other.items()}
    assert_agrees(floats(logged), expected(*TRAIN.tensors, "a_"))


def test_weights_hold_nothing_of_the_metrics(tmp_path):
    model = Echo(metrics())
    model.train_metrics(*TRAIN.tensors)
    safetensors.torch.save_model(model, tmp_path / "weights")
    assert list(safetensors.torch.load_file(tmp_path / "weights")) == ["weight"]
    Echo(their_collection()).load_state_dict(model.state_dict())


@pytest.mark.parametrize("persistent", [False, True])
def test_a_checkpoint_from_the_time_of_torchmetrics_loads(persistent, tmp_path):
    collection, path = their_collection(), tmp_path / "old.ckpt"
    collection.persistent(persistent)
    old = Echo(collection)
    fit(old, max_epochs=1).save_checkpoint(path)
    assert (len(old.state_dict()) > 1) == persistent
    assert Echo.load_from_checkpoint(path, collection=metrics()).weight == old.weight != 1
    with pytest.raises(RuntimeError, match=r"Unexpected key.*train_metrics_too"):
        Echo(metrics()).load_state_dict(old.state_dict() | {"train_metrics_too": old.weight})


@pytest.mark.parametrize("stop_at", [20, 28], ids=["mid-epoch", "epoch's end"])
def test_the_epoch_after_a_resumed_one_starts_afresh(stop_at):
    seen = []
    scores = lightning_loop.main(
        lambda labels, logits: seen.append((logits.detach(), labels)), stop_at=stop_at, epochs=2
    )
    logits, labels = map(torch.cat, zip(*seen[-28:], strict=True))
    assert_agrees({name: scores[name] for name in NAMES}, expected(logits, labels))


@pytest.mark.parametrize(
    ("labels", "values"),
    [([0, 0], [0, math.nan, 1]), ([-100, -100], [math.nan] * 3), ([], [math.nan] * 3)],
    ids=["one class", "all ignored", "empty"],
)
def test_a_batch_without_a_value_neither_warns_nor_raises(labels, values):
    names = ["precision", "roc_auc", "accuracy"]
    collection = Metrics(names, predictions="logits", ignore_index=-100)
    with warnings.catch_warnings(action="error"):
        batch = collection(-torch.ones(len(labels)), torch.tensor(labels, dtype=torch.int64))
    assert list(floats(batch).values()) == pytest.approx(values, nan_ok=True)
    collection(torch.tensor([2.0, -2.0]), torch.tensor([1, 0]))
    assert floats(collection.compute()) == dict.fromkeys(names, 1)


def test_an_epoch_without_data_is_nan_with_a_warning():
    with pytest.warns(gm.UndefinedMetricWarning, match="no rank has had a sample"):
        assert all(value.isnan() for value in metrics().compute().values())


def test_a_bad_batch_raises_and_loses_nothing(backend):
    collection = metrics()
    logits, labels = (each.numpy() for each in TRAIN.tensors)
    collection(backend.array(logits[:10]), backend.array(labels[:10]))
    with pytest.raises(ValueError, match="NaN"):
        collection(backend.array(logits * math.nan), backend.array(labels))
    batch = collection(backend.array(logits[10:]), backend.array(labels[10:]))
    assert_agrees(floats(batch), expected(*TRAIN[10:]))
    assert_agrees(floats(collection.compute()), expected(*TRAIN.tensors))


def test_a_batch_is_read_along_the_class_axis_that_the_first_settled():
    collection = Metrics(["accuracy"], predictions="logits")
    for length in 2, 3:  # the second is also the number of classes
        labels = torch.tensor([[1, 2, 0]])[:, :length]
        with warnings.catch_warnings(action="error"):
            assert collection(torch.eye(3)[labels], labels) == {"accuracy": 1}


def test_weights_masks_and_array_results():
    recall = functools.partial(gm.recall_score, average=None)
    collection = Metrics({"per.class": recall, "table": gm.confusion_matrix}, num_classes=2)
    preds, target = torch.tensor([[0, 1, 1, 0], [0, 0, 1, 1]])
    keywords = {"sample_weight": torch.tensor([3, 1, 1, 1]), "mask": torch.arange(4) < 3}
    for values in collection(preds, target, **keywords), collection.compute():
        assert values["per.class"].tolist() == [0.75, 1]
        assert values["table"].tolist() == [[3, 1], [0, 1]]


def test_a_compiled_step_is_traced_once():
    collection, graphs = metrics(), []

    def count(graph, inputs):
        graphs.append(graph)
        return graph

    @torch.compile(backend=count)
    def step(logits, labels):
        collection(logits + 0, labels)

    for batch in DataLoader(TRAIN, 10):
        step(*batch)
    assert len(graphs) == 1
    assert_agrees(floats(collection.compute()), expected(*TRAIN.tensors))


def test_misuse_is_named():
    with pytest.raises(TypeError, match="Pass the batch to the Metrics"):
        metrics()["accuracy"](*TRAIN.tensors)
    with pytest.raises(ValueError, match="prefix"):
        metrics().clone(prefix=1)


def test_the_extra_is_named_where_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchmetrics", None)
    monkeypatch.delitem(sys.modules, integration.__name__)
    with pytest.raises(ImportError, match="extra lightning"):
        __import__(integration.__name__)


def test_the_docstring_example():
    assert doctest.testmod(integration) == (0, 6)


def test_groups_windows_means_classes_and_bad_samples_in_one_collection():
    chosen = ["accuracy", "n_invalid", gm.mean("loss"), gm.per_class("recall", ["a", "b", "c"])]
    options = {"predictions": "logits", "invalid": "skip", "window": 2}
    ours, plain = (
        Metrics(chosen, prefix="v/", postfix="_x", **options),
        gm.Accumulator(chosen, **options),
    )
    for step, (logits, target) in enumerate(DataLoader(TRAIN, 8)):
        logits = logits.half().index_fill(0, torch.tensor([0]), math.inf)
        extras = {"groups": target % 2, "values": {"loss": torch.tensor(float(step))}}
        plain.update(target, logits, **extras)
        if step == 2:
            ours.update(logits, target, **extras)
        else:
            assert floats(ours(logits, target, **extras))["v/loss_x"] == step
    assert floats(ours.compute()) == {f"v/{key}_x": value for key, value in plain.compute().items()}
    assert repr(ours.compute_groups()) == repr(plain.compute_groups())
    assert list(ours.clone(postfix="")) == [f"v/{key}" for key in plain.compute()]


def test_indexes_name_the_queries():
    ours, theirs = Metrics(["mrr"]), torchmetrics.retrieval.RetrievalMRR()
    batch, ids = (
        (torch.tensor([0.9, 0.2, 0.5, 0.7]), torch.tensor([0, 1, 0, 1])),
        torch.tensor([0, 0, 1, 1]),
    )
    assert ours(*batch, indexes=ids)["mrr"] == theirs(*batch, indexes=ids) == 0.75
    with pytest.raises(TypeError, match="only one"):
        ours.update(*batch, indexes=ids, query=ids)


def test_resetting_one_result_leaves_the_others():
    first, second = DataLoader(TRAIN, 15)
    ours, theirs = Metrics(["accuracy", "f1_macro"], predictions="logits"), their_collection()
    for each in ours, dict(theirs.items()):
        feed = [each] if each is ours else each.values()
        for metric in feed:
            metric(*first)
        each["accuracy"].reset()
        for metric in feed:
            metric(*second)
    wanted = {name: float(metric.compute()) for name, metric in theirs.items()}
    for copied in ours, pickle.loads(pickle.dumps(ours)):
        assert floats(copied.compute()) == pytest.approx(wanted)
        assert {name: float(result.compute()) for name, result in copied.items()} == pytest.approx(
            wanted
        )


class Holder(torch.nn.Module):
    def __init__(self, collection):
        super().__init__()
        self.layer, self.metrics = torch.nn.Linear(2, 3), collection

    def forward(self, x):
        return self.layer(x)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "export",
    [
        lambda model, x: torch.jit.script(model),
        torch.jit.trace,
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: torch.fx.symbolic_trace(model),
    ],
    ids=["script", "trace", "export", "fx"],
)
def test_a_model_exports_as_it_does_with_a_metric_collection(export):
    for collection in their_collection(), metrics():
        model, x = Holder(collection), torch.ones(4, 2)
        assert torch.equal(export(model, x)(x), model(x))
