"""Time a short script in new processes, with Numba's cache empty and full, beside scikit-learn."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS = (200_000, 5_000_000)
_POINTS, _FEATURES, _CLUSTERS = 5_000, 32, 8
_REPOSITORY = Path(__file__).resolve().parents[1]


def arrays(rows):
    """The clusters overlap, so the silhouette can skip none."""
    rng = np.random.default_rng(0)
    labels, values = rng.integers(0, 2, rows), rng.normal(size=rows)
    scores = 1 / (1 + np.exp(0.5 - labels - rng.normal(size=rows)))
    clusters = rng.integers(0, _CLUSTERS, min(rows, _POINTS))
    points = rng.normal(size=(len(clusters), _FEATURES)) + 0.1 * clusters[:, None]
    predictions = (scores > 0.5).astype(np.int64), values + rng.normal(size=rows)
    return labels, scores, values, *predictions, points, clusters


def six_calls(metrics, labels, scores, values, guessed, estimates, points, clusters):
    return [
        metrics.f1_score(labels, guessed),
        metrics.roc_auc_score(labels, scores),
        metrics.mean_squared_error(values, estimates),
        metrics.log_loss(labels, scores),
        len(metrics.roc_curve(labels, scores)[0]),
        metrics.silhouette_score(points, clusters),
    ]


def print_passes(module, rows, passes):
    """The seconds of the import and of each pass, in a process that has loaded only NumPy."""
    data, marks = arrays(rows), [time.perf_counter()]
    metrics = importlib.import_module(module)
    marks.append(time.perf_counter())
    for _ in range(passes):
        values = six_calls(metrics, *data)
        marks.append(time.perf_counter())
    print(json.dumps([np.diff(marks).tolist(), list(map(float, values))]))


def _in_new_process(module, rows, passes=1, **environment):
    code = f"from {__spec__.name} import print_passes; print_passes({module!r}, {rows}, {passes})"
    environment = os.environ | {"GPUMETRICS_JIT": "auto"} | environment
    output = subprocess.check_output([sys.executable, "-c", code], cwd=_REPOSITORY, env=environment)
    return json.loads(output)


def measure(rows, rounds):
    """The best seconds of each column. Raises if a value is not scikit-learn's."""
    theirs = [_in_new_process("sklearn.metrics", rows) for _ in range(rounds)]

    def ours(cache, **options):
        seconds, values = _in_new_process("gpumetrics", rows, NUMBA_CACHE_DIR=cache, **options)
        np.testing.assert_allclose(values, theirs[0][1], rtol=1e-6)
        return [seconds[0] + seconds[1], *seconds[2:]]

    def with_empty_cache():
        with tempfile.TemporaryDirectory() as cache:
            return ours(cache)[0]

    with tempfile.TemporaryDirectory() as cache:
        compiling, *steady = ours(cache, passes=1 + rounds, GPUMETRICS_JIT="always")
        return {
            "With its import": min(sum(seconds) for seconds, _ in theirs),
            "scikit-learn": min(seconds[1] for seconds, _ in theirs),
            "Empty cache": min(with_empty_cache() for _ in range(rounds)),
            "Full cache": min(ours(cache)[0] for _ in range(rounds)),
            "`always`, empty cache": compiling,
            "Steady": min(steady),
        }


def main():
    # Here, so that the timed processes load nothing of gpumetrics early.
    from benchmarks import report, tables

    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_calls", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="rehearse, and leave the docs alone")
    tiny = parser.parse_args().tiny
    measured = {rows: measure(rows, 1 if tiny else 3) for rows in ((100,) if tiny else ROWS)}
    print(tables.first_calls(measured))
    if not tiny:
        report.write_first_calls(measured)


if __name__ == "__main__":
    main()
