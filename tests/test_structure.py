"""The structure of the source: its layers, its imports and its class names."""

import ast
import collections
import re

from tests import sources

# From the bottom up.
LAYERS = """
    _errors _exports _joint_warning _tables _arrays _state _runtime _kernels _inputs _geometry
    _statistics _dask _metrics _streaming _analysis distributed integrations plot _report __init__
    cluster embeddings retrieval pairwise _drop_in _check __main__
""".split()  # noqa: SIM905
PORTABLE = re.compile(
    r"gpumetrics\._(kernels|geometry|statistics)\..*(?<!_numpy)(?<!_numba)(?<!_cuda)"
)


def layer_of(module):
    return LAYERS.index((*module.split("."), "__init__")[1])


def located(module, node):
    return f"{module}:{node.lineno} {ast.unparse(node)}"


def test_imports_point_downward_and_never_at_scikit_learn():
    for module, imported in sources.imports().items():
        for each in imported:
            top = each.partition(".")[0]
            assert top != "sklearn", module
            assert top != "gpumetrics" or layer_of(each) <= layer_of(module), (module, each)


def test_no_files_import_each_other_in_a_circle():
    assert sources.circle_in(sources.imports()) is None


def test_no_families_of_kernels_import_each_other_in_a_circle():
    def families(modules):
        return {each.split(".")[2] for each in modules if each.startswith("gpumetrics._kernels.")}

    graph = collections.defaultdict(set)
    for module, imported in sources.imports().items():
        for family in families([module]):
            graph[family] |= families(imported) - {family}
    assert sources.circle_in(graph) is None


def test_no_class_name_is_used_twice():
    homes = collections.defaultdict(list)
    for module, node in sources.nodes(ast.ClassDef):
        homes[node.name].append(module)
    del homes["UndefinedMetricWarning"]  # tracebacks must show the joint class by this name too
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_portable_code_does_not_ask_which_library_it_has():
    """What is special to a library is a declared override."""
    found = [each[:2] for each in sources.type_tests() if each[2] & {"np", "cupy", "ndarray"}]
    found += [each for each in sources.nodes(ast.Name) if each[1].id in ("is_cupy", "is_torch")]
    assert [located(module, node) for module, node in found if PORTABLE.fullmatch(module)] == []


def test_nothing_tests_for_a_concrete_statistic():
    """A new statistic would be passed over. Ask what a statistic declares instead."""
    classes = [node for _, node in sources.nodes(ast.ClassDef)]
    statistics = {"Statistic"}
    while more := {c.name for c in classes if statistics & bases_of(c)} - statistics:
        statistics |= more
    bases = {name for each in classes for name in bases_of(each)}
    concrete = statistics - (bases - {each.name for each in classes if has_a_name(each)})
    assert len(concrete) > 15
    assert [located(*each[:2]) for each in sources.type_tests() if each[2] & concrete] == []


def bases_of(definition):
    return {name for base in definition.bases for name in sources.names_in(base)}


def has_a_name(definition):
    """As each statistic that is stored in checkpoints does."""
    return any(re.match(r"name(: .*)? = ", ast.unparse(line)) for line in definition.body)


def test_the_package_mocks_nothing():
    users = [m for m, each in sources.imports().items() if {"unittest", "unittest.mock"} & each]
    assert users == []
