"""`python -m gpumetrics run`: a script as `python` would run it, but patched."""

import builtins
import importlib.util
import os
import pkgutil
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any

from gpumetrics._drop_in.patch import patch_on_import


def run(script: str, arguments: list[str]) -> int:
    """Unlike under runpy, the script stays `__main__` for its threads and exit handlers."""
    path = os.path.join(os.getcwd(), script)
    try:
        main, source, folder = _load(path)
    except OSError as error:
        print(f"python -m gpumetrics run: cannot open {path}: {error.strerror}", file=sys.stderr)
        return 2
    vars(main).update(__builtins__=builtins)
    if sys.version_info < (3, 14):  # later ones evaluate annotations lazily, unless this is set
        main.__annotations__ = {}
    sys.modules["__main__"] = sys.modules["__mp_main__"] = main  # multiprocessing's name for it
    sys.argv = [script, *arguments]
    # `python -m` has put the working directory first, unless told to add nothing.
    if not sys.flags.safe_path:
        del sys.path[0]
    if main.__spec__ or not sys.flags.safe_path:
        sys.path.insert(0, folder)
    patch_on_import()
    try:
        exec(compile(source, str(main.__file__), "exec", dont_inherit=True), vars(main))
    except BaseException as error:
        _report_from(error.__traceback__.tb_next)  # type: ignore[union-attr]
        raise
    return 0


def _load(path: str) -> tuple[ModuleType, bytes, str]:
    """The empty module, its source, and where its neighbours are."""
    importer: Any = pkgutil.get_importer(path)  # of a directory or a zip file
    if spec := importer and importer.find_spec("__main__"):
        return importlib.util.module_from_spec(spec), spec.loader.get_data(spec.origin), path
    main, loader = ModuleType("__main__"), SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader)
    if sys.version_info < (3, 15):
        vars(main).update(__cached__=None)
    return main, loader.get_data(path), os.path.dirname(os.path.realpath(path))


def _report_from(start: TracebackType | None) -> None:
    """Leave our frames out of the traceback. Python still reports it, and sets the exit status."""
    report = sys.excepthook
    sys.excepthook = lambda kind, error, _: report(kind, error.with_traceback(start), start)
