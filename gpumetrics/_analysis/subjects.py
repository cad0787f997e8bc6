"""Rows that belong together, and that a resample takes or leaves as one."""

from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._state.samples import Samples


class Subjects(NamedTuple):
    of_rows: Array  # for each row of the Samples, its subject's index
    number: int

    def effective_number(self, samples: Samples) -> float:
        """Kish's effective sample size, of subjects that weigh as much as their rows do."""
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
