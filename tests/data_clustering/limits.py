"""Small limits, under which a few points take many steps."""

from unittest import mock

from gpumetrics._runtime import limits


def limited(**changes):
    names = "_HOST", "_CUPY", "_OTHER"
    changed = {name: getattr(limits, name)._replace(**changes) for name in names}
    return mock.patch.multiple(limits, **changed)
