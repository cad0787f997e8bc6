import re
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import devices, measure, ours, peers, report, results, sweep, tables, workloads
from benchmarks.peers.with_sklearn import FUNCTIONS
from benchmarks.results import Result, Timing


def row(name, seconds, **fields):
    rates = {"bytes": 1e9, "float32": 1e9, "float64": 1e9}
    timings = {"NumPy alone": Timing(1.0), "fast": Timing(seconds)}
    return Result("main", name, "a machine", rates, floor=0.01, ours=timings, **fields)


def test_a_tiny_run_measures_every_row_and_the_values_agree(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--tiny", "--out", str(tmp_path)]
    run = subprocess.run(command, cwd=measure.REPOSITORY, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    rows = results.load(tmp_path / "cpu.json")
    assert len(rows) == sum(map(len, workloads.CPU.values())) + 1  # and the import
    assert not any(found.failed_peers for found in rows)
    compared = [found for found in rows if found.section not in ("costs", "import")]
    alone = {found.name for found in compared if "scikit-learn" not in found.peers}
    assert alone == {
        *(
            each.tiny().name
            for each in (*workloads.UPDATES, *workloads.RETRIEVAL, *workloads.LOOPS)
        ),
        *(each.tiny().name for each in workloads.CLASS_SCORES),
        *(each.tiny().name for each in (*workloads.DECISIONS, *workloads.LARGE_GALLERIES)),
        *(each.tiny().name for each in workloads.PAPERS if each.task != "trustworthiness"),
        workloads.BOOTSTRAP.tiny().name,
        workloads.ONE_VS_REST.tiny().name,
        workloads.MULTILABEL_AP.tiny().name,
        workloads.ECE.tiny().name,
        workloads.PEARSON.tiny().name,
        workloads.SPEARMAN.tiny().name,
        workloads.DBCV.tiny().name,
        workloads.SILHOUETTES[-1].tiny().name,
    }
    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    assert all(f"| {found.name} |" in page for found in rows)
    assert (tmp_path / "images" / "speed.png").exists()


@pytest.mark.parametrize("workload", workloads.PAPERS, ids=lambda workload: workload.task)
def test_the_peers_for_a_gpu_give_our_values(workload):
    arrays, device = workload.tiny().arguments()[0], devices.Cpu()
    (theirs,) = peers.prepare("with_chunks", workload.task, device, arrays, {})
    expected = measure.flat_values(ours.prepare(workload.task, device, arrays, {})())
    assert measure.agree(measure.flat_values(theirs()), expected, workload.tolerance)


def test_the_sweep_has_every_function_of_scikit_learn_small_and_large():
    rows = [each for family in sweep.FAMILIES.values() for each in family]
    assert {"f1_score", "contingency_matrix", "calibration_curve"} < set(FUNCTIONS)
    assert {each.task for each in rows if each.is_large} == set(FUNCTIONS)
    assert {each.task for each in rows if not each.is_large} == set(FUNCTIONS)
    assert len({each.name for each in rows}) == len(rows)


def test_a_tiny_sweep_compares_every_row_and_publishes_the_worst(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--sweep", "--tiny", "--out", str(tmp_path)]
    run = subprocess.run(command, cwd=measure.REPOSITORY, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    rows = results.load(tmp_path / "sweep.json")
    names = {each.tiny().name for family in sweep.FAMILIES.values() for each in family}
    assert {found.name for found in rows if found.peers} == names
    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    assert f"| {min(rows, key=sweep.lowest_ratio).name} |" in page


def test_the_sweep_counts_the_rows_that_lose_and_lists_the_worst_first():
    rows = [
        row("ahead", 0.5, peers={"peer": Timing(2.0)}),
        row("small", 0.9, peers={"peer": Timing(1.5)}),
        row("loses with NumPy", 0.014, peers={"peer": Timing(0.02)}),
    ]
    totals, _, _, _, worst, *_ = tables.worst_of_sweep(rows).splitlines()
    assert re.findall(r": (\d+)", totals) == ["3", "1"]
    cells = "peer 20 ms | 1 s: 0.02× | 14 ms: 1.4×"
    assert worst == f"| {rows[2].name} | {cells} |"


def test_first_calls_are_timed_in_new_processes_beside_scikit_learn():
    command = [sys.executable, "-m", "benchmarks.first_calls", "--tiny"]
    table = subprocess.check_output(command, cwd=measure.REPOSITORY, text=True)
    header, _, cells = table.splitlines()
    assert "| scikit-learn | With its import | Empty cache | Full cache |" in header
    assert cells.count("×") == 4  # one for each column of ours


def test_an_epoch_is_timed_in_new_processes_beside_torch():
    command = [sys.executable, "-m", "benchmarks.epochs", "--tiny"]
    header, _, cells = subprocess.check_output(
        command, cwd=measure.REPOSITORY, text=True
    ).splitlines()
    assert header == "| Epoch | torch | First run | Later runs |"
    assert len(re.findall(r"s: [\d.,]+×", cells)) == 2


def test_another_checkout_is_timed_and_its_values_are_compared(tmp_path):
    (tmp_path / "gpumetrics").mkdir()
    (tmp_path / "gpumetrics" / "__init__.py").write_text("silhouette_score = lambda *a, **k: 7.0")
    options = [
        str(tmp_path),
        "--only",
        "correlation",
        "--only",
        "small: MSE",
        "--tiny",
        "--rounds",
        "1",
    ]
    command = [sys.executable, "-m", "benchmarks.against", *options, "--jit", "never"]
    run = subprocess.run(command, cwd=measure.REPOSITORY, capture_output=True, text=True)
    assert run.stdout.splitlines()[2].startswith("| silhouette, correlation, 160×50 |")
    assert run.stdout.splitlines()[3].startswith("| MSE, 160 rows | AttributeError")
    assert run.stderr == "The values differ:\nsilhouette, correlation, 160×50\n"


def test_a_partial_run_replaces_only_its_rows(tmp_path):
    path, keys = tmp_path / "cpu.json", [("main", "a"), ("main", "b")]
    for result in (row("b", 2.0), row("a", 1.0), row("b", 3.0)):
        results.save(result, path, keys)
    assert results.load(path) == [row("a", 1.0), row("b", 3.0)]


def test_the_ratio_is_to_the_fastest_peer():
    peers = {"slow": Timing(9.0), "quick": Timing(0.5, agrees=False)}
    result = row("a", 0.1, peers=peers)
    assert "| quick 500 ms (another value) | 5× | 0.5× |" in tables.table("main", [result])
    assert result.is_confirmed
    assert not row("a", 0.1, peers={"quick": peers["quick"]}).is_confirmed


def test_the_headline_goes_between_its_markers(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("before\n<!-- headline -->\nold\n<!-- /headline -->\nafter\n")
    destination = report.Destination.under(tmp_path)._replace(readme=readme)
    result = row(workloads.F1.name, 0.1)
    results.save(result, destination.file("cpu"), [result.key])
    report.write(destination)
    table = tables.table("headline", [result])
    expected = f"before\n<!-- headline -->\n{table}\n<!-- /headline -->\nafter\n"
    assert readme.read_text(encoding="utf-8") == expected


def test_scratch_includes_what_numba_allocates_and_frees():
    import numba

    allocate = numba.njit(lambda n: np.ones(n).cumsum()[-1])
    allocate(1)
    found = measure.measure(lambda: allocate(5_000_000), devices.Cpu(), once=True)
    if found.scratch is None:
        pytest.skip("peak memory is measured only on Linux with glibc")
    assert 70e6 < found.scratch < 100e6  # two arrays of 40 MB
