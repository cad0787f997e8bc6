"""Precision, recall and F-scores over the entities of tagged sequences."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpumetrics._exports import public
from gpumetrics._inputs.labels import describe_classes, positions
from gpumetrics._inputs.operands import as_array
from gpumetrics._inputs.options import invalid_option
from gpumetrics._inputs.ragged import Ragged, read_ragged
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.entities import EntityCounts, read_tags
from gpumetrics._streaming.evaluate import evaluate
from gpumetrics._streaming.requests import MetricLike
from gpumetrics._streaming.wrappers import Wrapper

_PADDING = -100  # of torch's losses, and of Transformers
# Spans have no true negatives.
_OF_SPANS = ("precision_score", "recall_score", "f1_score", "fbeta_score", "jaccard_score")


class _PerEntity(Wrapper):
    def __init__(self, metric: MetricLike, tags: tuple[str, ...], name: str | None) -> None:
        super().__init__(per_entity, metric, name)
        self.tags = tags
        self.make()

    def make(self, **options: Any) -> Metric:
        request, types = self.request, read_tags(self.tags).types
        average = request.options.get("average", "micro")
        if request.name not in _OF_SPANS or average in ("binary", "samples"):
            raise ValueError(
                "per_entity takes precision, recall or an F-score, averaged over the types or for "
                f"each, and {self.description} is none."
            )
        labels = request.options.get("labels")
        if labels is not None and not set(labels) <= set(types.tolist()):
            raise ValueError(
                f"The classes of entities are their types, {describe_classes(types)}, and not "
                f"{list(labels)}. Give per_class a dict from type to name."
            )
        metric = request._replace(options={**request.options, "average": average, "pos_label": 1})
        return Metric(EntityCounts(self.tags), metric.make(self.__name__).formula)

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None
    ) -> Any:
        true, pred = read_ragged(y_true, "y_true"), read_ragged(y_pred, "y_pred")
        if true and pred:
            if not np.array_equal(true.lengths, pred.lengths):
                raise ValueError("y_true and y_pred must have sequences of the same lengths.")
            y_true, y_pred = self._padded(true), self._padded(pred)
        options = {"sample_weight": sample_weight, "ignore_index": _PADDING}
        return evaluate([self], y_true, y_pred, **options)[self.__name__]

    def _padded(self, sequences: Ragged) -> ArrayLike:
        if (names := (flat := sequences.flat).vocabulary) is not None:
            if ((ids := positions(np.array(self.tags), names)) < 0).any():
                raise ValueError(
                    f"{flat.name} has {describe_classes(names[ids < 0])}, and not one of tags."
                )
            sequences = sequences._replace(flat=flat.holding(ids[flat.values]))
        return sequences.padded(_PADDING).values

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(per_entity, name=self.__name__), (self.request.given, self.tags)

    def __repr__(self) -> str:
        return f"per_entity({self.description}, {list(self.tags)})"


@public
def per_entity(
    metric: MetricLike, tags: ArrayLike | Mapping[int, str], *, name: str | None = None
) -> OwnMetric:
    """Make a metric count whole entities, each right only if its span and its type are.

    An entity starts at B- or S-, and also at an I- or E- that continues none. Ignored positions
    are removed first, and no entity crosses a row.

    Parameters
    ----------
    metric : str or callable
        Precision, recall or an F-score. It pools the types, unless it names an average.
    tags : list or dict
        The BIO or BIOES tag of each id, such as a model's `config.id2label`.
    name : str, optional
        The key of its result. By default the metric's, followed by "_per_entity".

    Returns
    -------
    callable
        A metric, taken wherever the others are. Called by itself, it also takes sequences of
        unequal length, and ignores the id -100.

    See Also
    --------
    per_class : For a key per type.

    Examples
    --------
    >>> from gpumetrics import per_entity
    >>> f1 = per_entity("f1", ["O", "B-PER", "I-PER"])
    >>> f1([["B-PER", "I-PER", "O"], ["B-PER"]], [["B-PER", "O", "O"], ["B-PER"]])
    0.5
    """
    if isinstance(tags, Mapping):
        by_id = {str(key): tag for key, tag in tags.items()}  # JSON has made strings of some
        if by_id.keys() != set(map(str, range(len(tags)))):
            raise invalid_option("tags", tags, "a list, or a dict from each id 0..k-1 to its tag")
        tags = [by_id[str(at)] for at in range(len(tags))]
    return _PerEntity(metric, tuple(as_array(tags, "tags").tolist()), name)
