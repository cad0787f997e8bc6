"""The public names. `__init__.pyi` is the one list of them, for type checkers and for us."""

import functools
from typing import TypeVar

from gpumetrics._errors import import_optional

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


def from_sklearn(module: str, name: str, modules: dict[str, str]) -> object:
    """For `module.__getattr__`: a name of scikit-learn's that is no metric, found in `modules`."""
    if (home := modules.get(name)) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    # Without scikit-learn this is an ImportError: `from ... import` drops an AttributeError's text.
    theirs = import_optional(home, needed_for=f"{module}.{name}", install="scikit-learn")
    return getattr(theirs, name)


def public(definition: T) -> T:
    """Let a function or class pickle by its public name, so that its module is free to move."""
    definition.__module__ = "gpumetrics"
    return definition
