"""One-hot and soft targets, and the labels of `classes=`, as indices that kernels can read."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray, is_floating, is_sparse, namespace
from gpumetrics._inputs.batch import InputOptions
from gpumetrics._inputs.labels import encode_labels, is_range, positions, read_labels
from gpumetrics._inputs.operands import Operand
from gpumetrics._inputs.shapes import Shapes
from gpumetrics._kernels.counts.sparse import canonical
from gpumetrics._kernels.scores.targets import labels_of_targets
from gpumetrics._state.samples import Samples

NAME_THE_CLASSES = (
    "Pass classes=, the label of each column of scores, or for one score per sample pos_label=."
)


class Targets:
    """Turns y_true into the indices of the scores' columns, once for all statistics."""

    def __init__(self, true: Operand, shapes: Shapes, options: InputOptions) -> None:
        self._true = Operand(None, true.name, true.stored_as)
        names_columns = options.predictions and shapes.layout.form != "matrix"
        self.is_coded = bool(options.classes and names_columns and not options.any_shape)
        classes = read_labels(options.classes) if self.is_coded else None
        is_own_code = classes is None or (is_range(classes) and true.vocabulary is None)
        self._classes = None if is_own_code else classes
        self._has_distributions = shapes.has_distributions
        if shapes.has_distributions:
            true.require_numbers()
        self.is_soft = shapes.has_distributions or (
            options.task in ("binary", "multilabel")
            and is_floating(true.values)
            and is_own_code
            and not (options.regression or options.gains or options.any_shape)
        )
        self.are_converted = self.is_soft or not is_own_code
        self.advice = _advice(true, shapes, options)

    def converted(self, samples: Samples) -> Samples:
        if not self.is_soft:
            assert self._classes is not None
            true = self._true._replace(values=samples.true, vocabulary=samples.vocabularies[0])
            codes = encode_labels(true, self._classes)
            return samples._replace(true=codes, mask=samples.kept(), ignore_index=None)
        if is_sparse(samples.true):
            labels = canonical(samples.true)
            stored = Samples(labels.data[:, None], labels.data[:, None, None])
            labels.data = self.converted(stored).true[:, 0]
            return samples._replace(true=labels)
        if not self._has_distributions:
            samples = samples._replace(soft=samples.true[:, None, :])
        elif self._classes is not None and samples.ignore_index is not None:
            samples = _ignoring_column(samples, self._classes)
        with np.errstate(invalid="ignore"):
            return samples._replace(true=labels_of_targets(samples))


def _ignoring_column(samples: Samples, classes: HostArray) -> Samples:
    """With ignore_index, which is a label, as the index of its column."""
    column = int(positions(classes, np.array([samples.ignore_index]))[0])
    xp = namespace(samples.soft)
    is_kept = xp.any(xp.astype(samples.soft, xp.float64) != samples.ignore_index, axis=1)
    mask = is_kept if samples.mask is None else is_kept & samples.mask
    return samples._replace(mask=mask, ignore_index=None if column < 0 else column)


def _advice(true: Operand, shapes: Shapes, options: InputOptions) -> str:
    """To follow the error about a true value that is not allowed."""
    if shapes.has_distributions:
        return (
            "A one-hot or soft row holds values from 0 to 1 that sum to 1. Mask rows that have no "
            "class, and for several labels per sample pass task='multilabel'."
        )
    has_columns = shapes.layout.form == "classes" and not options.num_classes
    if (
        (has_columns or true.vocabulary is not None)
        and options.model_outputs
        and not options.classes
    ):
        return NAME_THE_CLASSES
    if options.task or options.regression or not options.model_outputs:
        return ""
    is_matrix = shapes.layout.form == "matrix"
    if is_matrix and not options.predictions:
        return "For a map of labels, such as token ids, pass task='multiclass'."
    if options.predictions and shapes.layout.form != "classes" and is_floating(true.values):
        tasks = "'multilabel' or 'multiclass'" if is_matrix else "'binary'"
        return f"For soft targets, pass task={tasks}."
    return ""
