"""What the patch puts in place of scikit-learn's functions."""

import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import gpumetrics
from gpumetrics._arrays.libraries import is_foreign, is_on_host, to_numpy
from gpumetrics._drop_in.versions import is_defined_alike
from gpumetrics._errors import InvalidArgumentError


class Proxy:
    """Looks like scikit-learn's function, and calls ours while the patch is on, else theirs.

    It is an object because a function cannot say how it is pickled.
    """

    __name__: str

    def __init__(self, original: Callable[..., Any], address: str, is_on: Callable[[], bool]):
        self.original, self._address, self._is_on = original, address, is_on
        # scikit-learn reads `__module__` to detect a metric that was passed as a scorer.
        self.__module__, self.__doc__ = original.__module__, original.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # torch.compile gets through scikit-learn's code, but fails in ours.
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_compiling():
            return sys.modules["torch"].compiler.disable(Proxy._call)(self, args, kwargs)
        return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not (self._is_on() and self._is_defined_alike):
            return self.original(*args, **kwargs)
        # With this setting scikit-learn's own results follow their input, as ours do.
        follows_input = _sklearn().get_config()["array_api_dispatch"]
        read = _unwrapped if follows_input else _as_numpy_argument
        try:
            result = self.__wrapped__(*map(read, args), **{k: read(v) for k, v in kwargs.items()})
        except InvalidArgumentError as error:
            theirs = _sklearn().utils._param_validation.InvalidParameterError
            raise theirs(*error.args).with_traceback(error.__traceback__) from None
        return result if follows_input else _as_numpy_result(result)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """Ours, loaded on first use."""
        return getattr(gpumetrics, self.__name__) if self._is_defined_alike else self.original

    @functools.cached_property
    def _is_defined_alike(self) -> bool:
        ours = getattr(gpumetrics, self.__name__)
        return is_defined_alike(ours, self.original, _sklearn().__version__)

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __eq__(self, other: object) -> bool:
        """So that a dict keyed by the original before the patch still finds its entry."""
        return self is other or self.original is other

    def __hash__(self) -> int:
        return hash(self.original)

    def __reduce__(self) -> tuple[Any, ...]:
        """By scikit-learn's name, so that a pickle loads where gpumetrics is not installed."""
        return pkgutil.resolve_name, (self._address,)

    def __repr__(self) -> str:
        if not self._is_defined_alike:
            return repr(self.original)
        return f"{repr(self.original).removesuffix('>')}, patched by gpumetrics>"


@functools.cache
def _sklearn() -> Any:
    return importlib.import_module("sklearn")


def _unwrapped(value: Any) -> Any:
    """`metric_at_thresholds` needs only one sort for a function that it knows."""
    if type(value) is functools.partial and isinstance(value.func, Proxy):
        return functools.partial(value.func.__wrapped__, *value.args, **value.keywords)
    return value.__wrapped__ if isinstance(value, Proxy) else value


def _as_numpy_argument(value: Any) -> Any:
    """So that callbacks get NumPy too, and no result passes through JAX's float32."""
    if type(value) is np.ndarray or not is_foreign(value):
        return _unwrapped(value)
    try:
        return np.asarray(value) if is_on_host(value) else value
    except (AttributeError, RuntimeError, TypeError):  # such as bfloat16: the metric reads it
        return value


def _as_numpy_result(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_as_numpy_result, result))
    return to_numpy(result) if is_foreign(result) and is_on_host(result) else result
