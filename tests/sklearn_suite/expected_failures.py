"""scikit-learn's tests that cannot pass, by name, with the reason. Each must fail."""

_WORDING = "compares a message's text with scikit-learn's; ours has its own wording"

EXPECTED_FAILURES = {
    "test_classification_report_zero_division_warning[warn]": _WORDING,
    "test_prf_warnings": _WORDING,
    "test_recall_warnings[warn]": _WORDING,
    "test_precision_warnings[warn]": _WORDING,
    "test_fscore_warnings[warn]": _WORDING,
    "test_multimetric_scorer_exception_handling[False]": _WORDING,
    "test_confusion_matrix_dtype": "expects two weights of 2**63 - 1 to overflow into -2",
}
