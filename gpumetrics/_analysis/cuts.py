"""Placing a threshold between two scores so that it separates them in their own dtype too."""

import math
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.batch import InputOptions
from gpumetrics._statistics.classes import score_cut

_EXACT_HALVES = 2**23  # below this, float32 holds every integer and a half


class Cutter(NamedTuple):
    scores: HostArray  # distinct and falling: float64, or integers
    options: InputOptions
    dtype: str  # as the caller holds them
    flushes: bool  # their library compares subnormal numbers as 0

    def threshold(self, passed: int) -> float | None:
        """A threshold that exactly the `passed` highest scores exceed; None if there is none."""
        low, high = self._gap(passed)
        if self.options.predictions == "logits":
            threshold = (_sigmoid(low) + _sigmoid(high)) / 2
            cut = score_cut(self.options._replace(threshold=threshold))
        else:
            threshold = cut = self._between(low, high)
            if self.flushes and max(abs(cut), abs(high)) < self._least_normal:
                return None
        return threshold if low <= cut < high else None

    def obstacle(self, passed: int) -> str:
        """Why there is no threshold, and what to do, to end a sentence."""
        high = self._gap(passed)[1]
        if self.options.predictions == "logits":
            reason = "No probability parts logits so far from 0, or so close together"
        elif self.options.predictions and passed == len(self.scores) and high == 0:
            reason = "A probability of 0 is above no threshold"
        else:
            return (
                f"if the scores from {high:.6g} up are positive, but their library has no "
                f"{self.dtype} to compare them with. Pass them in a wider dtype, or as logits."
            )
        return (
            f"if the scores from {high:.6g} up are positive. {reason}: leave out predictions=, "
            "and decide by y_score > threshold."
        )

    @property
    def _least_normal(self) -> float:
        return float(np.finfo(np.float64 if self.dtype == "float64" else np.float32).tiny)

    def _gap(self, passed: int) -> tuple[float, float]:
        """The highest score that fails and the lowest that passes, or the ends of their range."""
        scores, predictions = self.scores, self.options.predictions
        is_unit = predictions != "logits" and scores[-1] >= 0 and scores[0] <= 1
        # Only scores above a threshold pass, so 1 itself is one for a score of 1.
        top = math.nextafter(1, 2) if is_unit else math.inf
        bottom = 0.0 if is_unit and (predictions or scores[-1] > 0) else -math.inf
        low = scores[passed].item() if passed < len(scores) else bottom
        return low, scores[passed - 1].item() if passed else top

    def _between(self, low: float, high: float) -> float:
        if low == -math.inf:  # which most kinds of float8 lack
            return 0.0 if "float8" in self.dtype else low
        if isinstance(low, int) and abs(low) + abs(high) >= _EXACT_HALVES:
            # Beside a float, torch and JAX would round the integers to float32.
            return low if high == math.inf else (low + high) // 2
        # A narrow dtype could round the middle of two neighbours up. Whatever the dtype, their
        # gap is a power of two that divides them.
        gap, is_narrow = high - low, "float" in self.dtype and self.dtype != "float64"
        may_be_neighbours = is_narrow and math.frexp(gap)[0] == 0.5 and low % gap == 0
        middle = low + gap / 4 if may_be_neighbours else low / 2 + high / 2
        return float(middle if low <= middle < high else low)


def _sigmoid(logit: float) -> float:
    odds = math.exp(-abs(logit))
    return (1 if logit >= 0 else odds) / (1 + odds)
