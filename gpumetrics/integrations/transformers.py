"""A `compute_metrics` for the `Trainer` of Hugging Face Transformers."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from gpumetrics._arrays.libraries import Array, dtype_name, is_floating, namespace
from gpumetrics._inputs.options import check_flag
from gpumetrics._streaming.accumulator import Accumulator
from gpumetrics._streaming.options import check_option_names, read_options
from gpumetrics._streaming.requests import Metrics, read_requests

__all__ = ["compute_metrics"]

_PADDING = -100  # of Trainer, its collators and the models' losses


def compute_metrics(metrics: Metrics, *, shift: bool = False, **options: Any) -> "_ComputeMetrics":
    """A callable for `Trainer(compute_metrics=...)`, with or without `batch_eval_metrics`.

    Float predictions are logits with the classes last, and integers are labels or token ids.
    Either way a label of -100 is ignored. With a regression metric they are the predicted values,
    unless they are integers that a metric of labels reads too.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Functions, partials of them, or names, as for `Accumulator`.
    shift : bool
        Pair each position with the next label, as the loss of a causal language model does.
    **options
        Those of `Accumulator`. They replace the defaults above.

    Returns
    -------
    callable
        From an `EvalPrediction` to a dict of JSON values. It can serve many evaluations.

    See Also
    --------
    gpumetrics.Accumulator : For a loop of your own.

    Examples
    --------
    >>> import numpy as np
    >>> from gpumetrics.integrations.transformers import compute_metrics
    >>> token_ids, labels = np.array([[5, 7, 7, 0]]), np.array([[3, 5, 8, -100]])
    >>> compute_metrics(["accuracy"], shift=True)((token_ids, labels))
    {'accuracy': 0.5}
    """
    check_flag("shift", shift)
    check_option_names(options, compute_metrics)
    read_options(**options)
    return _ComputeMetrics(metrics, shift, options)


class _ComputeMetrics:
    """Trainer gathers every rank's outputs before it calls this, so there is nothing to sync."""

    def __init__(self, metrics: Metrics, shift: bool, options: Mapping[str, Any]) -> None:
        requests = read_requests(metrics)
        self._metrics = {key: request.given for key, request in requests.items()}
        self._families = {request.declaration.family for request in requests.values()} - {None}
        self._shift, self._options = shift, options
        self._accumulator: Accumulator | None = None  # of the evaluation that is under way
        self._loader: object = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, Any]:
        """With `batch_eval_metrics`, Trainer sets `compute_result` only for the last batch."""
        # Taken out, so that an evaluation that fails leaves nothing to the next.
        accumulator, self._accumulator = self._accumulator, None
        loader, earlier_loader, self._loader = _active_loader(), self._loader, None
        if loader is not earlier_loader:  # that evaluation was interrupted outside this call
            accumulator = None
        for outputs, labels in _batches(prediction):
            accumulator = self._add(accumulator, _main_output(outputs, labels), labels)
        assert accumulator is not None
        if compute_result:
            return _as_json(accumulator.compute())
        self._accumulator, self._loader = accumulator, loader
        return {}

    def _add(self, accumulator: Accumulator | None, output: Array, labels: Array) -> Accumulator:
        # A user's own metrics have no family, so with only those the labels decide.
        is_regression = "regression" in self._families if self._families else is_floating(labels)
        if "classification" in self._families and not is_floating(output):  # as of ordinal labels
            is_regression = False
        if accumulator is None:
            defaults = {} if is_regression else _classification_options(output, labels)
            accumulator = Accumulator(self._metrics, **{**defaults, **self._options})
        if self._shift:
            output, labels = _shifted(output, labels, accumulator._plan.options.ignore_index)
        mask = None
        if is_regression and output.ndim == 3:  # values per token, which come padded
            labels = labels[..., None] if labels.ndim == 2 else labels
            mask = labels != _PADDING
        accumulator.update(labels, output, mask=mask)
        return accumulator


def _active_loader() -> object:
    """What tells one evaluation from the next. A Trainer has imported accelerate."""
    state = sys.modules.get("accelerate.state")
    return state and state.GradientState().active_dataloader


def _batches(prediction: Any) -> Iterable[tuple[Any, Array]]:
    """Several under `eval_do_concat_batches=False`."""
    outputs, labels, *_ = prediction
    return zip(outputs, labels, strict=True) if isinstance(labels, list) else [(outputs, labels)]


def _main_output(outputs: Any, labels: Array) -> Array:
    """The logits among a model's outputs: auxiliary losses may precede them, and states follow."""
    if isinstance(labels, tuple):
        raise ValueError(
            f"The model has {len(labels)} kinds of labels. Choose one with "
            "TrainingArguments(label_names=...), or pass on one (predictions, labels) pair."
        )
    if not isinstance(outputs, tuple | list):
        return outputs
    arrays = (each for each in outputs if hasattr(each, "shape"))
    return next((each for each in arrays if each.shape[: labels.ndim] == labels.shape), outputs[0])


def _shifted(output: Array, labels: Array, ignore_index: int | None) -> tuple[Array, Array]:
    if labels.ndim < 2 or output.shape[:2] != labels.shape[:2]:
        raise ValueError(
            "shift=True needs a prediction and a label for each position, but their shapes "
            f"are {tuple(output.shape)} and {tuple(labels.shape)}."
        )
    if ignore_index is None or dtype_name(labels) != "int64":  # others may not hold it
        return output[:, :-1], labels[:, 1:]
    # The logits stay contiguous, so that one binding serves sequences of every length.
    xp = namespace(labels)
    return output, xp.concat([labels[:, 1:], xp.full_like(labels[:, :1], ignore_index)], axis=1)


def _classification_options(output: Array, labels: Array) -> dict[str, Any]:
    if not is_floating(output):
        return {"ignore_index": _PADDING, "task": "multiclass"}
    return {"ignore_index": _PADDING, "predictions": "logits", "class_axis": -1}


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    return value.tolist() if hasattr(value, "tolist") else value
