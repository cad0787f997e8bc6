"""An Accumulator's state outlives the work on it, and its updates fit in a CUDA graph."""

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.usefixtures("checked_streams"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

AS_LOGITS = {"predictions": "logits"}


def classes(rng):
    return rng.integers(5, size=512), rng.normal(size=(512, 5)).astype(np.float32)


def labels(rng):
    return tuple(rng.integers(5, size=(2, 512)))


def indicators(rng):
    return rng.integers(2, size=(512, 5)), classes(rng)[1]


def binary(rng):
    return rng.integers(2, size=4096), rng.normal(size=4096).astype(np.float32)


def amounts(rng):
    return tuple(rng.uniform(1, 2, (2, 4096)).astype(np.float32))


def outputs(rng):
    return tuple(rng.normal(size=(2, 1024, 3)).astype(np.float32))


# Every statistic of fixed size, with enough rows for several blocks, whose sums need scratch.
FIXED_SIZE = {
    "counts": (["accuracy", "f1_macro", "confusion_matrix"], AS_LOGITS, classes),
    "labels": (["f1_macro", "adjusted_rand_score"], {"num_classes": 5}, labels),
    "multilabel": (["accuracy", "f1_micro", "f1_samples"], AS_LOGITS, indicators),
    "losses": (["log_loss", "brier_score_loss", "top_k_accuracy"], AS_LOGITS, classes),
    "binary losses": (["accuracy", "log_loss"], AS_LOGITS, binary),
    "calibration": (["ece"], AS_LOGITS, classes),
    "histogram": (["roc_auc", "average_precision"], {**AS_LOGITS, "exact": False}, binary),
    "class histograms": (["roc_auc_ovr"], {**AS_LOGITS, "exact": False}, classes),
    "label ranking": (["label_ranking_loss", "coverage_error"], {}, indicators),
    "errors": (["mean_squared_error", "mean_absolute_error", "max_error"], {}, amounts),
    "deviations": (["r2", "explained_variance", "pearson"], {}, outputs),
    "deviances": (["mean_pinball_loss", "mean_poisson_deviance", "d2_tweedie_score"], {}, amounts),
}
UNWEIGHTED_ONLY = ("adjusted_rand_score", "max_error")


class Cupy:
    def __init__(self, cupy):
        self._cupy, self.upload = cupy, cupy.asarray

    def new_stream(self):
        return self._cupy.cuda.Stream(non_blocking=True)

    def on(self, stream):
        return stream

    def capture(self, work):
        """As torch does: on a new stream, in the mode that lets the pool ask for no memory."""
        self._cupy.cuda.Device().synchronize()
        with self.new_stream() as stream:
            stream.begin_capture(self._cupy.cuda.runtime.streamCaptureModeGlobal)
            try:
                work()
            finally:
                graph = stream.end_capture()
        return graph.launch


class Torch:
    def __init__(self, xp):
        import torch

        self._xp, self._cuda = xp, torch.cuda
        self.new_stream, self.on = torch.cuda.Stream, torch.cuda.stream

    def upload(self, values):
        return self._xp.asarray(values, device="cuda:0")

    def capture(self, work):
        with self._cuda.graph(graph := self._cuda.CUDAGraph()):
            work()
        return graph.replay


@pytest.fixture(params=["cupy", "torch"])
def library(request, cupy):
    return Cupy(cupy) if request.param == "cupy" else Torch(request.getfixturevalue("torch_cuda"))


def on_host(metrics, options, batches):
    accumulator = gm.Accumulator(metrics, **options)
    for batch in batches:
        accumulator.update(**batch)
    return accumulator


def make_batch(data, seed, extras=()):
    rng = np.random.default_rng(seed)
    y_true, y_pred = data(rng)
    optional = {"mask": rng.random(len(y_true)) < 0.8, "sample_weight": rng.random(len(y_true))}
    return {"y_true": y_true, "y_pred": y_pred} | {name: optional[name] for name in extras}


def uploaded(library, batch):
    return {name: library.upload(values) for name, values in batch.items()}


@pytest.mark.parametrize("extras", [(), ("mask",), ("mask", "sample_weight")], ids="-".join)
@pytest.mark.parametrize("name", FIXED_SIZE)
def test_a_graph_captured_after_one_update_replays_new_batches(library, name, extras):
    metrics, options, data = FIXED_SIZE[name]
    if "sample_weight" in extras:
        metrics = [metric for metric in metrics if metric not in UNWEIGHTED_ONLY]
    batches = [make_batch(data, seed, extras) for seed in range(4)]
    static, accumulator = uploaded(library, batches[0]), gm.Accumulator(metrics, **options)
    accumulator.update(**static)

    replay = library.capture(lambda: accumulator.update(**static))
    for batch in batches[1:]:
        for argument, values in uploaded(library, batch).items():
            static[argument][...] = values
        replay()
        results = accumulator.compute()

    assert_agrees(results, on_host(metrics, options, batches).compute())


def test_a_graph_survives_other_updates_and_a_short_warm_up(library):
    """Neither may replace scratch that the graph needs, though their grids differ."""
    metrics, options, data = FIXED_SIZE["errors"]
    batch = make_batch(data, 0)
    short, long = (
        {name: np.resize(values, rows) for name, values in batch.items()} for rows in (9, 20_000)
    )
    static, accumulator = uploaded(library, batch), gm.Accumulator(metrics, **options)
    accumulator.update(**uploaded(library, short))
    replay = library.capture(lambda: accumulator.update(**static))
    accumulator.update(**uploaded(library, long))
    replay()
    assert_agrees(accumulator.compute(), on_host(metrics, options, [short, long, batch]).compute())


@pytest.mark.parametrize(
    "end", ["reset", "load_state_dict", "collection", "merge", "merged", "move", "weights"]
)
@pytest.mark.parametrize("name", ["counts", "losses", "errors"])
def test_a_state_is_not_reused_while_another_stream_writes_it(cupy, library, keep_busy, name, end):
    metrics, options, data = FIXED_SIZE[name]
    metrics = [metric for metric in metrics if metric not in UNWEIGHTED_ONLY]
    plain, weighted = make_batch(data, 0), make_batch(data, 1, ["sample_weight"])
    plain_on_gpu, weighted_on_gpu = uploaded(library, plain), uploaded(library, weighted)
    checkpoint = on_host(metrics, options, [plain]).state_dict()
    first, second = library.new_stream(), library.new_stream()
    accumulator, other, successor = (gm.Accumulator(metrics, **options) for _ in range(3))
    cupy.cuda.Device().synchronize()

    with library.on(first):
        accumulator.update(**plain_on_gpu)
        other.update(**weighted_on_gpu)
    with library.on(second):
        keep_busy(second)
        accumulator.update(**plain_on_gpu)
        match end:
            case "reset":
                accumulator.reset()
                kept = []
            case "load_state_dict":
                accumulator.load_state_dict(checkpoint)
                kept = [plain]
            case "collection":
                accumulator, kept = gm.Accumulator(metrics, **options), []
            case "merge":
                accumulator.merge(other)
                kept = [plain, plain, weighted]
            case "merged":
                accumulator, kept = other.merge(accumulator), [weighted, plain, plain]
            case "move":
                accumulator.update(**plain)
                kept = [plain, plain, plain]
            case "weights":
                accumulator.update(**weighted_on_gpu)
                kept = [plain, plain, weighted]

    with library.on(first):
        successor.update(**plain_on_gpu)  # its state takes the memory that has come free
        accumulator.update(**plain_on_gpu)
    cupy.cuda.Device().synchronize()
    assert_agrees(successor.compute(), on_host(metrics, options, [plain]).compute())
    assert_agrees(accumulator.compute(), on_host(metrics, options, [*kept, plain]).compute())
