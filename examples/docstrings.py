"""Real text with labels, on every machine: the docstrings of Python's standard library."""

import ast
import random
import sysconfig
from pathlib import Path
from typing import NamedTuple

PACKAGES = ["asyncio", "email", "http", "importlib", "logging", "unittest"]


class Docstring(NamedTuple):
    text: str
    package: int  # its place in PACKAGES
    of: str  # "class" or "function"


def load(per_package):
    """The first paragraphs, shuffled, and none twice."""
    chosen, rng = {}, random.Random(0)
    for label, package in enumerate(PACKAGES):
        files = sorted(Path(sysconfig.get_path("stdlib"), package).glob("*.py"))
        nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
        found = {}
        for node in nodes:
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and (
                text := ast.get_docstring(node)
            ):
                text = " ".join(text.split("\n\n")[0].split())
                found[text] = Docstring(
                    text, label, "class" if isinstance(node, ast.ClassDef) else "function"
                )
        chosen |= rng.sample(list(found.items()), min(per_package, len(found)))
    return rng.sample(list(chosen.values()), len(chosen))
