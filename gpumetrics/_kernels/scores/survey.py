"""What the compiled back ends find in their one pass over a sample's class scores.

The rivals are the classes other than the true one. Leaving that out of the sums keeps a tiny loss
from vanishing beside its 1.
"""

import enum

from gpumetrics._kernels.scores.terms import TermKind

_FLOAT32_FROM = 32  # classes


class Need(enum.IntEnum):
    """Bits; `survey.cuh` has the same list."""

    LABEL = 1  # the first maximum
    OWN = 2  # the true class's score, and the best rival's
    RANK = 4  # how many rivals are ahead
    SUM = 8  # of the rivals' scores
    SQUARES = 16
    EXPONENTIALS = 32  # the two sums are of these


NEEDS = {
    TermKind.LOG: Need.OWN | Need.SUM,
    TermKind.BRIER: Need.OWN | Need.SUM | Need.SQUARES,
    TermKind.LOG_OF_LOGITS: Need.OWN | Need.SUM | Need.EXPONENTIALS,
    TermKind.BRIER_OF_LOGITS: Need.OWN | Need.SUM | Need.SQUARES | Need.EXPONENTIALS,
    TermKind.HINGE: Need.OWN,
    TermKind.TOP_K: Need.OWN | Need.RANK,
}


def needs_float64(needs: int, classes: int, itemsize: int) -> bool:
    """Comparisons are exact in float32, and the exponentials of many logits may be taken in it."""
    may_round = needs & Need.EXPONENTIALS and classes >= _FLOAT32_FROM
    return itemsize == 8 or bool(needs & Need.SUM and not may_round)
