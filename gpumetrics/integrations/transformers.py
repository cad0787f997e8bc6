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
    unless they are integers that a metric of labels reads too, and -100 is padding in labels of
    two or more axes.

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

    _evaluation: "_Evaluation | None" = None  # the one that is under way

    def __init__(self, metrics: Metrics, shift: bool, options: Mapping[str, Any]) -> None:
        requests = read_requests(metrics)
        self._metrics = {key: request.given for key, request in requests.items()}
        self._families = {request.declaration.family for request in requests.values()} - {None}
        self._shift, self._options = shift, dict(options)
        self._loader: object = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, Any]:
        """With `batch_eval_metrics`, Trainer sets `compute_result` only for the last batch."""
        # Taken out, so that an evaluation that fails leaves nothing to the next.
        evaluation, self._evaluation = self._evaluation, None
        loader, earlier_loader, self._loader = _active_loader(), self._loader, None
        if loader is not earlier_loader:  # that evaluation was interrupted outside this call
            evaluation = None
        for outputs, labels in _batches(prediction):
            output = _main_output(outputs, labels)
            evaluation = evaluation or self._start(output, labels)
            if self._shift:
                output, labels = _shifted(output, labels, evaluation.ignore_index)
            evaluation.update(labels, output)
        assert evaluation is not None
        if compute_result:
            return _as_json(evaluation.accumulators[0].compute())
        self._evaluation, self._loader = evaluation, loader
        return {}

    def _start(self, output: Array, labels: Array) -> "_Evaluation":
        # A user's own metrics have no family, so with only those the labels decide.
        is_regression = "regression" in self._families if self._families else is_floating(labels)
        if "classification" in self._families and not is_floating(output):  # as of ordinal labels
            is_regression = False
        readings = [{} if is_regression else _classification_options(output, labels)]
        is_open = not self._options.keys() & {"task", "class_axis"}
        if is_regression and self._families and labels.ndim == output.ndim == 2 and is_open:
            readings.append({"task": "binary"})
        accumulators = [Accumulator(self._metrics, **each | self._options) for each in readings]
        return _Evaluation(accumulators, is_regression)


class _Evaluation:
    """Regression labels (B, T) are T outputs, unless padding or a new length shows them to be
    tokens. Until then, an accumulator for each reading takes the data.
    """

    def __init__(self, accumulators: list[Accumulator], is_regression: bool) -> None:
        self.accumulators, self._is_regression = accumulators, is_regression
        self.ignore_index = accumulators[0]._plan.options.ignore_index
        self._row_shape: tuple[int, ...] | None = None

    def update(self, labels: Array, output: Array) -> None:
        mask = None
        if self._is_regression and labels.ndim > 1:
            labels = labels[..., None] if labels.ndim < output.ndim else labels
            self._row_shape = self._row_shape or tuple(labels.shape[1:])
            is_label = labels != _PADDING
            mask = None if is_label.all() else is_label
            if mask is not None or tuple(labels.shape[1:]) != self._row_shape:
                del self.accumulators[:-1]
        for accumulator in self.accumulators:
            accumulator.update(labels, output, mask=mask)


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
