"""The public names. `__init__.pyi` is the one list of them, for type checkers and for us."""

import functools
from typing import TypeVar

T = TypeVar("T")


@functools.cache
def homes(package: str = "gpumetrics") -> dict[str, str]:
    """The module that defines each name from `package`; for a submodule, its parent."""
    import ast
    import pkgutil

    stub = ast.parse(pkgutil.get_data("gpumetrics", "__init__.pyi") or "")
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    listed = {alias.name: str(node.module) for node in imports for alias in node.names}
    return {name: home for name, home in listed.items() if home.startswith(package)}


def public(definition: T) -> T:
    """Let a function or class pickle by its public name, so that its module is free to move."""
    definition.__module__ = "gpumetrics"
    return definition
