"""From a call's arrays to a Batch: checked against each other, on one device, and in one shape."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpumetrics._arrays.context import Converter, DeviceContext
from gpumetrics._arrays.libraries import (
    Array,
    as_bits,
    dtype_name,
    is_bits,
    is_contiguous,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import AS_FUNCTION, Arguments, Batch, InputOptions, Layout
from gpumetrics._inputs.operands import Operand
from gpumetrics._inputs.shapes import Shape, Shapes, shapes_of, without_ones
from gpumetrics._inputs.targets import Targets
from gpumetrics._state.samples import NO_VOCABULARIES, Samples, Vocabularies, chunk_elements

Reshape: TypeAlias = Callable[[Array, tuple[int, ...]], Array]


class BatchForm:
    """How to view a call's arrays as Samples. It serves all arrays of these dtypes and shapes,
    whatever their number of rows.

    With `sparse`, two SciPy matrices on the host stay as they are, both (N, S).
    """

    def __init__(
        self,
        arguments: Arguments,
        context: DeviceContext,
        options: InputOptions,
        *,
        sparse: bool,
        settled_axis: int | None = None,
    ) -> None:
        true, pred, weights, mask, groups = arguments[:5]
        options = options.naming(pred.columns)
        shape, shapes = tuple(true.values.shape), shapes_of(true, pred, options, settled_axis)
        self.layout, self.class_axis, self._options = shapes.layout, shapes.class_axis, options
        form, width = shapes.layout
        for values, name in ((weights, "sample_weight"), (mask, "mask"), (groups, "groups")):
            if values is not None:
                per_entry = shape if name == "mask" and form == "matrix" else shapes.samples
                _check_spread(tuple(values.shape), name, shapes.samples, per_entry)
        if arguments.query:
            ids = tuple(arguments.query.values.shape)
            _check_query(shape, tuple(pred.values.shape), ids, shapes.layout)
        self._names, self._dtypes = (true.name, pred.name), (true.stored_as, pred.stored_as)
        self._classes = width if form == "classes" else 1
        self._true_width = width if shapes.has_distributions or form == "matrix" else 1
        self._entries = math.prod(shape[1:]) // (width if shapes.has_distributions else 1)
        self._ignored = options.ignore_index if true.vocabulary is None else None
        self._is_mask_boolean = mask is None or dtype_name(mask) == "bool"
        self._row_weights = weights is not None and math.prod(weights.shape[1:]) == 1
        self._row_groups = groups is None or math.prod(groups.shape[1:]) == 1
        self._targets = Targets(true, shapes, options)
        self._has_distributions = shapes.has_distributions
        self._choose_rows(arguments, shapes, context)
        self._keeps_bits = is_bits(pred.values) and context.is_host and form == "classes"
        self._widens_bits = is_bits(pred.values) and not self._keeps_bits
        self.stays_sparse = (
            (sparse and context.is_host and form == "matrix")
            and (is_sparse(true.values) and is_sparse(pred.values))
            and (mask is None or math.prod(mask.shape[1:]) == 1)
            and (options.ignore_index != 0 and options.predictions != "logits")  # 0 is a negative
        )

    def _choose_rows(self, arguments: Arguments, shapes: Shapes, context: DeviceContext) -> None:
        """Whether each row of the Samples is one of the caller's, or one pixel or token of it."""
        true, pred, options = arguments.true.values, arguments.pred.values, self._options
        (form, width), is_view = shapes.layout, False
        if splits := not options.any_shape and math.prod(shapes.samples[1:]) > 1:
            is_view = self.class_axis != 1 and all(map(_splits_as_view, arguments.arrays))
            splits = is_view and _are_streamed_sequences(shapes, options)
        self._splits_rows = splits = splits or _must_split_rows(shapes, options)
        self._moves_classes = form == "classes" and self.class_axis == -1 and not splits
        self._row_shape = shapes.samples[1:] if self._has_distributions else tuple(true.shape[1:])
        if splits:
            self._row_shape = (width,) if form == "matrix" else ()
        # Whether it also serves arrays whose second axis has another length.
        self.takes_any_length = splits and is_view and true.shape[1] == pred.shape[1] > 1
        self.makes_arrays = self._targets.are_converted or (splits and not is_view)
        # With channels first, rows of pixels are a copy. Parts keep that small.
        self.rows_per_part = 0
        if splits and self.class_axis == 1 and not options.whole_rows:
            scratch = chunk_elements(np.empty(0) if context.is_host else pred)
            if math.prod(true.shape) > scratch:
                self.rows_per_part = max(1, scratch // math.prod(true.shape[1:]))

    def placed(self, arguments: Arguments, context: DeviceContext) -> list[Array]:
        """`arguments.in_order`, on the device. Call inside `context`."""
        arrays = list(arguments.in_order)
        if self._widens_bits:
            arrays[1] = to_numpy(arrays[1])
        for index, values in enumerate(arrays):
            if not (values is None or (context.is_host and type(values) is np.ndarray)):
                arrays[index] = self._take(values, context)
        return arrays

    def parts(
        self, placed: Sequence[Array], given: tuple[Any, ...], vocabularies: Vocabularies
    ) -> tuple[Samples, Iterable[Samples]]:
        """All the samples; or with `rows_per_part` the first part, and the rest made on demand."""
        if not (step := self.rows_per_part):
            return self.samples(placed, given, vocabularies), ()
        n = placed[0].shape[0]
        runs = (slice(start, min(start + step, n)) for start in range(0, n, step))
        cut = ([None if each is None else each[rows, ...] for each in placed] for rows in runs)
        parts = (self.samples(arrays, given, vocabularies) for arrays in cut)
        return next(parts), parts

    def converters(
        self, arrays: Sequence[Array], context: DeviceContext, *, only_launches: bool
    ) -> list[Converter | None]:
        """What `placed` would do to each later array of these types.

        Our CUDA kernels take any byte but 0 for True, so only other code needs booleans copied.
        """
        converters = [None if array is None else context.converter(array) for array in arrays]
        if not context.is_host and (self.makes_arrays or not only_launches):
            for index, array in enumerate(arrays):
                if array is not None and dtype_name(array) == "bool":
                    converters[index] = context.take
        if self._keeps_bits:
            converters[1] = as_bits
        elif is_bits(arrays[1]):
            converters[1] = lambda bits: context.take(to_numpy(bits))
        return converters

    def samples(
        self,
        placed: Sequence[Array],
        given: tuple[Any, ...] = (),
        vocabularies: Vocabularies = NO_VOCABULARIES,
    ) -> Samples:
        true, pred, weights, mask, query, groups = placed
        n, entries, span, soft = true.shape[0], self._entries, 1, None
        # The method is not in the Array API, but several times as quick.
        reshape = np.ndarray.reshape if self.stays_sparse else getattr(type(true), "reshape", None)
        reshape = reshape or namespace(true).reshape
        pred = true if self._options.any_shape else pred
        if not (mask is None or self._is_mask_boolean):
            mask = mask != 0
        if self._splits_rows:
            span = math.prod(true.shape[1:]) // self._true_width
            arrays = true, pred, weights, mask, groups
            true, pred, weights, mask, groups = self._split(arrays, span, reshape)
            n, entries = n * span, 1 if self._has_distributions else self._true_width
        shape = n, self._classes, entries
        if self._has_distributions:
            soft = _classes_last(true, shape) if self._moves_classes else reshape(true, shape)
            true = soft[:, 0, :]
        if self.stays_sparse:
            entries = 1  # for what is given per row
        else:
            true = reshape(true, (n, entries))
            pred = _classes_last(pred, shape) if self._moves_classes else reshape(pred, shape)
        if weights is not None:
            weights = _spread(weights, n, entries, reshape)
        if mask is not None:
            mask = _spread(mask, n, entries, reshape)
        if groups is not None:
            groups = _spread(groups, n, entries, reshape)
        if query is not None:
            query = reshape(query, (n, 1))
        n_groups = 0 if groups is None else len(vocabularies[3])
        of_entries = true, pred, weights, mask, groups, n_groups, self._ignored
        samples = Samples(*of_entries, given, soft, span, query, vocabularies)
        return self._targets.converted(samples) if self._targets.are_converted else samples

    def batch(self, samples: Samples) -> Batch:
        targets, (true_labels, pred_labels, ids, _) = self._targets, samples.vocabularies
        true_labels, query = None if targets.is_coded else true_labels, samples.query
        return Batch(
            samples,
            Operand(samples.true, self._names[0], self._dtypes[0], true_labels),
            Operand(samples.pred, self._names[1], self._dtypes[1], pred_labels),
            self.layout,
            self._options,
            (samples.true.shape[0], *self._row_shape),
            self.class_axis,
            targets.is_coded,
            self._row_weights,
            targets.advice,
            None if query is None else Operand(query, "query", dtype_name(query), ids),
            self.batch,
            self._row_groups,
        )

    def _split(self, arrays: Sequence[Array], span: int, reshape: Reshape) -> list[Array]:
        """With a row for each of a row's `span` pixels or tokens."""
        n, split = arrays[0].shape[0], []
        for values in arrays:
            if values is not None:
                if not (width := math.prod(values.shape[1:]) // span):  # it is given per row
                    values, width = namespace(values).repeat(reshape(values, (n,)), span), 1
                elif self.class_axis == 1 and width > 1:
                    values = reshape(values, (n, width, span)).mT
                values = reshape(values, (n * span, width))
            split.append(values)
        return split

    def _take(self, values: Array, context: DeviceContext) -> Array:
        if is_sparse(values):
            return values if self.stays_sparse else context.take(values.toarray())
        return context.take(values)


def _must_split_rows(shapes: Shapes, options: InputOptions) -> bool:
    """Pixels or tokens each need a row of the Samples if its entries are labels or outputs."""
    if shapes.layout.form == "matrix":
        return len(shapes.samples) > 1
    is_elementwise = options.regression and shapes.layout.form == "vector"
    return is_elementwise and math.prod(shapes.samples[1:]) > 1


def _are_streamed_sequences(shapes: Shapes, options: InputOptions) -> bool:
    """These get a row per token, so that one binding serves sequences of all lengths."""
    if not options.streamed or options.whole_rows or math.prod(shapes.samples[1:]) == 1:
        return False
    return len(shapes.samples) == 2 if shapes.layout.form == "vector" else shapes.class_axis == -1


def _splits_as_view(values: Array) -> bool:
    if values is None:
        return True
    return not is_sparse(values) and math.prod(values.shape[1:]) > 1 and is_contiguous(values)


def make_batch(
    arguments: Arguments,
    context: DeviceContext,
    options: InputOptions = AS_FUNCTION,
    *,
    sparse: bool = False,
) -> Batch:
    """Call inside `context`."""
    form = BatchForm(arguments, context, options, sparse=sparse)
    placed = form.placed(arguments, context)
    return form.batch(form.samples(placed, (*arguments.given, context), arguments.vocabularies))


def _classes_last(values: Array, shape: tuple[int, int, int]) -> Array:
    n, classes, entries = shape
    return namespace(values).reshape(values, (n, entries, classes)).mT


def _check_query(true: Shape, pred: Shape, ids: Shape, layout: Layout) -> None:
    if layout.form != "vector" or math.prod(true[1:]) > 1:
        raise ValueError(
            f"query is for flat rows, with one gain and one score each, but their shapes are "
            f"{true} and {pred}. Flatten all three, or leave query out if each row is a query."
        )
    _check_spread(ids, "query", true)


def _check_spread(given: tuple[int, ...], name: str, *shapes: tuple[int, ...]) -> None:
    """Refuse weights, a mask or ids that are given neither per row nor in one of `shapes`."""
    n = shapes[0][0]
    allowed = {without_ones(shape[1:]): shape for shape in shapes} | {(): (n,)}
    if given[0] != n or without_ones(given[1:]) not in allowed:
        either = " or ".join(map(str, sorted(allowed.values(), key=len)))
        raise ValueError(f"{name} has shape {given}, but the data needs {either}.")


def _spread(values: Array, n: int, entries: int, reshape: Reshape) -> Array:
    """As an (N, S) view."""
    if entries == 1 or math.prod(values.shape[1:]) > 1:
        return reshape(values, (n, entries))
    return namespace(values).broadcast_to(reshape(values, (n, 1)), (n, entries))
