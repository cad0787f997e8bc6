"""The benchmark's part for a GPU, which runs rarely, and whose one run decides what is kept."""

import contextlib
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpumetrics
from benchmarks import data, devices, ours, paths, results, switches, tables, training, workloads
from benchmarks.floors import Rates, floor_seconds
from benchmarks.measure import REPOSITORY, flat_values
from benchmarks.results import Result, Timing
from benchmarks.runner import Runner
from benchmarks.worker import Worker
from tests.emulation import device, inventory
from tests.emulation.module import GLOBAL_FUNCTION

H100 = Rates(bytes=3e12, float32=5e13, float64=5e13, float16=8e14, launches=2e5)
SPECIAL = switches.TENSOR_CORES, switches.FEW_POSITIVES, switches.GUESSES


@pytest.fixture
def runner():
    return Runner(devices.EmulatedGpu(), "a machine", H100, peers={}, tiny=True, rounds=1)


def kernels_in(source):
    files = inventory.DIRECTORY.glob(f"{source}*.cu")
    return {name for file in files for name in GLOBAL_FUNCTION.findall(file.read_text("utf-8"))}


@pytest.mark.emulated
@pytest.mark.parametrize("pair", paths.PAIRS, ids=lambda pair: pair.name)
def test_a_pair_launches_different_kernels_for_the_same_value(pair, runner):
    path, workload = pair.tiny()
    arguments, launched, values = runner.arguments(workload), {}, {}
    for is_on in (True, False):
        with paths.side(path, is_on=is_on, tiny=True), device.recording() as log:
            values[is_on] = flat_values(ours.prepare(workload.task, runner.device, *arguments)())
        names = {launch.partition("<")[0] for launch in log.launches}
        launched[is_on] = names & inventory.global_functions()

    assert launched[True] & kernels_in(path.source)
    assert not launched[False] & kernels_in(path.source)
    assert bool(launched[False]) == (path in SPECIAL), "our general kernels, or plain CuPy"
    assert np.isfinite(values[True]).all()
    np.testing.assert_allclose(values[False], values[True], rtol=2e-6, atol=1e-7)


def test_every_family_of_kernels_has_a_row_and_no_rows_share_a_name():
    families = {f"{file.rpartition('/')[0]}/" for file in inventory.SOURCE_FILES}
    families -= {"_kernels/shared/", "_kernels/rows/"}  # which the others' rows run
    assert {pair.path.source for pair in paths.PAIRS if pair.path not in SPECIAL} == families
    assert len({pair.tiny().name for pair in paths.PAIRS}) == len(paths.PAIRS)


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("broken", "complaint"),
    [("switched_off", "ran although switched off"), ("at_any_size", "did not run")],
)
def test_a_run_refuses_to_compare_a_path_with_itself(broken, complaint, runner):
    path, workload = paths.PAIRS[0].tiny()
    pair = paths.Pair(path._replace(**{broken: contextlib.nullcontext}), workload)
    with pytest.raises(RuntimeError, match=f"Tensor-core tiles {complaint}"):
        paths.compare(runner, "paths", pair)


@pytest.mark.emulated
def test_a_pair_whose_values_differ_decides_nothing(runner, monkeypatch):
    prepare, offsets = ours.prepare, iter([0, 1e-4])

    def with_an_offset(*arguments):
        call, offset = prepare(*arguments), next(offsets)
        return lambda: call() + offset

    monkeypatch.setattr(ours, "prepare", with_an_offset)
    result = paths.compare(runner, "paths", paths.Pair(switches.GUESSES, workloads.F1).tiny())
    assert not result.is_confirmed
    assert paths.verdict([result], planned=1) == "undecided: the values differ"


def timed_pair(seconds, without):
    name = switches.FEW_POSITIVES.name
    timings = {"ours": {ours.GPU: Timing(seconds)}, "baseline": {ours.GPU: Timing(without)}}
    return Result("paths", f"{name}: work", "a machine", {}, unit=name, **timings)


@pytest.mark.parametrize(
    ("times", "verdict"),
    [
        ([(1e-3, 1.6e-3)], "yes"),
        ([(2e-3, 1e-3), (30e-6, 55e-6)], "yes"),
        ([(1e-3, 1.49e-3), (10e-6, 29e-6), (2e-3, 1e-3)], "no"),
        ([(1e-3, 1.49e-3)], "undecided: 1 of 3 rows ran"),
    ],
)
def test_a_path_earns_its_lines_by_the_ratio_and_the_saving_of_one_row(times, verdict):
    table = tables.verdicts([timed_pair(*each) for each in times])
    assert f"| Few-positives ranking | **{verdict}** | work |" in table
    assert "| Tensor-core tiles | **undecided: 0 of 3 rows ran** |" in table


@pytest.mark.emulated
def test_the_training_step_updates_through_our_kernels_and_agrees_with_torchmetrics(runner):
    with gpumetrics.use_device(runner.device.setting), device.recording() as log:
        result = training.compare(runner, "training", training.MODELS[1])
    assert {launch.partition("<")[0] for launch in log.launches} & inventory.global_functions()
    assert result.peers["torchmetrics"].agrees
    assert np.isfinite([result.best.seconds, result.baseline[ours.GPU].seconds]).all()


def test_the_training_table_says_what_each_update_adds():
    result = timed_pair(1.03e-3, 1e-3)
    result.peers["torchmetrics"] = Timing(0.99e-3)  # noise
    assert "| 1 ms | 1 ms | 30 µs (3.0%) | 990 µs | −10 µs (−1.0%) |" in tables.table(
        "training", [result]
    )


@pytest.mark.emulated
def test_channels_stay_last_on_the_gpu(runner):
    _, logits = data.pixel_logits(160, channels_last=True)
    placed = runner.device.place(logits)
    assert placed.strides == logits.strides
    np.testing.assert_array_equal(placed.get(), logits)


def shaped(dtype, *shape):
    return np.broadcast_to(np.zeros((), dtype), shape)


def test_at_an_h100s_rates_the_floors_are_the_known_ones():
    clusters = np.arange(10**6) % 10
    known = [
        (5e-6, shaped("i8", 256), shaped("f4", 256, 10)),
        (0.53e-3, shaped("i8", 10**8), shaped("i8", 10**8)),
        (0.27e-3, shaped("f4", 10**8), shaped("f4", 10**8)),
        (0.4e-3, shaped("i8", 10**8), shaped("f4", 10**8)),
        (0.07e-3, shaped("i8", 50_000), shaped("f4", 50_000, 1000)),
        (0.12e-3, shaped("i8", 8, 512, 1024), shaped("f4", 8, 19, 512, 1024)),
        (0.7e-3, shaped("i8", 8192), shaped("i2", 8192, 128_256)),
        (0.24, shaped("f4", 10**6, 64), clusters),
        (2.9, shaped("f4", 10**6, 768), clusters),
    ]
    for workload, (floor, *arrays) in zip(workloads.GPU_FLOORS, known, strict=True):
        assert workload.rows in (len(arrays[0]), arrays[0].size)
        found = floor_seconds(workload, tuple(arrays), workload.options, H100)
        assert found == pytest.approx(floor, rel=0.05), workload.name


@pytest.mark.emulated
def test_out_of_time_it_still_decides_and_lists_what_it_left_out(tmp_path):
    rows = "--only=`regression` kernels: MSE", "--only=floors: MSE"
    options = "--gpu", "--tiny", "--seconds=0", *rows, "--out", tmp_path
    subprocess.run([sys.executable, "-m", "benchmarks", *options], cwd=REPOSITORY, check=True)
    assert [result.section for result in results.load(tmp_path / "gpu.json")] == ["paths"]
    assert "- floors: MSE, 160 rows (not reached)" in (tmp_path / "gpu.md").read_text("utf-8")


def host_runner():
    return SimpleNamespace(device=devices.Cpu())


def process_id(runner):
    return os.getpid()


def fail(runner):
    raise RuntimeError("an illegal address")


def lose_context(runner):
    runner.device.synchronize = lambda: fail(runner)
    fail(runner)


def crash(runner):
    os._exit(1)


def test_rows_go_on_after_a_failure_a_lost_context_and_a_crash():
    rows = process_id, fail, process_id, lose_context, process_id, crash, process_id
    with contextlib.closing(Worker(host_runner)) as worker:
        found, problems = zip(*map(worker.run, rows), strict=True)
    first, same, second, third = found[::2]
    assert first == same
    assert len({first, second, third}) == 3
    assert problems[1] == problems[3] == "RuntimeError: an illegal address"
    assert "terminated abruptly" in problems[5]
