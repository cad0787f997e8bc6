"""The one table of cases. Each module here lists a family's rows as `CASES`."""

import dataclasses
import importlib
import pkgutil
import warnings
import zlib
from collections.abc import Callable

import numpy as np
import sklearn.metrics

from gpumetrics._metrics.catalog import DECLARATIONS
from tests.agreement import ABSOLUTE, RELATIVE
from tests.dtypes import numpy_dtype

FLOATS = ("float64", "float32", "float16", "bfloat16")
EDGES = (31, 32, 33, 255, 256, 257, 4099)  # of a warp, a block, and past the emulated grid


@dataclasses.dataclass(frozen=True)
class Case:
    """A row. It runs every size in the first dtype, and every dtype at the last size."""

    metric: str
    data: Callable  # (rng, n) -> the positional arguments, as NumPy arrays
    options: dict = dataclasses.field(default_factory=dict)
    weighted: bool = False
    history: Callable | None = None  # (rng, n) -> y_train, which a stream does not take
    dtypes: tuple = ("float64",)  # a float dtype casts the float arguments, any other the integers
    sizes: tuple = (257,)
    real_size: int = 300_007  # added by --real-sizes
    reference: Callable | None = None  # gets the stored dtypes; else scikit-learn gets float64
    rtol: float = RELATIVE
    atol: float = ABSOLUTE
    sanitize: bool = False  # also run under the sanitizers; together these launch every kernel

    @property
    def id(self):
        options = [f"{name}={value}".replace(" ", "") for name, value in self.options.items()]
        return "-".join([self.metric, self.data.__name__, *options, *["weighted"] * self.weighted])

    @property
    def function(self):
        return DECLARATIONS[self.metric].function

    def variants(self, real_sizes=False):
        """The (dtype, size) pairs to run."""
        pairs = [(self.dtypes[0], size) for size in self.sizes]
        pairs += [(dtype, self.sizes[-1]) for dtype in self.dtypes[1:]]
        return pairs + [(self.dtypes[0], self.real_size)] * real_sizes

    def make(self, dtype, size):
        """The positional arguments and the keywords that hold data."""
        rng = np.random.default_rng(zlib.crc32(f"{self.id}{size}".encode()))
        arguments = [_stored(array, dtype) for array in self.data(rng, size)]
        n = len(arguments[0])
        keywords = {"sample_weight": rng.uniform(0.1, 3, n)} if self.weighted else {}
        return arguments, keywords | ({"y_train": self.history(rng, n)} if self.history else {})

    def run(self, backend, dtype, size):
        arguments, keywords = self.make(dtype, size)
        keywords = {name: backend.array(array) for name, array in keywords.items()}
        return self.function(*map(backend.array, arguments), **keywords, **self.options)

    def expected(self, dtype, size):
        arguments, keywords = self.make(dtype, size)
        reference = self.reference
        if reference is None:
            reference = getattr(sklearn.metrics.cluster, self.metric, None)
            reference = reference or getattr(sklearn.metrics, self.metric)
            arguments = map(widened, arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return reference(*arguments, **keywords, **self.options)


def widened(array):
    return array.astype(np.float64) if "float" in array.dtype.name else array


def _stored(array, dtype):
    if array.dtype.kind != ("f" if "float" in dtype else "i"):
        return array
    return array.astype(numpy_dtype(dtype))


def all_cases():
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return [
        case for name in modules for case in importlib.import_module(f"{__name__}.{name}").CASES
    ]
