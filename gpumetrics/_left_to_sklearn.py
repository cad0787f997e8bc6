"""The names of `sklearn.metrics` that are no metrics, and so come from scikit-learn."""


def forwarded(module: str, name: str, homes: dict[str, str]) -> object:
    """What `module.__getattr__` gives for a name that is not ours, but may be in `homes`."""
    from gpumetrics._errors import import_optional

    if (home := homes.get(name)) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    # Without scikit-learn this is an ImportError: `from ... import` drops an AttributeError's text.
    theirs = import_optional(home, needed_for=f"{module}.{name}", install="scikit-learn")
    return getattr(theirs, name)
