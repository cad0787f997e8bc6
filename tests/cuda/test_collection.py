"""A machine with a GPU may have few packages, and must still find every test that it can run."""

import ast
import re
import sys
from pathlib import Path

import pytest

from tests.subprocesses import REPOSITORY

ON_EVERY_GPU_MACHINE = {
    *sys.stdlib_module_names,
    *("array_api_compat", "numpy", "threadpoolctl"),  # the package's own dependencies
    *("cupy", "pytest", "scipy", "sklearn", "torch", "torchmetrics"),
    *("joblib", "mpmath", "packaging"),  # which those bring along
    *("benchmarks", "ci", "examples", "gpumetrics", "tests"),
}
# Modules in which every GPU test needs one of the optional packages that they import.
ABOUT_AN_OPTIONAL_PACKAGE = (
    "tests/distributed/test_dask_*",
    "tests/inputs/test_named_columns.py",
    "tests/integrations/*",
    "tests/plot/*",
)


def imports_on_loading(path):
    """The dotted names, some of them of functions, that a module imports outside any function."""
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Expr | ast.Assign):
            yield from re.findall(r"importorskip\('([\w.]+)'", ast.unparse(node))


def files_of(name):
    parts = name.split(".")
    for end in range(1, len(parts) + 1):
        stem = REPOSITORY.joinpath(*parts[:end])
        yield from (
            path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.exists()
        )


def optional_imports(path):
    """Of this module and of the tests' own modules that it loads."""
    found, seen, waiting = set(), {path}, [path]
    while waiting:
        for name in imports_on_loading(waiting.pop()):
            found.add(name.partition(".")[0])
            new = set(files_of(name)) - seen if name.startswith("tests.") else set()
            seen |= new
            waiting += new
    return found - ON_EVERY_GPU_MACHINE


@pytest.mark.cuda
def test_no_optional_package_hides_gpu_tests(request):
    """Of the modules in this run. Import such a package in the test that needs it."""
    hidden = {
        path.relative_to(REPOSITORY).as_posix(): packages
        for path in {item.path for item in request.session.items}
        if not any(map(path.match, ABOUT_AN_OPTIONAL_PACKAGE))
        and (packages := optional_imports(path))
    }
    assert hidden == {}


def test_optional_imports_are_found_through_the_modules_of_the_tests():
    assert "PIL" in optional_imports(REPOSITORY / "tests/inputs/test_containers.py")


def test_no_flag_is_passed_to_xla():
    """It aborts the process on one that it does not know, and its flags come and go."""
    files = (path for path in REPOSITORY.glob("tests/**/*.py") if path != Path(__file__))
    assert [path.name for path in files if "XLA_FLAGS" in path.read_text("utf-8")] == []
