"""The names of `sklearn.metrics` that are no metrics, and so come from scikit-learn."""

import sys


def forwarded(module: str, name: str, homes: dict[str, str]) -> object:
    """What `module.__getattr__` gives for a name that is not ours, but may be in `homes`."""
    from gpumetrics._errors import import_optional

    if (home := homes.get(name)) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    try:
        theirs = import_optional(home, needed_for=f"{module}.{name}", install="scikit-learn")
    except ImportError as error:
        # `from ... import` drops an AttributeError's message, while hasattr lets nothing else pass.
        if _is_import_statement():
            raise
        raise AttributeError(*error.args) from error.__cause__
    return getattr(theirs, name)


def _is_import_statement() -> bool:
    import opcode

    frame = sys._getframe(3)
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] == "IMPORT_FROM"
