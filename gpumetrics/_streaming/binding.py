"""The one way in which a batch is added: each statistic's step gives writes, which are committed.

The first batch of each signature is checked as a function's is, and leaves a Binding. Later ones
are only viewed as Samples and passed to its steps.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpumetrics._arrays.context import HOST, Converter, DeviceContext
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, copy_beside, is_cupy, is_foreign, plain_booleans
from gpumetrics._arrays.setting import device_override
from gpumetrics._inputs.batch import Arguments, Batch
from gpumetrics._inputs.form import BatchForm
from gpumetrics._inputs.group_labels import GroupLabels, read_group_labels
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.shapes import shapes_of
from gpumetrics._kernels.scores.reduction import joint_request, with_shared_rows
from gpumetrics._state.faults import FaultError
from gpumetrics._state.samples import NO_VOCABULARIES, Samples, Vocabularies
from gpumetrics._state.steps import Step, Write, quiet_commit, share_passes
from gpumetrics._statistics.classes import negative_label, two_classes
from gpumetrics._statistics.screening import screened
from gpumetrics._streaming.data_kind import DataKind
from gpumetrics._streaming.plan import Plan
from gpumetrics._streaming.signature import conversions_of, learn_types, signature_of
from gpumetrics._streaming.store import GROUPS, Stack, Store
from gpumetrics._streaming.window import Window

# For each array that is given: its position, and what brings it to the device.
Converters: TypeAlias = list[tuple[int, Converter]]
Parts: TypeAlias = tuple[Samples, Iterable[Samples]]  # as `BatchForm.parts` gives them

_MOST_BINDINGS = 64
_CANNOT_CAPTURE = (
    "This update allocates memory, so a CUDA graph of it would go wrong. Metrics that keep samples "
    "or find their labels cannot be captured, nor can those that take several launches, nor input "
    "that must be copied. Pass exact=False or num_classes, a boolean mask and contiguous arrays, "
    "or update outside the graph."
)


def add_batch(plan: Plan, store: Store, given: tuple[Any, ...], groups: Any, values: Any) -> None:
    """Add y_true, y_pred, weights, a mask and the queries' ids, as they were passed."""
    if isinstance(store, Window):
        store.close_update()
    if values is not None or plan.takes.values:
        plan.check_values(values)
    try:
        device = device_override()
        for free_axes in (1, 2) if groups is None else ():
            if binding := store.bindings.get((device, signature_of(given, free_axes))):
                return binding.add(store, given, (given[0], given[1], values))
        _read_and_add(plan, store, given, groups, values)
    except FaultError:  # only the host raises, and it looks for bad samples only now
        if not plan.options.invalid:
            raise
        arguments, labels = read_data(plan, store, given, groups, values, one_of_many=True)
        bind_and_add(plan, store, arguments, labels, HOST, is_dirty=True)


def read_data(
    plan: Plan, store: Store, given: tuple[Any, ...], groups: Any, values: Any, *, one_of_many: bool
) -> tuple[Arguments, GroupLabels | None]:
    options, axis = plan.options, store.kind.class_axis if store.kind else None
    arguments = read_batch(given, options, bits=plan.takes.bfloat16_bits, one_of_many=one_of_many)
    if groups is None or arguments.is_empty:
        return arguments.with_values(values), None
    labels = read_group_labels(groups, "groups", arguments, options, axis)
    return arguments.with_values(values)._replace(groups=labels.arrays[0]), labels


def _read_and_add(
    plan: Plan, store: Store, given: tuple[Any, ...], groups: Any, values: Any
) -> None:
    device = device_override()
    arguments, labels = read_data(plan, store, given, groups, values, one_of_many=True)
    if arguments.is_empty:
        store.batches += 1
        return
    arrays = arguments.in_order[: len(given)]
    learn_types((*given, *arguments.arrays))
    if as_given := labels is None and all(map(_is_read_as_it_is, given, arrays)):
        key: Hashable = device, signature_of(arrays := given)
    else:
        key = (
            device,
            signature_of(arguments.in_order),
            conversions_of(arguments),
            labels and labels.headings,
        )
        if binding := store.bindings.get(key):
            binding.add(store, arrays, arguments.given, arguments.vocabularies, labels)
            return
    context = choose_device(arguments.arrays, may_wait=False)
    binding = bind_and_add(plan, store, arguments, labels, context)
    if signature_of(arrays if as_given else arguments.in_order) and not store.awaits_negative:
        binding.converters_at(store.context, arrays)
        any_length = as_given and binding.form.takes_any_length and signature_of(given, 2)
        store.bindings[(device, any_length) if any_length else key] = binding


def _is_read_as_it_is(value: Any, array: Array) -> bool:
    return value is array or (is_foreign(value) and value.shape == getattr(array, "shape", None))


def bind_and_add(
    plan: Plan,
    store: Store,
    arguments: Arguments,
    labels: GroupLabels | None,
    context: DeviceContext,
    *,
    is_dirty: bool = False,
) -> "Binding":
    """Check a batch of a new signature, and add it. The host screens only a dirty one."""
    with context:
        if labels:
            keys, codes = labels.encode(context)
            arguments = arguments._replace(groups=codes, group_keys=keys)
        axis = store.kind.class_axis if store.kind else None
        pair = _pair_of_classes(plan, store, arguments, axis)
        options = plan.options._replace(classes=two_classes(*pair)) if pair else plan.options
        form = BatchForm(arguments, context, options, sparse=plan.takes.sparse, settled_axis=axis)
        placed = form.placed(arguments, context)
        samples, rest = form.parts(placed, (*arguments.given, context), arguments.vocabularies)
        batch = form.batch(samples)
        plan.check(batch)
        kind = DataKind.of(batch)._replace(pair=pair, groups=labels.headings if labels else None)
        store.prepare_for(kind := store.require_kind(kind, "This batch"))
        store.move_to(context)
        skips = bool(options.invalid) and (is_dirty or not context.is_host)
        screen = functools.partial(_screened, form, skips) if skips or labels else None
        if screen:
            samples, rest = screen(store, samples, rest)
            batch = form.batch(samples)
        if store.awaits_negative:  # so no binding was kept, which would add to the old records
            store.stacks.update(store.named_stacks(kind))
        binding = Binding(store, form, batch, screen)
        # Any new states take the old ones' places only if the batch counts. Earlier bindings add
        # to the old ones, and so go with them.
        earlier = store.bindings if len(store.bindings) < _MOST_BINDINGS else {}
        bindings = {key: each for key, each in earlier.items() if each.stacks == binding.stacks}
        writes = binding.writes(store, placed, samples, rest)
        writes.append((store.stacks.update, binding.stacks))
        writes.append((vars(store).update, {"kind": kind, "bindings": bindings}))
        binding.commit(writes)
        store.trail.settle()
    return binding


def _screened(
    form: BatchForm, skips: bool, store: Store, samples: Samples, rest: Iterable[Samples]
) -> Parts:
    skipping, faults = store.statistics.values() if skips else (), store.device_faults[GROUPS]
    faults.batch = store.batches + 1

    def screen(part: Samples) -> Samples:
        return screened(form.batch(part), skipping, faults).samples

    return screen(samples), map(screen, rest)


def _pair_of_classes(
    plan: Plan, store: Store, arguments: Arguments, axis: int | None
) -> tuple[Any, Any] | None:
    """As `DataKind.pair`. Looking for the negative label waits for a GPU, until it is found."""
    true, options = arguments.true, plan.options
    if not plan.needs_negative_class(shapes_of(true, arguments.pred, options, axis).layout):
        return None
    if store.kind and store.kind.pair and not store.awaits_negative:
        return store.kind.pair
    return negative_label(options.pos_label, plan.labels_in(arguments)), options.pos_label


class Binding:
    """Adds the batches of one signature to a store's present states."""

    def __init__(
        self, store: Store, form: BatchForm, batch: Batch, screen: Callable[..., Parts] | None
    ) -> None:
        self.form, self.commit, self._context = form, quiet_commit(), store.context
        self._screen = screen
        self._converters: dict[Hashable, tuple[DeviceContext, Converters]] = {}  # by stream
        y_pred = batch.samples.given[1]
        self._like = copy_beside(np.empty(0, np.float32), y_pred) if is_foreign(y_pred) else None
        for key in store.statistics:
            store.device_faults[key].advice = batch.advice
        self._is_cupy = is_cupy(batch.samples.true)
        self.stacks: dict[str, Stack] = {}  # of the statistics that add in place
        # The steps of one part would not see the writes of those before it.
        in_place = store.accumulates and not form.rows_per_part
        steps = self._bind(store, batch, store.statistics if in_place else ())
        self._steps = {_memory_layout(batch.samples) if self._is_cupy else None: steps}
        self._merged = [key for key in store.statistics if key not in self.stacks]
        is_launched = self._is_cupy and not (self._merged or screen)
        self._only_launches = is_launched and all(map(_only_launches, steps))
        self._row_request = None  # on CUDA, launches that read the same rows are joined instead
        if store.context.is_host and len(store.statistics) > 1:
            requests = (each.row_request(batch) for each in store.statistics.values())
            self._row_request = joint_request(requests)

    def _bind(self, store: Store, batch: Batch, keys: Iterable[str]) -> list[Step]:
        steps = []
        for key in keys:
            statistic, stack = store.statistics[key], store.stacks.get(key, (None,))
            faults = store.device_faults[key]
            if len(stack) == 1 and (bound := statistic.bind(batch, faults, stack[0])):
                self.stacks[key] = (bound.state,)
                steps.append(bound.step)
        return share_passes(steps)

    def add(
        self,
        store: Store,
        arrays: Sequence[Array],
        given: tuple[Any, ...],
        vocabularies: Vocabularies = NO_VOCABULARIES,
        labels: GroupLabels | None = None,
    ) -> None:
        """`arrays` are the batch as it was passed, or else what that was converted to."""
        known = self._converters.get(self._context.current_stream_key())
        context, converters = known or self.converters_at(self._context.now(), arrays)
        with context:
            if context is not store.context:
                store.move_to(context)
            placed: list[Array] = [None] * 6  # as Arguments.in_order
            for index, convert in converters:
                placed[index] = convert(arrays[index])
            if labels:
                keys, placed[5] = labels.encode(context)
                vocabularies = (*vocabularies[:3], keys)
            samples, rest = self.form.parts(placed, (*given, context), vocabularies)
            if self._screen:
                samples, rest = self._screen(store, samples, rest)
            self.commit(self.writes(store, placed, samples, rest))
            if not (context.is_host or self._only_launches):  # other steps may free an array
                store.trail.settle()

    def converters_at(
        self, context: DeviceContext, arrays: Sequence[Array]
    ) -> tuple[DeviceContext, Converters]:
        each = self.form.converters(arrays, context, only_launches=self._only_launches)
        needed = [(index, convert) for index, convert in enumerate(each) if convert]
        return self._converters.setdefault(context.stream_key, (context, needed))

    def writes(
        self, store: Store, placed: Sequence[Array], samples: Samples, rest: Iterable[Samples]
    ) -> list[Write]:
        """All that adds one batch, given as `BatchForm.parts` gives it. Changes no state."""
        if store.context.is_host:
            steps = self._steps[None]
            if self._row_request:
                samples = with_shared_rows(samples, self._row_request)
        else:
            steps = self._steps_on_device(store, placed, samples)
        writes: list[Write] = [
            (setattr, store, "batches", store.batches + 1),
            (setattr, store, "like", self._like),
        ]
        for step in steps:
            writes += step(samples)
        if self._merged:
            parts = map(self.form.batch, itertools.chain([samples], rest))
            writes.append(store.merging(self._merged, parts))
        return writes

    def _steps_on_device(
        self, store: Store, placed: Sequence[Array], samples: Samples
    ) -> list[Step]:
        for faults in store.device_faults.values():
            faults.batch = store.batches + 1
        layout = _memory_layout(samples) if self._is_cupy else None
        if (steps := self._steps.get(layout)) is None:
            if len(self._steps) == _MOST_BINDINGS:
                self._steps.clear()
            steps = self._bind(store, self.form.batch(samples), list(self.stacks))
            if self._only_launches:  # but this layout's kernel may be one that cannot be built
                steps = [
                    step if _only_launches(step) else _on_plain_booleans(step) for step in steps
                ]
            self._steps[layout] = steps
        if store.context.is_capturing() and not self._can_be_captured(steps, placed, samples):
            raise RuntimeError(_CANNOT_CAPTURE)
        return steps

    def _can_be_captured(
        self, steps: list[Step], placed: Sequence[Array], samples: Samples
    ) -> bool:
        """A copy of the input is freed after the capture, and every replay would write to it."""
        if len(steps) != 1 or self._merged or self._screen or self.form.makes_arrays:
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
