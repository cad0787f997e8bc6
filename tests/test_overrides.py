"""A primitive and its overrides name each other, so none is passed over by a slip."""

import ast
import functools
import inspect

import pytest

from gpumetrics._runtime.dispatch import Primitive, primitive
from tests.emulation import inventory

BACKENDS = ["numpy", "numba", pytest.param("cuda", marks=pytest.mark.cuda)]


def declared(backend):
    paths = inventory.DIRECTORY.rglob("*.py")
    names = {path.stem for path in paths if "@primitive(" in path.read_text("utf-8")}
    values = (v for name in names for each in inventory.modules(name) for v in vars(each).values())
    return {each for each in values if isinstance(each, Primitive) and backend in each.modules}


def parameter_names(function):
    return list(inspect.signature(function).parameters)


@functools.cache
def names_used_in_the_package():
    nodes = (
        (path, node)
        for path in inventory.DIRECTORY.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    )
    used = set()
    for path, node in nodes:
        if isinstance(node, ast.ImportFrom):
            used |= {(node.module, alias.name) for alias in node.names}
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            used.add((inventory.module_name(path.with_stem(node.value.id)), node.attr))
        elif isinstance(node, ast.Name):
            used.add((inventory.module_name(path), node.id))
    return used


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_declared_override_exists_and_takes_the_same_arguments(backend):
    primitives = declared(backend)
    assert primitives
    for each in primitives:
        assert parameter_names(each.override(backend)) == parameter_names(each.portable), each


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_function_of_a_back_end_is_declared_or_used(backend):
    overrides, used = (
        {each.override(backend) for each in declared(backend)},
        names_used_in_the_package(),
    )
    unreachable = [
        f"{module.__name__}.{name}"
        for module in inventory.modules(f"*_{backend}")
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
        and function not in overrides
        and name != "__annotate__"  # made by Python 3.14
        and (module.__name__, name) not in used
    ]
    assert unreachable == []


def test_a_misspelt_override_raises():
    def count_pears(samples):
        return samples

    count_pears.__module__ = "gpumetrics._kernels.counts.pairs"
    with pytest.raises(AttributeError, match="count_pears"):
        primitive(numba="pairs_numba")(count_pears).override("numba")
