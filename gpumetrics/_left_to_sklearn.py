"""The names of `sklearn.metrics` that are no metrics, and so stay in scikit-learn."""

import sys

_HOMES = {
    "sklearn.metrics": (
        *("check_scoring", "get_scorer", "get_scorer_names", "make_scorer"),
        *("DistanceMetric", "euclidean_distances", "nan_euclidean_distances", "pairwise"),
        *("pairwise_distances", "pairwise_distances_argmin", "pairwise_distances_argmin_min"),
        *("pairwise_distances_chunked", "pairwise_kernels"),
        *("ConfusionMatrixDisplay", "DetCurveDisplay", "PrecisionRecallDisplay"),
        *("PredictionErrorDisplay", "RocCurveDisplay"),
    ),
    "sklearn.metrics.cluster": ("entropy", "expected_mutual_information"),
}


def explain_missing(module: str, name: str) -> Exception:
    """The error for a name that `module.__getattr__` was asked for."""
    home = next((home for home, names in _HOMES.items() if name in names), None)
    if home is None:
        return AttributeError(f"module {module!r} has no attribute {name!r}")
    message = f"{name} is a helper that stays in scikit-learn. Import it from {home}."
    # `from ... import` drops an AttributeError's message, while hasattr lets nothing else pass.
    return ImportError(message) if _is_import_statement() else AttributeError(message)


def _is_import_statement() -> bool:
    import opcode

    frame = sys._getframe(3)
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] == "IMPORT_FROM"
