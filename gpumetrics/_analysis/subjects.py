"""Rows that belong together, and that a resample takes or leaves as one."""

from typing import TYPE_CHECKING, NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._state.samples import Samples

if TYPE_CHECKING:
    from gpumetrics._analysis.scoring import Model


class Subjects(NamedTuple):
    of_rows: Array  # for each row of the Samples, its subject's index
    number: int

    def effective_number(self, samples: Samples) -> float:
        """Kish's: how many subjects of one size would say as much, if their rows were alike."""
        xp, weights = namespace(self.of_rows), samples.kept_weights(samples.kept())
        per_row = None if weights is None else xp.sum(weights, axis=1)
        sizes = xp.astype(scatter_add(self.of_rows, per_row, self.number), xp.float64)
        total = float(xp.sum(sizes))
        return 1 / float(xp.sum((sizes / total) ** 2)) if total else 0.0


def numbered_subjects(codes: Array, number: int, span: int) -> Subjects:
    """In the order of their first rows, so that a seed's draws do not depend on their names."""
    xp = namespace(codes)
    sizes = scatter_add(codes, None, number)
    first_rows = xp.take(xp.argsort(codes, stable=True), xp.cumulative_sum(sizes) - sizes)
    codes = xp.take(xp.argsort(xp.argsort(first_rows)), codes)
    return Subjects(codes if span == 1 else xp.repeat(codes, span), number)


def callers_rows(samples: Samples) -> Subjects:
    """Each row as it was passed, such as an image, as a subject."""
    n, xp = samples.true.shape[0], namespace(samples.true)
    return Subjects(xp.arange(n, device=device_of(samples.true)) // samples.span, n // samples.span)


def has_independent_rows(model: "Model") -> bool:
    """Whether each row is one label or score of its own subject; it may have a weight."""
    samples = model.batch.samples
    is_one_sample = model.batch.layout.form != "matrix" and samples.true.shape[1] == 1
    return is_one_sample and samples.span == 1 and not model.subjects
