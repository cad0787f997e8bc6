"""Results as Markdown."""

import collections

from benchmarks import paths, sweep
from benchmarks.ours import NUMPY
from benchmarks.runner import SCALE_FACTOR

_ABSENT = "–"
_BY_DEFAULT = ("Empty cache", "Full cache")  # the columns of first calls under GPUMETRICS_JIT=auto


def _rounded(value):
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{_rounded(seconds / size)} {unit}"
    return f"{_rounded(seconds * 1e6)} µs"


def times(ratio):
    return _ABSENT if ratio is None else f"{_rounded(ratio)}×"


def _memory(timing):
    if timing is None or timing.scratch is None:
        return _ABSENT
    return "<1 MB" if timing.scratch < 1e6 else f"{timing.scratch / 1e6:,.0f} MB"


def _time(timing):
    if timing is None:
        return _ABSENT
    return duration(timing.seconds) + ("" if timing.agrees else " (another value)")


def _cost(result, column):
    return result.ours[column].seconds / result.baseline[column].seconds if result.unit else None


def _fastest_peer(result):
    name = result.fastest_peer
    return f"{name} {_time(result.peers[name])}" if name else _ABSENT


def _our_times(result):
    return {"Work": result.name, **{name: _time(timing) for name, timing in result.ours.items()}}


def _headline(result):
    return {
        "Work": result.name,
        "gpumetrics": _time(result.best),
        "Fastest peer": _fastest_peer(result),
        "Ratio": times(result.speedup(result.column)),
    }


def _against_peers(result):
    return {
        **_our_times(result),
        "Fastest peer": _fastest_peer(result),
        "Ratio": times(result.speedup(result.column)),
        "Ratio with NumPy alone": times(result.speedup(NUMPY)),
        "Share of the floor": f"{_rounded(100 * result.floor / result.best.seconds)}%",
        "Scratch": _memory(result.best),
    }


def _against_floor(result):
    cells = _against_peers(result)
    return {"Work": result.name, "Floor": duration(result.floor)} | cells


def _difference(seconds):
    return ("−" if seconds < 0 else "") + duration(abs(seconds))


def _path(result):
    ratio, saving = paths.gain(result)
    return {
        "Work": result.name,
        "With": _time(result.best),
        "Without": duration(result.baseline[result.column].seconds),
        "Ratio": f"{ratio:,.2f}×",  # two digits would show 1.46 as 1.5
        "Saves": _difference(saving),
    }


def _training(result):
    bare = result.baseline[result.column].seconds
    loops = {"gpumetrics": result.best, **result.peers}
    cells = {"Work": result.name, "Bare step": duration(bare)}
    for name, timing in loops.items():
        added = timing.seconds - bare
        cells[f"With {name}"] = _time(timing)
        cells[f"{name} adds"] = f"{_difference(added)} ({added / bare:.1%})".replace("-", "−")
    return cells


def _small_call(result):
    shown = ("Work", *result.ours, "Fastest peer", "Ratio")
    return {name: cell for name, cell in _against_peers(result).items() if name in shown}


def _swept(result):
    return {
        "Work": result.name,
        "Peer": _fastest_peer(result),
        **{
            name: f"{_time(timing)}: {times(result.speedup(name))}"
            for name, timing in result.ours.items()
        },
    }


def _costs(result):
    unit = result.unit and f"{result.unit}, {_time(result.baseline[result.column])}"
    return {
        **_our_times(result),
        "Against": unit or _ABSENT,
        "Cost": times(_cost(result, result.column)),
        "Cost with NumPy alone": times(_cost(result, NUMPY)),
        "Scratch": _memory(result.best),
    }


def _scale(result):
    small = result.baseline[result.column]
    return {
        "Work": result.name,
        "Time": _time(small),
        f"At {SCALE_FACTOR}× the rows": _time(result.best),
        "Growth": times(_cost(result, result.column)),
        "Scratch": _memory(small),
        f"Scratch at {SCALE_FACTOR}×": _memory(result.best),
    }


def _import(result):
    return {"Work": result.name, "Time": _time(result.best)}


def _every_peer(result):
    return {
        "Work": result.name,
        **{name: _time(timing) for name, timing in result.peers.items()},
        **{name: f"failed: {error}" for name, error in result.failed_peers.items()},
    }


_LAYOUTS = {
    "headline": _headline,
    "main": _against_peers,
    "loops": _against_peers,
    "decisions": _against_peers,
    "papers": _against_peers,
    "variations": _against_peers,
    "silhouettes": _against_peers,
    "paths": _path,
    "training": _training,
    "floors": _against_floor,
    "gpu": _against_floor,
    "small": _small_call,
    "sweep": _swept,
    "costs": _costs,
    "scale": _scale,
    "import": _import,
    "peers": _every_peer,
}


def table(layout, results):
    """A column in which no row has anything is left out."""
    return _markdown([_LAYOUTS[layout](result) for result in results])


def verdicts(results):
    """Every path, measured or not, with its verdict on its first row."""
    planned, rows = collections.Counter(pair.path.name for pair in paths.PAIRS), []
    for name, count in planned.items():
        own = [result for result in results if result.unit == name]
        work = [_path(each) | {"Work": each.name.removeprefix(f"{name}: ")} for each in own]
        first, *others = work or [{}]
        rows.append({"Path": name, "Earns its lines": f"**{paths.verdict(own, count)}**"} | first)
        rows += [{"Path": "", "Earns its lines": ""} | other for other in others]
    rule = (
        f"A path earns its lines if, on any of its rows, it is at least {paths.LEAST_RATIO}× as "
        f"fast and saves {duration(paths.LEAST_SAVING)}. Without a special path the general "
        "kernels run; without a family's kernels, the portable bodies run on plain CuPy."
    )
    return f"{rule}\n\n{_markdown(rows)}"


def first_calls(measured, *, brief=False):
    """From the seconds of each column, by the number of rows."""

    def cells(rows, seconds):
        (script, with_import), (calls, theirs), *ours = seconds.items()
        timed = {name: f"{duration(own)}: {times(theirs / own)}" for name, own in ours}
        shown = {"Rows": f"{rows:,}", calls: duration(theirs)}
        if brief:
            return shown | {name: timed[name] for name in _BY_DEFAULT}
        return shown | {script: duration(with_import)} | timed

    return _markdown([cells(*row) for row in measured.items()])


def epochs(measured):
    """From the seconds of each column, by the batches, rows and classes."""

    def cells(epoch, seconds):
        (peer, theirs), *ours = seconds.items()
        work = "log loss and accuracy, {:,} batches of {:,}×{:,} logits".format(*epoch)
        timed = {name: f"{duration(own)}: {times(theirs / own)}" for name, own in ours}
        return {"Epoch": work, peer: duration(theirs)} | timed

    return _markdown([cells(*row) for row in measured.items()])


def _markdown(rows):
    header = list(dict.fromkeys(name for row in rows for name in row if row[name] != _ABSENT))
    lines = [header, ["---"] * len(header)]
    lines += [[row.get(name, _ABSENT) for name in header] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(result):
    """One row, for the terminal."""
    if result.section in sweep.FAMILIES:
        return " | ".join([*_swept(result).values(), *_shortfalls(result)])
    cells = _LAYOUTS[result.section](result) | _every_peer(result)
    name = cells.pop("Work")
    return "\n    ".join(
        [name, *(f"{key}: {cell}" for key, cell in cells.items() if cell != _ABSENT)]
    )


def _shortfalls(result):
    if not result.peers:
        return list(result.failed_peers.values())
    return ["LOSES"] * (sweep.lowest_ratio(result) < 1)


def sweep_totals(results):
    compared = [result for result in results if result.peers]
    losing = sum(sweep.lowest_ratio(result) < 1 for result in compared)
    return f"Rows: {len(compared)}. Slower than the peer in either column: {losing}."


def worst_of_sweep(results):
    worst = sorted((result for result in results if result.peers), key=sweep.lowest_ratio)[:10]
    return worst and f"{sweep_totals(results)}\n\n{table('sweep', worst)}"


def hardware(results):
    """A line per machine, with the rates of its first row."""
    rates = {result.machine: result.rates for result in reversed(results)}
    return "\n\n".join(
        f"{machine}. Memory: {_rounded(rate['bytes'] / 1e9)} GB/s. Matrix product: "
        f"{_rounded(rate['float32'] / 1e9)} GFLOP/s in float32, "
        f"{_rounded(rate['float64'] / 1e9)} in float64."
        for machine, rate in rates.items()
    )
