"""What a plot reads in the place of the data: an Accumulator, or a report's batch."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gpumetrics._analysis.scoring import checked_state
from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.options import invalid_option
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._streaming.accumulator import Accumulator, collected_states


class Held(NamedTuple):
    statistic: Any
    state: State
    layout: Layout
    options: InputOptions

    def summary(self) -> Any:
        return self.statistic.finish(*self[1:])


def holds_its_data(source: Any, predictions: Any, sample_weight: Any) -> bool:
    holds = isinstance(getattr(source, "accumulator", source), Accumulator | Batch)
    if holds and not (predictions is None and sample_weight is None):
        raise TypeError("An Accumulator has its data already. Pass no predictions or weights.")
    if not holds and predictions is None:
        raise TypeError("Pass y_true and the predictions, or an Accumulator.")
    return holds


@contextlib.contextmanager
def held_by(source: Any, wanted: Sequence[Statistic[Any]], metric: str) -> Iterator[Held]:
    """The first state that is of a `wanted` statistic's kind. `metric` is one that has such."""
    if isinstance(source, Batch):
        wanted[0].check(source)
        yield Held(wanted[0], checked_state(wanted[0], source), source.layout, source.options)
        return
    accumulator = getattr(source, "accumulator", source)  # Lightning's Metrics has one
    statistics = accumulator._plan.statistics
    keys = [key for each in wanted for key in statistics if statistics[key].name == each.name]
    if not keys:
        raise ValueError(
            f"The Accumulator lacks what this plot needs. Add {metric!r} to its metrics."
        )
    with collected_states(accumulator) as (states, layout, options, _):
        yield Held(statistics[keys[0]], states[keys[0]], layout, options)


def class_names(classes: HostArray, names: Any) -> list[Any]:
    """`names` is a list for 0..C-1 or for the classes in their order, or a dict by label."""
    labels = list(classes if classes.dtype.kind in "mM" else classes.tolist())
    if names is None or isinstance(names, Mapping):
        return [(names or {}).get(label, label) for label in labels]
    if isinstance(names, str) or not hasattr(names, "__len__"):
        raise invalid_option("names", names, "a list or a dict")
    if all(label in range(len(names)) for label in labels):
        return [list(names)[int(label)] for label in labels]
    if len(names) != len(labels):
        raise ValueError(f"names has {len(names)} entries, but there are {len(labels)} classes.")
    return list(names)
