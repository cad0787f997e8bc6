"""The package's source as syntax trees, for the tests of its structure."""

import ast
import functools
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "gpumetrics"


@functools.cache
def trees():
    """By module name."""
    return {
        _module_name(path): ast.parse(path.read_text("utf-8"))
        for path in sorted(PACKAGE.rglob("*.py"))
    }


def _module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def nodes(kind):
    """Each node of this kind, after the name of its module."""
    for module, tree in trees().items():
        yield from ((module, node) for node in ast.walk(tree) if isinstance(node, kind))


@functools.cache
def imports():
    """The modules that each module imports, also inside functions."""
    found = {module: set() for module in trees()}
    for module, node in nodes(ast.Import | ast.ImportFrom):
        for alias in node.names:
            if isinstance(node, ast.Import):
                found[module].add(alias.name)
            else:
                submodule = f"{node.module}.{alias.name}"
                found[module].add(submodule if submodule in trees() else node.module)
    return found


def circle_in(graph):
    """One circle, if there is any."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " -> ".join(reversed(error.args[1]))
    return None


def names_in(node):
    return {
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Name | ast.Attribute)
    }


def type_tests():
    """Each `isinstance`, `issubclass`, `is` and class pattern, with the names that it tests for."""
    for module, node in nodes(ast.Call | ast.Compare | ast.MatchClass):
        match node:
            case ast.Call(func=ast.Name("isinstance" | "issubclass"), args=[_, tested]):
                yield module, node, names_in(tested)
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[tested]):
                yield module, node, {ast.unparse(tested).rpartition(".")[2]}
            case ast.MatchClass(cls=tested):
                yield module, node, names_in(tested)
