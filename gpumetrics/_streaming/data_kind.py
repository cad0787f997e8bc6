"""What must be the same in all of an Accumulator's data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.group_labels import Headings
from gpumetrics._inputs.labels import is_numeric, kind_of_labels
from gpumetrics._inputs.operands import Operand
from gpumetrics._inputs.plain_labels import from_plain, to_plain
from gpumetrics._inputs.shapes import AXIS_NAMES
from gpumetrics._statistics.classes import two_classes


class DataKind(NamedTuple):
    """It is checked before anything is added, so that no merge fails midway."""

    layout: Layout
    true: str  # "numbers", "strings" or "objects"
    pred: str
    class_axis: int | None = None  # once a batch has settled it
    query: str | None = None  # like `true`, for flat rows with ids
    # Under pos_label: the negative label, or None until one has occurred, and the positive one.
    pair: tuple[Any, Any] | None = None
    columns: tuple[str, ...] | None = None  # the classes, if frames of scores named them
    groups: Headings | None = None

    @classmethod
    def of(cls, batch: Batch) -> "DataKind":
        kinds = kind_of_values(batch.true), kind_of_values(batch.pred)
        query = batch.query and _kind_of_ids(batch.query)
        columns = batch.options.classes if batch.options.by_name else None
        return cls(batch.layout, *kinds, batch.class_axis, query, columns=columns)

    def joined(self, new: "DataKind", whose: str, *, any_width: bool) -> "DataKind":
        """The kind of both this data and the new, or an error about `whose` data."""
        if self.class_axis and new.class_axis not in (None, self.class_axis):
            raise ValueError(
                f"{whose} has its classes along another axis than the data so far, which had them "
                f"along the {AXIS_NAMES[self.class_axis]}. Give all the same class_axis."
            )
        if any_width and new.layout.form == self.layout.form:
            new = new._replace(layout=self.layout)
        if new.columns != self.columns:
            named = [list(each.columns) if each.columns else "unnamed" for each in (new, self)]
            raise ValueError(
                f"The columns of scores are {named[0]} in {whose.lower()}, but {named[1]} in the "
                "data so far. Give all the same names, or pass classes=."
            )
        if len(new.groups or ()) != len(self.groups or ()):
            counts = [len(each.groups) if each.groups else "no" for each in (new, self)]
            raise ValueError(
                f"{whose} has {counts[0]} columns of groups, but the data so far had {counts[1]}. "
                "Pass the same groups= with every batch, or with none."
            )
        if new[:3] != self[:3] or new.query != self.query:
            is_open = new.layout.form == self.layout.form == "matrix" and not self.class_axis
            advice = " If those are tokens, pass task='multiclass' or 'binary'." * is_open
            raise ValueError(f"{whose} has {new}, but the data so far had {self}.{advice}")
        pairs = {each.pair for each in (self, new) if each.pair and each.pair[0] is not None}
        if len(pairs) > 1 and self.pair and new.pair:
            raise ValueError(
                f"{whose} has the negative label {new.pair[0]!r}, but the data so far had "
                f"{self.pair[0]!r}. One score per sample tells only two labels apart."
            )
        pair, groups = next(iter(pairs), self.pair), self.groups
        if groups and new.groups and groups != new.groups:
            groups = tuple(
                (name, tuple(dict.fromkeys([*(order or ()), *(later or ())])) or None)
                for (name, order), (_, later) in zip(groups, new.groups, strict=True)
            )
        return (self if self.class_axis else new)._replace(pair=pair, groups=groups)

    def to_stored(self) -> dict[str, Any]:
        """In plain values, of which those that are not set are left out."""
        settled = {name: value for name, value in list(self._asdict().items())[3:] if value}
        return {"kind": [*self.layout, self.true, self.pred]} | {
            name: to_plain(value) if name == "groups" else _as(list, value)
            for name, value in settled.items()
        }

    @classmethod
    def from_stored(cls, contents: Mapping[str, Any]) -> "DataKind":
        form, width, true, pred = contents["kind"]
        settled = (_as(tuple, from_plain(contents.get(name))) for name in cls._fields[3:])
        return cls(Layout(form, width), true, pred, *settled)

    def settling(self, options: InputOptions) -> InputOptions:
        """The options, with the classes that the data has named."""
        if self.pair:
            return options._replace(classes=two_classes(*self.pair))
        return options.naming(self.columns)

    def __str__(self) -> str:
        form, width = self.layout
        shape = {
            "vector": "one prediction per sample",
            "classes": f"scores for {width} classes",
            "matrix": f"{width} columns of targets",
        }
        ids = f" and {self.query} in query" if self.query else ""
        return f"{shape[form]}, with {self.true} in y_true and {self.pred} in y_pred{ids}"


def _as(sequence: type, value: Any) -> Any:
    return sequence(value) if isinstance(value, list | tuple) else value


def _kind_of_ids(query: Operand) -> str:
    is_huge = query.vocabulary is not None and is_numeric(query.vocabulary)
    return "integers beyond 64 bits" if is_huge else kind_of_values(query)


def kind_of_values(operand: Operand) -> str:
    if operand.vocabulary is None or is_numeric(operand.vocabulary):
        return "numbers"
    return "strings" if kind_of_labels(operand.vocabulary) == "strings" else "objects"
