"""The real Trainer, on tiny untrained models."""

import doctest
import functools
import json

import numpy as np
import pytest
import sklearn.metrics as sk
import torch
import transformers
from scipy.special import expit, softmax

import gpumetrics as gm
from examples import language_model
from gpumetrics.integrations import transformers as integration
from gpumetrics.integrations.transformers import compute_metrics
from tests.agreement import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")

VOCABULARY = 7
# In batches of three. The first is as long as the vocabulary, and the second as there are tags.
LENGTHS = [7, 4, 2, 3, 2, 3, 5, 9, 4, 2]
MODES = {
    "whole": {},
    "batches": {"batch_eval_metrics": True},
    "lists": {"eval_do_concat_batches": False},
}
in_every_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def bert(kind, **options):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.BertConfig(
        vocab_size=VOCABULARY, num_attention_heads=1, initializer_range=1.0, **sizes, **options
    )
    return getattr(transformers, f"BertFor{kind}")(config)


def gpt2(vocab_size=VOCABULARY):
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.GPT2Config(vocab_size=vocab_size, initializer_range=1.0, **sizes)
    return transformers.GPT2LMHeadModel(config)


def texts(label):
    sequences = [torch.randint(1, VOCABULARY, (length,)) for length in LENGTHS]
    return [{"input_ids": ids, "labels": label(ids)} for ids in sequences]


def collate(examples):
    def stacked(name, padding):
        values = [example[name] for example in examples]
        if not values[0].ndim:
            return torch.stack(values)
        return torch.nn.utils.rnn.pad_sequence(values, batch_first=True, padding_value=padding)

    ids = stacked("input_ids", 0)
    return {"input_ids": ids, "attention_mask": ids != 0, "labels": stacked("labels", -100)}


@pytest.fixture
def trainer_of(tmp_path):
    def make(model, scorer, mode, settings=(), **keywords):
        settings = MODES[mode] | dict(settings)
        arguments = transformers.TrainingArguments(
            tmp_path, per_device_eval_batch_size=3, use_cpu=True, disable_tqdm=True, **settings
        )
        return transformers.Trainer(model, arguments, collate, compute_metrics=scorer, **keywords)

    return make


def counted(model, data, shift=False):
    """The labels that count and their outputs, from the model itself on Trainer's batches."""
    pairs = []
    for batch in torch.utils.data.DataLoader(data, 3, collate_fn=collate):
        with torch.no_grad():
            outputs, labels = model.eval()(**batch).logits.double(), batch["labels"]
        if shift:
            outputs, labels = outputs[:, :-1], labels[:, 1:]
        if outputs.ndim == 3:
            outputs, labels = outputs[labels != -100], labels[labels != -100]
        pairs.append((labels, outputs))
    return [torch.cat(parts).numpy() for parts in zip(*pairs, strict=True)]


def assert_scores(trainer, data, expected):
    scores = json.loads(json.dumps(trainer.evaluate(data)))
    assert_agrees({name: scores[f"eval_{name}"] for name in expected}, expected)


def of_classes(labels, logits):
    loss = sk.log_loss(labels, softmax(logits, axis=1), labels=range(logits.shape[1]))
    return {
        "accuracy": sk.accuracy_score(labels, logits.argmax(1)),
        "f1_macro": sk.f1_score(labels, logits.argmax(1), average="macro"),
        "perplexity": np.exp(loss),
    }


def tags(ids):
    return torch.where(ids == 1, -100, ids % 3)


CLASSIFIERS = {
    "sequence": (lambda: bert("SequenceClassification", num_labels=3), lambda ids: ids[0] % 3),
    "token": (lambda: bert("TokenClassification", num_labels=3), tags),
    "tuple": (lambda: bert("TokenClassification", num_labels=3, output_hidden_states=True), tags),
    "masked": (lambda: bert("MaskedLM"), lambda ids: torch.where(ids % 2 == 1, ids, -100)),
    "causal": (gpt2, lambda ids: ids),
}


@in_every_mode
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_logits_in_two_evaluations(kind, mode, trainer_of):
    make_model, label = CLASSIFIERS[kind]
    model, shift = make_model(), kind == "causal"
    scorer = compute_metrics(["accuracy", "f1_macro", "perplexity"], shift=shift)
    trainer = trainer_of(model, scorer, mode)
    for data in texts(label), texts(label)[3:]:
        assert_scores(trainer, data, of_classes(*counted(model, data, shift)))


@in_every_mode
@pytest.mark.parametrize("kind", ["sequence", "token", "causal"])
def test_ids_from_preprocessing(kind, mode, trainer_of):
    make_model, label = CLASSIFIERS[kind]
    model, data, shift = make_model(), texts(label), kind == "causal"
    scorer = compute_metrics(["accuracy", "f1_macro"], shift=shift)
    trainer = trainer_of(
        model, scorer, mode, preprocess_logits_for_metrics=lambda z, y: z.argmax(-1)
    )
    expected = of_classes(*counted(model, data, shift))
    del expected["perplexity"]
    assert_scores(trainer, data, expected)


@in_every_mode
@pytest.mark.parametrize(
    "label",
    [lambda ids: -100.0 * (len(ids) % 2 + 0 * ids[0]), lambda ids: ids[:2].float()],
    ids=["-100 is a value", "two outputs"],
)
def test_regression(label, mode, trainer_of):
    data = texts(label)
    outputs = data[0]["labels"].numel()
    model = bert("SequenceClassification", num_labels=outputs, problem_type="regression")
    y, predicted = counted(model, data)
    expected = {"mse": sk.mean_squared_error(y, predicted), "r2": sk.r2_score(y, predicted)}
    assert_scores(trainer_of(model, compute_metrics(["mse", "r2"]), mode), data, expected)


@in_every_mode
def test_multilabel_with_a_result_per_label(mode, trainer_of):
    model = bert("SequenceClassification", num_labels=2, problem_type="multi_label_classification")
    data = texts(lambda ids: (ids[:2] % 2).float())
    y, logits = counted(model, data)
    scorer = compute_metrics({"auc": functools.partial(gm.roc_auc_score, average=None)})
    expected = {"auc": sk.roc_auc_score(y, expit(logits), average=None).tolist()}
    assert_scores(trainer_of(model, scorer, mode), data, expected)


def test_training_keeps_the_best_model_by_a_metric(trainer_of):
    model, data = gpt2(), texts(lambda ids: ids)
    settings = {"eval_strategy": "epoch", "save_strategy": "epoch", "learning_rate": 0.01}
    settings |= {"metric_for_best_model": "perplexity", "greater_is_better": False}
    settings |= {"load_best_model_at_end": True}
    scorer = compute_metrics({"perplexity": "perplexity", "table": "confusion_matrix"}, shift=True)
    trainer = trainer_of(model, scorer, "batches", settings, train_dataset=data, eval_dataset=data)
    trainer.train()  # which writes the results as JSON
    expected = of_classes(*counted(model, data, shift=True))["perplexity"]
    assert_agrees(trainer.state.best_metric, expected)


@pytest.mark.parametrize("failure", ["interrupt", "bad value"])
def test_a_failed_evaluation_leaves_nothing_to_the_next(failure, trainer_of):
    model, data, batches = gpt2(), texts(lambda ids: ids), iter(range(100))

    def fail_once(logits, labels):
        if next(batches) != 2:
            return logits
        if failure == "interrupt":
            raise KeyboardInterrupt
        return logits * torch.nan

    scorer = compute_metrics(["accuracy", "f1_macro", "perplexity"], shift=True)
    trainer = trainer_of(model, scorer, "batches", preprocess_logits_for_metrics=fail_once)
    with pytest.raises((KeyboardInterrupt, ValueError)):
        trainer.evaluate(data)
    assert_scores(trainer, data, of_classes(*counted(model, data, shift=True)))


@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_on_every_back_end(backend, dtype):
    logits = torch.randn(4, 5, 3).numpy()
    labels = tags(torch.randint(7, (4, 5))).numpy().astype(dtype)
    scorer = compute_metrics(["accuracy", "f1_macro", "perplexity"], shift=True)
    for rows, is_last in (slice(3), False), (slice(3, 4), True):
        scores = scorer((backend.array(logits[rows]), backend.array(labels[rows])), is_last)
    counts = labels[:, 1:] != -100
    assert_agrees(scores, of_classes(labels[:, 1:][counts], logits[:, :-1][counts].astype(float)))


def test_an_auxiliary_loss_before_the_logits_is_passed_over():
    outputs = np.array([0.5]), np.array([[[0.0, 1.0], [1.0, 0.0]]])
    assert compute_metrics("accuracy")((outputs, np.array([[1, 1]]))) == {"accuracy": 0.5}


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 1)])
def test_regression_per_token_leaves_out_the_padding(shape):
    labels = np.array([[1.0, 2.0], [3.0, -100]])
    assert compute_metrics("mae")((np.ones(shape), labels)) == {"mae": 1}


@pytest.mark.parametrize("later", [[[5.0, -100]], [[5.0]]], ids=["padded", "shorter"])
def test_a_later_batch_may_show_that_the_columns_are_tokens(later):
    scorer, first = compute_metrics(["mae", "r2"]), np.array([[1.0, 2.0], [3.0, 9.0]])
    scorer((np.ones((2, 2)), first), compute_result=False)
    scores = scorer((np.ones_like(later), np.array(later)))
    assert_agrees(scores, {"mae": 3, "r2": sk.r2_score([1, 2, 3, 9, 5], np.ones(5))})


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_ordinal_labels_leave_out_the_padding(shape):
    predicted, labels = np.reshape([0, 4, 2, 1], shape), np.reshape([0, 1, 2, -100], shape)
    scores = compute_metrics(["accuracy", "mae"])((predicted, labels))
    assert_agrees(scores, {"accuracy": 2 / 3, "mae": 1})


def test_options_replace_the_defaults():
    scorer = compute_metrics("log_loss", predictions="probabilities", ignore_index=9)
    scores = scorer((np.array([[0.75, 0.25], [0.5, 0.5]]), np.array([1, 9])))
    assert_agrees(scores, {"log_loss": np.log(4)})


def test_a_metric_of_ones_own_alone():
    error = gm.mean_of(lambda y, predicted: abs(y - predicted[:, 0]), name="error")
    assert compute_metrics(error)((np.zeros((2, 1)), np.array([-100.0, 2]))) == {"error": 51}


def test_misuse_is_named():
    logits, labels = np.zeros((2, 3)), np.array([0, 1])
    with pytest.raises(ValueError, match="shift=True needs"):
        compute_metrics("accuracy", shift=True)((logits, labels))
    with pytest.raises(ValueError, match="2 kinds of labels"):
        compute_metrics("accuracy")(((logits, logits), (labels, labels)))
    with pytest.raises(ValueError, match="Did you mean 'accuracy'"):
        compute_metrics("acuracy")
    with pytest.raises(TypeError, match="has no option 'average'"):
        compute_metrics("f1", average="macro")


def test_the_example_matches_the_models_loss_and_torchs_accuracy(tmp_path, capsys):
    tokenizer = transformers.ByT5Tokenizer()
    for part in tokenizer, gpt2(len(tokenizer)):
        part.save_pretrained(tmp_path)
    scores = language_model.main(tmp_path, blocks=6, length=64)
    assert scores["eval_log_loss"] == pytest.approx(scores["eval_loss"], rel=1e-6)
    assert scores["eval_accuracy"] == scores["eval_torch_accuracy"]
    assert capsys.readouterr().out.count(" ms; ") == 2


def test_the_docstring_example():
    assert doctest.testmod(integration) == (0, 4)
