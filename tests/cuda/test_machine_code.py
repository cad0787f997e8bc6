"""The hot loops stay within their budgets, on a consumer GPU (sm_89) and a data-centre one."""

from typing import NamedTuple

import pytest

from tests import emulation
from tests.emulation import inventory, machine_code, nvrtc
from tests.emulation.machine_code import Cost, Loop

pytestmark = pytest.mark.cuda

PACKET = r"LDG\.E\.128"


class Budget(NamedTuple):
    kernel: str  # one instantiation
    loop: Loop
    most: Cost  # instructions and float64 operations per element, bytes per load, registers


BUDGETS = {
    # Per class score.
    "log loss of logits": Budget("reduce_rows<float>", Loop(PACKET, 4), Cost(155, 47, 16, 80)),
    "histogram": Budget("add_to_histogram", Loop(r"RED.*F64"), Cost(600, 157, 8, 80)),
    # Per feature of a point.
    "centroids": Budget("sum_shifted<4>", Loop(PACKET, 4), Cost(11, 4, 16, 64)),
    "radii": Budget("sum_radii<4>", Loop(PACKET, 4), Cost(20, 4, 16, 48)),
    # Per feature of a pair.
    "distances to centroids": Budget("measure_to_centroids", Loop("DFMA"), Cost(13, 4, 8, 48)),
    # A lane's share of one HMMA is 64 products, and a feature takes three.
    "distance tiles on tensor cores": Budget(
        "sum_split_distances", Loop("HMMA", 64 / 3), Cost(0.17, 0, 0, 255)
    ),
    "distance tiles": Budget(
        "sum_distances<float, true, false>", Loop(r"LDS\.128", 16), Cost(2.2, 0, 0, 128)
    ),
}


@pytest.fixture(autouse=True)
def _disassembler():
    if machine_code.disassembler() is None:
        emulation.skip_for_lack(f"reading machine code needs {machine_code.DISASSEMBLER}")
    pytest.importorskip("networkx")


def compilation_unit(budget):
    (file,) = {kernel.file for kernel in inventory.kernels() if budget.kernel in kernel.variants}
    return inventory.compilation_unit(file)


@pytest.mark.parametrize("architecture", nvrtc.TUNED_FOR)
@pytest.mark.parametrize("name", BUDGETS)
def test_a_hot_loop_is_within_its_budget(name, architecture):
    budget = BUDGETS[name]
    source, variants = compilation_unit(budget)
    if architecture not in nvrtc.ARCHITECTURES:  # else test_compilation.py has built them all
        variants = sorted({other.kernel for other in BUDGETS.values()} & set(variants))

    cost = machine_code.cost(source, budget.kernel, budget.loop, architecture, variants)

    print(f"\n{name}, sm_{architecture}: {cost}")
    assert cost.beyond(budget.most) == {}
