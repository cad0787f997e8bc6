"""Error flags for bad values, which kernels find in the same pass as their work."""

import enum
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpumetrics._arrays.download import Download
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    is_all_true,
    is_cupy,
    is_floating,
    is_immutable,
    namespace,
    to_numpy,
)

R = TypeVar("R")

_HIGH_BYTE = 0x7F
NO_BATCH = int.from_bytes([_HIGH_BYTE] * 8)


class Fault(enum.IntEnum):
    """The causes; `common.cuh` lists them in the same order."""

    TRUE_NOT_FINITE = 0
    PRED_NOT_FINITE = 1
    WEIGHT_NOT_FINITE = 2
    TRUE_NOT_ALLOWED = 3
    PRED_NOT_ALLOWED = 4
    WEIGHT_NEGATIVE = 5
    QUERY_NOT_ALLOWED = 6


_NOT_FINITE = "contains NaN, infinity or a missing value. Drop or fill those samples."
_MESSAGES = {
    Fault.TRUE_NOT_FINITE: "{true} " + _NOT_FINITE,
    Fault.PRED_NOT_FINITE: "{pred} " + _NOT_FINITE,
    Fault.WEIGHT_NOT_FINITE: "sample_weight " + _NOT_FINITE,
    Fault.TRUE_NOT_ALLOWED: "{true} contains a value that is not {true_allowed}.",
    Fault.PRED_NOT_ALLOWED: "{pred} contains a value that is not {pred_allowed}.",
    Fault.WEIGHT_NEGATIVE: "sample_weight contains a negative value, which is not allowed here.",
    Fault.QUERY_NOT_ALLOWED: "query contains a missing value or a fraction. Give each row an id.",
}


class FaultError(ValueError):
    """The data holds a bad value."""


class Faults:
    """What one statistic's kernels found.

    On the host a fault raises at once. On an accelerator, where looking would wait for it, the
    sample is left out and the fault noted on the device until `check` or `found`.
    """

    __slots__ = (
        "advice",
        "batch",
        "download",
        "first_batches",
        "names",
        "pred_allowed",
        "scratch",
        "true_allowed",
    )

    def __init__(
        self,
        names: tuple[str, str] = ("y_true", "y_pred"),
        advice: str = "",
        download: Download | None = None,
    ) -> None:
        self.names = names
        self.advice = advice  # a sentence on other ways to read a true value that is not allowed
        # From a one-shot call on an accelerator, which fetches all that it needs in one wait.
        self.download = download
        # Set by the statistic, to complete "contains a value that is not ...".
        self.true_allowed = self.pred_allowed = "allowed for this metric"
        self.batch = 0
        self.first_batches: Array = None  # on the device: per cause, the first batch that had it
        # Scratch memory of bound launches. It is kept here since a captured graph has its address.
        self.scratch: dict[tuple[int, ...], list[Array]] = {}

    def screen(self, fault: Fault, bad: Array, keep: Array = None) -> Array:
        """Report the kept samples that are `bad`, and return those still kept (None for all)."""
        if keep is not None:
            bad = bad & keep
        if isinstance(bad, np.ndarray):
            if np.count_nonzero(bad):
                raise self.error(fault)
            return keep
        xp, slots = namespace(bad), self.slots(bad)
        hit = xp.any(bad) & (xp.arange(len(Fault), device=device_of(bad)) == int(fault))
        marked = xp.where(hit & (slots > self.batch), xp.full_like(slots, self.batch), slots)
        if is_immutable(slots):
            self.first_batches = marked
        else:  # in place, because a captured CUDA graph keeps the address
            slots[...] = marked
        return ~bad if keep is None else keep & ~bad

    def screen_finite(self, fault: Fault, values: Array, keep: Array = None) -> Array:
        """`screen` for NaN and infinity; (N, C, S) scores are bad if any of their C is."""
        if not is_floating(values):
            return keep
        xp = namespace(values)
        finite = xp.isfinite(values)
        if _surely_all(finite):
            return keep
        return self.screen(fault, ~(xp.all(finite, axis=1) if finite.ndim == 3 else finite), keep)

    def screen_codes(self, fault: Fault, codes: Array, n_codes: int, keep: Array = None) -> Array:
        """`screen` for int64 codes outside 0..n_codes-1."""
        if isinstance(codes, np.ndarray) and codes.size:
            unsigned = codes.view(np.uint64)  # negative codes become large, so one reduction does
            if unsigned.item(unsigned.argmax()) < n_codes:
                return keep
        return self.screen(fault, (codes < 0) | (codes >= n_codes), keep)

    def screen_logits(self, logits: Array, keep: Array = None) -> Array:
        """For (N, C, S) logits: minus infinity rules a class out, and some class must be left."""
        xp = namespace(logits)
        if logits.shape[1] == 1 or not is_floating(logits):
            return self.screen_finite(Fault.PRED_NOT_FINITE, logits, keep)
        finite = xp.isfinite(logits)
        if _surely_all(finite):
            return keep
        is_good = xp.any(finite, axis=1) & xp.all(logits < math.inf, axis=1)
        return self.screen(Fault.PRED_NOT_FINITE, ~is_good, keep)

    def report(self, bits: int) -> None:
        """Raise for the bit mask, `1 << fault`, that a compiled CPU kernel returned."""
        if bits:
            raise self.error(Fault((bits & -bits).bit_length() - 1))

    def slots(self, beside: Array) -> Array:
        if self.first_batches is None:
            xp, device = namespace(beside), device_of(beside)
            if is_cupy(beside):  # with no kernel to compile and launch
                self.first_batches = slots = xp.empty(len(Fault), dtype=xp.int64, device=device)
                slots.data.memset_async(_HIGH_BYTE, slots.nbytes)
            else:
                self.first_batches = xp.full(len(Fault), NO_BATCH, dtype=xp.int64, device=device)
        return self.first_batches

    def found(self) -> dict[Fault, int]:
        """Each cause noted on the device, with its first batch. Waits for the device."""
        return {} if self.first_batches is None else _causes(to_numpy(self.first_batches))

    def coming(self, download: Download) -> Callable[[], dict[Fault, int]]:
        """`found`, in the wait for this download."""
        if self.first_batches is None:
            return dict
        first_batches = download.add(self.first_batches)
        return lambda: _causes(first_batches())

    def fetch(self, state: Any = None) -> Any:
        """Bring the faults to the host for good, in one wait with all else in the download.

        Returns the Record `state`, which is fetched too if it is read on the host.
        """
        assert self.download
        coming = state.map(self.download.add) if state and state.is_read_on_host() else None
        if self.first_batches is not None:
            self.first_batches = self.download.add(self.first_batches)()
        return coming.map(operator.call) if coming else state

    def check(self) -> None:
        if self.first_batches is not None:
            for fault in self.found():
                raise self.error(fault)

    def error(self, fault: Fault) -> FaultError:
        true, pred = self.names
        allowed = {"true_allowed": self.true_allowed, "pred_allowed": self.pred_allowed}
        message = _MESSAGES[fault].format(true=true, pred=pred, **allowed)
        is_advised = self.advice and fault == Fault.TRUE_NOT_ALLOWED
        return FaultError(f"{message} {self.advice}" if is_advised else message)


class LenientFaults(Faults):
    """Only tells which samples are good: nothing is raised, and nothing is noted."""

    __slots__ = ()

    def screen(self, fault: Fault, bad: Array, keep: Array = None) -> Array:
        return ~bad if keep is None else keep & ~bad


def _surely_all(flags: Array) -> bool:
    """False on a device, where looking would wait for it."""
    return isinstance(flags, np.ndarray) and is_all_true(flags)


def is_known_clean(bad: Array) -> bool:
    """Whether no sample is `bad`, if that can be seen without a wait. Spares finding the cause."""
    return isinstance(bad, np.ndarray) and not np.count_nonzero(bad)


def _causes(first_batches: HostArray) -> dict[Fault, int]:
    batches = first_batches.tolist()
    return {Fault(index): batch for index, batch in enumerate(batches) if batch != NO_BATCH}
