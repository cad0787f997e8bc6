"""The one way in which a batch is added: bound once per signature, then only run."""

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpumetrics._arrays.context import Converter, DeviceContext, choose_device
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_contiguous,
    is_cupy,
    is_foreign,
    is_torch,
    plain_booleans,
)
from gpumetrics._arrays.setting import device_override
from gpumetrics._inputs.batch import Arguments, Batch, BatchForm, Vocabularies
from gpumetrics._inputs.loose_batches import read_batch
from gpumetrics._inputs.shapes import shapes_of
from gpumetrics._runtime import dispatch
from gpumetrics._state.faults import FaultError
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import (
    AT_ONCE_UP_TO,
    Step,
    Write,
    commit,
    quiet_commit,
    share_passes,
)
from gpumetrics._statistics.classes import labels_in, negative_label, two_classes
from gpumetrics._streaming.plan import Plan
from gpumetrics._streaming.store import DataKind, Stack, Store, kind_of_values

Parts: TypeAlias = Sequence[Sequence[Array]]
# Per array that is given: its position, that among the placed ones, and how it gets there.
Converters: TypeAlias = list[tuple[int, int, Converter]]

_PLACED_AT = 0, 1, 2, 3, 5  # an update has no groups
_MOST_BINDINGS = 64
_CANNOT_CAPTURE = (
    "This update allocates memory, so a CUDA graph of it would go wrong. Metrics that keep samples "
    "or find their labels cannot be captured, nor can those that take several launches, nor input "
    "that must be copied. Pass exact=False or num_classes, a boolean mask and contiguous arrays, "
    "or update outside the graph."
)

# Per type of array seen so far: what tells its instances apart, other than their shapes.
_TRAITS: dict[type, Callable[[Array], Hashable]] = {np.ndarray: operator.attrgetter("dtype")}


def add_batch(plan: Plan, store: Store, given: tuple[Any, ...], work: int) -> int:
    """Add y_true, y_pred, weights, a mask and any queries' ids, as they were passed.

    `work` counts the earlier predicted values on the host, and this batch's are returned. Those on
    a GPU repay no compiler, and must not bring a new binding in the middle of a graph's capture.
    """
    settings = device_override(), work >= dispatch.COMPILED_FROM
    if binding := store.bindings.get((settings, _signature(given))):
        return binding.add(store, given, given)
    if store.bindings and (binding := store.bindings.get((settings, _sequence_signature(given)))):
        return binding.add(store, given, given)
    arguments = read_batch(given, plan.options, bits=plan.takes.bfloat16_bits, one_of_many=True)
    arrays: Sequence[Array] = (
        arguments.true.values,
        arguments.pred.values,
        arguments.weights,
        arguments.mask,
        *arguments.ids,
    )
    if arguments.is_empty:
        store.batches += 1
        return 0
    _learn_types((*given, *arrays))
    if as_given := all(map(_is_read_as_it_is, given, arrays)):
        key: Hashable = settings, _signature(arrays := given)
    else:
        key = settings, _signature(arrays), _conversions(arguments)
        if binding := store.bindings.get(key):
            return binding.add(store, arrays, arguments.given, arguments.vocabularies)
    context = choose_device(arguments.arrays, may_wait=False)
    # Earlier batches make these large enough for Numba, but are no work that lies ahead.
    binding = bind_and_add(plan, store, arguments, context, int(min(work, dispatch.COMPILED_FROM)))
    awaits_negative = store.kind and store.kind.pair and store.kind.pair[0] is None
    if _signature(arrays) and not awaits_negative:
        binding.converters_at(context, arrays)
        any_length = as_given and binding.form.takes_any_length and _sequence_signature(given)
        store.bindings[(settings, any_length) if any_length else key] = binding
    return math.prod(arguments.pred.values.shape) if context.is_host else 0


def bind_and_add(
    plan: Plan, store: Store, arguments: Arguments, context: DeviceContext, work: int = 0
) -> "Binding":
    with context:
        axis = store.kind.class_axis if store.kind else None
        pair = _pair_of_classes(plan, store, arguments, axis)
        options = plan.options._replace(classes=two_classes(*pair)) if pair else plan.options
        form = BatchForm(arguments, context, options, sparse=plan.takes.sparse, settled_axis=axis)
        parts = form.parts(form.placed(arguments, context))
        samples = form.samples(
            parts[0], (*arguments.given, context), work, arguments.true.vocabulary
        )
        batch = form.batch(samples, arguments.vocabularies)
        plan.check(batch)
        kind = store.require_kind(DataKind.of(batch)._replace(pair=pair), "This batch")
        store.move_to(context)
        binding = Binding(store, form, batch, context)
        binding.add_first(store, batch, kind, arguments.vocabularies, parts)
    return binding


def _pair_of_classes(
    plan: Plan, store: Store, arguments: Arguments, axis: int | None
) -> tuple[Any, Any] | None:
    """As `DataKind.pair`. Looking for the negative label waits for a GPU, until it is found."""
    true, options = arguments.true, plan.options
    if not plan.needs_negative_class(shapes_of(true, arguments.pred, options, axis).layout):
        return None
    if store.kind and store.kind.pair and store.kind.pair[0] is not None:
        return store.kind.pair
    labels = labels_in(true, options.ignore_index, arguments.mask)
    return negative_label(options.pos_label, labels), options.pos_label


def _signature(arrays: Sequence[Any]) -> Hashable:
    """All that a binding may depend on; None unless these are arrays with rows."""
    signature: list[Any] = []
    rows = 0
    for array in arrays:
        if array is None:
            signature.append(None)
            continue
        traits = _TRAITS.get(type(array))
        try:
            if traits is None or not (shape := array.shape) or not (rows := rows or shape[0]):
                return None
        except RuntimeError:  # a nested tensor has no shape
            return None
        row_shape = tuple(shape)[1:] if len(shape) > 1 else ()  # a torch.Size is slow to slice
        signature += type(array), traits(array), row_shape, shape[0] == rows
    return tuple(signature)


def _sequence_signature(arrays: Sequence[Any]) -> Hashable:
    """For sequences of any length: None unless the arrays are dense and alike on two axes."""
    signature: list[Any] = []
    lengths = None
    for array in arrays:
        if array is None:
            signature.append(None)
            continue
        if (traits := _TRAITS.get(type(array))) is None or getattr(array, "is_nested", False):
            return None
        shape = array.shape
        lengths = lengths or shape[:2]
        if len(lengths) < 2 or 0 in lengths or shape[:2] != lengths or not is_contiguous(array):
            return None
        signature.append((type(array), traits(array), shape[2:]))
    return "sequences", *signature


def _learn_types(values: Sequence[Any]) -> None:
    for value in filter(is_foreign, values):
        device = "data.device_id" if is_cupy(value) else "device"
        layout = ["layout"] if is_torch(value) else []
        _TRAITS.setdefault(type(value), operator.attrgetter("dtype", device, *layout))


def _is_read_as_it_is(value: Any, array: Array) -> bool:
    return value is array or (is_foreign(value) and value.shape == getattr(array, "shape", None))


def _conversions(arguments: Arguments) -> tuple[Any, ...]:
    """What the arrays that `read_arguments` made do not show."""
    labels = [None if each is None else each.dtype.kind for each in arguments.vocabularies]
    kinds = kind_of_values(arguments.true), kind_of_values(arguments.pred)
    dtypes = arguments.true.stored_as, arguments.pred.stored_as
    y_true, y_pred = arguments.given
    return *labels, *kinds, *dtypes, arguments.pred.columns, type(y_true), _signature([y_pred])


class Binding:
    """Adds the batches of one signature to a store's present states."""

    def __init__(self, store: Store, form: BatchForm, batch: Batch, context: DeviceContext) -> None:
        self.form, self._context, self._work = form, context, batch.samples.work
        self._commit = quiet_commit()
        self._converters: dict[Hashable, tuple[DeviceContext, Converters]] = {}
        self._viewers: Converters = []  # of the usual batch on the host
        y_pred = batch.samples.given[1]
        self._like = copy_beside(np.empty(0, np.float32), y_pred) if is_foreign(y_pred) else None
        for faults in store.device_faults.values():
            faults.advice = batch.advice
        self._states: dict[str, Stack] = {}
        self._is_cupy = is_cupy(batch.samples.true)
        layout = _memory_layout(batch.samples) if self._is_cupy else None
        keys = () if form.rows_per_part else store.statistics
        self._steps = {layout: self._bind(store, batch, keys)}
        self._unbound = [key for key in store.statistics if key not in self._states]
        only_launches = all(map(_only_launches, self._steps[layout]))
        self._only_launches = self._is_cupy and only_launches and not self._unbound

    def _bind(self, store: Store, batch: Batch, keys: Iterable[str]) -> list[Step]:
        steps = []
        for key in keys:
            statistic, stack = store.statistics[key], store.stacks.get(key, (None,))
            faults = store.device_faults[key]
            if len(stack) == 1 and (bound := statistic.bind(batch, faults, stack[0])):
                self._states[key] = (bound.state,)
                steps.append(bound.step)
        return share_passes(steps)

    def add_first(
        self, store: Store, batch: Batch, kind: DataKind, vocabularies: Vocabularies, parts: Parts
    ) -> None:
        """The states that were made for this batch take the old ones' places only if it counts."""
        writes = self._writes(store, batch.samples, vocabularies, parts)
        others = store.bindings if len(store.bindings) < _MOST_BINDINGS else {}
        bindings = {other: each for other, each in others.items() if each._states == self._states}
        changes = {"kind": kind, "bindings": bindings}
        self._commit([*writes, (store.stacks.update, self._states), (vars(store).update, changes)])
        store.trail.settle()

    def add(
        self,
        store: Store,
        arrays: Sequence[Array],
        given: tuple[Any, ...],
        vocabularies: Vocabularies = (None, None, None),
    ) -> int:
        if self._viewers and store.like is self._like:
            return self._add_plain(store, arrays, given)
        stream, form = self._context.current_stream_key(), self.form
        context, converters = self._converters.get(stream) or self.converters_at(
            self._context.now(), arrays
        )
        with context:
            if context is not store.context:
                store.move_to(context)
            placed: list[Array] = [None] * (len(arrays) + 1)
            for source, target, take in converters:
                placed[target] = take(arrays[source])
            parts = form.parts(placed) if form.rows_per_part else [placed]
            given = given[0], given[1], context
            samples = form.samples(parts[0], given, self._work, vocabularies[0])
            self._commit(self._writes(store, samples, vocabularies, parts))
            if self._unbound:
                store.trail.settle()
        return samples.pred.size * len(parts) if context.is_host else 0

    def _add_plain(self, store: Store, arrays: Sequence[Array], given: tuple[Any, ...]) -> int:
        views: list[Array] = [None, None, None, None]
        for source, _, view in self._viewers:
            views[source] = view(arrays[source])
        pred: HostArray = views[1]
        steps, counting = self._steps[None], (setattr, store, "batches", store.batches + 1)
        at_once = len(steps) == 1 and len(self._viewers) == 2 and getattr(steps[0], "at_once", None)
        if at_once and pred.size <= AT_ONCE_UP_TO:
            try:
                commit([(*at_once, views[0].ravel(), pred.ravel()), counting])
                return pred.size
            except FaultError:
                pass  # the step names its cause
        samples = self.form.plain_samples(views, (given[0], given[1], self._context), self._work)
        writes: list[Write] = [counting]
        for step in steps:
            writes += step(samples)
        self._commit(writes)
        return pred.size

    def converters_at(
        self, context: DeviceContext, arrays: Sequence[Array]
    ) -> tuple[DeviceContext, Converters]:
        each = self.form.converters(arrays, context, only_launches=self._only_launches)
        converters = zip(itertools.count(), _PLACED_AT, each)
        needed = [(source, target, take) for source, target, take in converters if take]
        if self.form.is_plain and not self._unbound:
            self._viewers = needed
        return self._converters.setdefault(context.stream_key, (context, needed))

    def _writes(
        self, store: Store, samples: Samples, vocabularies: Vocabularies, parts: Parts
    ) -> list[Write]:
        """`samples` are those of the first part."""
        if store.context.is_host:
            steps = self._steps[None]
        else:
            steps = self._steps_on_device(store, samples, vocabularies, parts[0])
        writes: list[Write] = [(setattr, store, "batches", store.batches + 1)]
        if store.like is not self._like:
            writes.append((setattr, store, "like", self._like))
        for step in steps:
            writes += step(samples)
        if rest := parts[1:]:
            later = (self.form.samples(part, (), self._work, vocabularies[0]) for part in rest)
            batches = (
                self.form.batch(each, vocabularies) for each in itertools.chain([samples], later)
            )
            writes += store.adding_parts(batches)
        elif self._unbound:
            batch = self.form.batch(samples, vocabularies)
            for key in self._unbound:
                writes += store.adding(key, batch)
        return writes

    def _steps_on_device(
        self, store: Store, samples: Samples, vocabularies: Vocabularies, placed: Sequence[Array]
    ) -> list[Step]:
        for faults in store.device_faults.values():
            faults.batch = store.batches + 1
        layout = _memory_layout(samples) if self._is_cupy else None
        if (steps := self._steps.get(layout)) is None:
            if len(self._steps) == _MOST_BINDINGS:
                self._steps.clear()
            # Only those bound before: any other is added to by `store.adding`.
            batch, keys = self.form.batch(samples, vocabularies), list(self._states)
            steps = self._bind(store, batch, keys)
            if self._only_launches:  # but this layout's kernel may be one that cannot be built
                steps = [
                    step if _only_launches(step) else _on_plain_booleans(step) for step in steps
                ]
            self._steps[layout] = steps
        if store.context.is_capturing() and not self._can_be_captured(steps, samples, placed):
            raise RuntimeError(_CANNOT_CAPTURE)
        return steps

    def _can_be_captured(
        self, steps: list[Step], samples: Samples, placed: Sequence[Array]
    ) -> bool:
        """A copy of the input is freed after the capture, and every replay would write to it."""
        if len(steps) != 1 or self._unbound or self.form.makes_arrays:
            return False
        return getattr(steps[0], "can_be_captured", False) and all(
            read is None or read.data.ptr == given.data.ptr
            for read, given in zip(samples[:4], placed[:4], strict=True)
        )


def _only_launches(step: Step) -> bool:
    return getattr(step, "only_launches", False)


def _on_plain_booleans(step: Step) -> Step:
    """For portable code among launches, which take any byte but 0 for True."""

    def plain_step(samples: Samples) -> list[Write]:
        arrays = [None if each is None else plain_booleans(each) for each in samples[:4]]
        return step(Samples._make((*arrays, *samples[4:])))

    return plain_step


def _memory_layout(samples: Samples) -> Hashable:
    """CUDA kernels are also chosen by strides and alignment, which the signature leaves out."""
    layout: list[Any] = []
    for array in samples[:4]:
        if array is not None:
            layout += array.strides, array.data.ptr % 16
    return tuple(layout)
