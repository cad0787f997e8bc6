"""Replaces a function that one Cython module exports to the others.

Cython modules find each other's functions in `__pyx_capi__` when they are imported, so a
replacement reaches only modules that are imported after it.
"""

import ctypes
import re

C_TYPES = {
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "float": ctypes.c_float,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
    "PyObject *": ctypes.py_object,
}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def replace(module, name, function, on_error):
    """Route calls from Python and from C to `function`. An exception cannot pass through C."""

    def call_from_c(*arguments):
        try:
            return function(*arguments)
        except BaseException as error:
            on_error(error)
            return 0

    signature = _capsule_name(module.__pyx_capi__[name])
    callback = _prototype(signature.decode())(call_from_c)
    # Never freed: CuPy's destructors still call it while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((callback, signature)))
    module.__pyx_capi__[name] = _new_capsule(callback, signature, None)
    setattr(module, name, function)


def _prototype(signature):
    result, parameters = re.fullmatch(r"(.*?) ?\((.*)\)", signature).groups()
    # Cython's own parameters come last, so they can be ignored.
    own = [name for name in parameters.split(", ") if name != "void" and "__pyx_" not in name]
    return ctypes.PYFUNCTYPE(C_TYPES.get(result, ctypes.py_object), *(C_TYPES[n] for n in own))
