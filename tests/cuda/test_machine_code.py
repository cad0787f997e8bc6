"""The hot loops stay within their budgets, on a consumer GPU (sm_89) and a data-centre one."""

from typing import NamedTuple

import pytest

from tests import emulation
from tests.emulation import inventory, machine_code, nvrtc
from tests.emulation.machine_code import Cost, Loop

pytestmark = pytest.mark.cuda

PACKET = r"LDG\.E\.128"
WORD = r"LDG\.E$"
ONE_COUNT = Loop(r"ATOMS\.(POPC|ADD)", shortest=True)
# The loops of regression/runs.cuh. Four weights are one packet of float32, or else two of float64.
WEIGHTED = Loop(PACKET, 4 / 5)
STRIDED = Loop(WORD, 1 / 2, rank=1)


def unweighted(rows_per_packet):
    return Loop(PACKET, rows_per_packet / 2, rank=1)


class Budget(NamedTuple):
    kernel: str  # one instantiation
    loop: Loop
    most: Cost  # instructions and float64 operations per element, bytes per load, registers


BUDGETS = {
    # Per sample.
    "packed labels": Budget("count_packed_labels<int64>", Loop(PACKET), Cost(185, 0, 16, 40)),
    "any labels": Budget("count_labels<int64>", ONE_COUNT, Cost(130, 0, 8, 48)),
    "thresholds": Budget("count_labels<float>", ONE_COUNT, Cost(100, 0, 4, 48)),
    "multilabel scores": Budget("count_label_rows<float>", ONE_COUNT, Cost(72, 0, 4, 80)),
    "multilabel labels": Budget("count_label_rows<int64>", ONE_COUNT, Cost(105, 0, 8, 80)),
    "two labels": Budget(
        "encode_two_labels<uint64>", Loop(r"STG\.E\.U8", having=r"LDG\.E\.64"), Cost(24, 0, 8, 40)
    ),
    # Per row and output, with a mask.
    "MSE": Budget("term_totals<0, float>", unweighted(4), Cost(30, 4, 16, 64)),
    "MSE, float16": Budget("term_totals<0, __half>", unweighted(8), Cost(31, 4, 16, 80)),
    "MSE, bfloat16": Budget("term_totals<0, __nv_bfloat16>", unweighted(8), Cost(32, 4, 16, 80)),
    "MSE, float64": Budget("term_totals<0, double>", unweighted(2), Cost(34, 2, 16, 80)),
    "MSE, weighted": Budget("term_totals<0, float>", WEIGHTED, Cost(58, 6, 16, 64)),
    "MSE, several outputs": Budget("term_totals<0, float>", STRIDED, Cost(38, 4, 4, 64)),
    "MAE": Budget("term_totals<1, float>", unweighted(4), Cost(30, 4, 16, 64)),
    "pinball loss": Budget("term_totals<2, float>", unweighted(4), Cost(37, 5, 16, 64)),
    "largest error": Budget("term_totals<6, float>", unweighted(4), Cost(39, 4, 16, 64)),
    "R2": Budget("centred_moments<0, float>", unweighted(4), Cost(47, 6, 16, 80)),
    "R2, weighted": Budget("centred_moments<0, float>", WEIGHTED, Cost(75, 15, 16, 80)),
    "error variance": Budget("centred_moments<1, float>", unweighted(4), Cost(58, 15, 16, 96)),
    "Pearson": Budget("centred_moments<2, float>", unweighted(4), Cost(51, 8, 16, 96)),
    "WAPE": Budget("term_totals<8, float>", unweighted(4), Cost(42, 4, 16, 80)),
    # Per class score.
    "top class": Budget(
        "add_to_bins<float>", Loop(WORD, having="VIMNMX|IMNMX"), Cost(12.1, 0, 4, 56)
    ),
    # The next three find the argmax, the rank, and the sums for log loss and Brier all at once.
    "logits": Budget("reduce_scores<float, float>", Loop(PACKET, 4), Cost(17, 0, 16, 80)),
    "logits, bfloat16": Budget(
        "reduce_scores<__nv_bfloat16, float>", Loop(PACKET, 8), Cost(15, 0, 16, 80)
    ),
    "logits, float16": Budget("reduce_scores<__half, float>", Loop(PACKET, 8), Cost(16, 0, 16, 80)),
    "argmax of pixels": Budget("argmax_of_planes<float>", Loop(PACKET, 4), Cost(9, 0, 16, 80)),
    "argmax of pixels, bfloat16": Budget(
        "argmax_of_planes<__nv_bfloat16>", Loop(PACKET, 8), Cost(9, 0, 16, 80)
    ),
    "argmax for a list": Budget("list_label_pairs<float>", Loop(PACKET, 4), Cost(8.5, 0, 16, 48)),
    "histogram": Budget("add_to_histogram", Loop(r"RED.*F64"), Cost(540, 128, 8, 80)),
    # Per feature of a point.
    "centroids": Budget("sum_shifted<4>", Loop(PACKET, 4), Cost(11, 4, 16, 64)),
    "radii": Budget("sum_radii<4>", Loop(PACKET, 4), Cost(20, 4, 16, 48)),
    # Per feature of a pair.
    "distances to centroids": Budget("measure_to_centroids", Loop("DFMA"), Cost(13, 4, 8, 48)),
    # A lane's share of one HMMA is 64 products, and a feature takes three.
    "distance tiles on tensor cores": Budget(
        "sum_split_distances", Loop("HMMA", 64 / 3), Cost(0.17, 0, 0, 255)
    ),
    "DBCV's edges": Budget("find_lightest_edges<true>", Loop("DFMA"), Cost(2.9, 2, 0, 128)),
    "DBCV's core distances": Budget(
        "sum_core_terms<true>", Loop("DFMA", having="LDS"), Cost(2.9, 2, 0, 128)
    ),
    "distance tiles": Budget(
        "sum_distances<float, true, false>", Loop(r"LDS\.128", 16), Cost(2.2, 0, 0, 128)
    ),
    # Per score of a ranking. The first counts the loads of all four widths of label, and the next
    # two the second form of each vote and shuffle, which only a diverged warp runs.
    "kept binary scores": Budget(
        "keep_rows<int>", Loop(r"STG\.E\.128", 4, r"LDG\.E\.64"), Cost(50, 0, 16, 48)
    ),
    "split keys": Budget("split_keys<int, int>", Loop(PACKET, 4), Cost(135, 0, 16, 80)),
    "running weights": Budget("scan_spans", Loop(r"STG\.E\.64", 0.5), Cost(320, 22, 8, 48)),
    "placed positives": Budget(
        "place_positives<int>", Loop("MUFU.RCP64H", 0.5), Cost(215, 32, 4, 64)
    ),
    "terms of steps": Budget("add_step_terms", Loop("MUFU.RCP64H", 0.5), Cost(200, 34, 8, 64)),
    # Per score. These count the branches of every dtype, and the exact log-odds of a near tie.
    "log-odds": Budget(
        "reduce_logit_rows", Loop("F2I.S64.F64", 0.5, "LDG.E.U16"), Cost(190, 30, 8, 64)
    ),
    "negatives": Budget("count_negatives", Loop("F2I.S64.F64"), Cost(1030, 170, 8, 80)),
    # Per float32 score that cannot reach the cutoff.
    "retrieval": Budget(
        "add_queries<256>",
        Loop(r"LDG\.E(\.CONSTANT)?$", having=r"ATOMS\.POPC", shortest=True),
        Cost(25, 0, 4, 128),
    ),
    # Per pair of labels.
    "ranked rows": Budget(
        "reduce_ranked_rows", Loop("ISETP.EQ.AND.EX", 0.5, "LDS"), Cost(30, 0, 0, 64)
    ),
}


@pytest.fixture(autouse=True)
def _disassembler():
    if machine_code.disassembler() is None:
        emulation.skip_for_lack(f"reading machine code needs {machine_code.DISASSEMBLER}")
    pytest.importorskip("networkx")


def source_of(budget):
    (file,) = {kernel.file for kernel in inventory.kernels() if budget.kernel in kernel.variants}
    source, _ = inventory.compilation_unit(file)
    return source


@pytest.mark.parametrize("architecture", nvrtc.TUNED_FOR)
@pytest.mark.parametrize("name", BUDGETS)
def test_a_hot_loop_is_within_its_budget(name, architecture):
    budget = BUDGETS[name]
    source = source_of(budget)

    cost = machine_code.cost(source, budget.kernel, budget.loop, architecture)

    print(f"\n{name}, sm_{architecture}: {cost}")
    assert cost.beyond(budget.most) == {}


@pytest.mark.parametrize(
    ("name", "correct", "slower", "field"),
    [
        ("MSE", "{ return isfinite(value); }", "{ return widen(value) * 0 == 0; }", "float64"),
        (
            "argmax for a list",
            "include(score) > to_beat",
            "include(score) + 0.5 > to_beat + 1.0",
            "float64",
        ),
        ("MSE, several outputs", "ROWS_IN_FLIGHT = 4", "ROWS_IN_FLIGHT = 2", "instructions"),
    ],
)
def test_a_planted_regression_is_beyond_the_budget(name, correct, slower, field):
    budget = BUDGETS[name]
    source = source_of(budget)
    assert correct in source
    cost = machine_code.cost(source.replace(correct, slower), budget.kernel, budget.loop, 90)
    assert field in cost.beyond(budget.most)


def test_narrow_loads_are_beyond_the_budget():
    budget = BUDGETS["centroids"]
    source = source_of(budget).replace("alignas(16) Packet", "Packet")
    with pytest.raises(LookupError, match="128"):
        machine_code.cost(source, budget.kernel, budget.loop, 90)
    cost = machine_code.cost(source, budget.kernel, Loop(WORD), 90)
    assert "load_bytes" in cost.beyond(budget.most)
