"""What the stored checkpoints were fed. Neither they nor this data may ever change.

`python -m tests.streaming.stored` writes the missing ones, in the current format.
"""

import lzma
import pickle
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gpumetrics as gm
from gpumetrics._streaming.checkpoint import VERSION

# Arithmetic, since a random generator's stream may change between versions of NumPy.
_WAVE = np.sin(np.arange(120) * 1.7).round(3)
LOGITS = _WAVE.reshape(40, 3).astype(np.float32)
SCORES = _WAVE[:40] / 2 + 0.5
LABELS, GUESSES = np.arange(40) % 3, np.arange(40) // 2 % 3
INDICATORS = np.arange(120).reshape(40, 3) % 7 < 3
MAPS = (np.arange(800) ** 2 // 7 % 3).reshape(40, 4, 5)
SPOILED = np.where(np.arange(40) % 9, SCORES, np.nan)
WORDS = np.array(["ant", "bee", "cat"])
WEIGHTS = 1 + np.arange(40) % 4 / 4
STORED_ROWS, LATER_ROWS = slice(25), slice(25, None)
RETRIEVAL = ["ndcg@2", "precision@2", "recall@1", "hit_rate@1", "mrr", "map", "query_auc"]
AS_LOGITS = {"predictions": "logits"}
AS_BEE = {"pos_label": "bee"}
AS_ELEMENTS = {"predictions": "logits", "task": "binary"}


class Scenario(NamedTuple):
    metrics: list
    y_true: np.ndarray
    y_pred: np.ndarray
    options: dict = {}  # noqa: RUF012
    weighted: bool = True
    query: np.ndarray | None = None
    groups: np.ndarray | None = None
    values: dict | None = None
    scale: np.ndarray | None = None

    def accumulator(self, *parts):
        return self.feed(gm.Accumulator(self.metrics, **self.options), *parts)

    def feed(self, accumulator, *parts):
        for rows in parts:
            weights = WEIGHTS[rows] if self.weighted else None
            ids = {} if self.query is None else {"query": self.query[rows]}
            ids |= {} if self.groups is None else {"groups": self.groups[rows]}
            ids |= {} if self.scale is None else {"scale": self.scale[rows]}
            ids |= {"values": {k: x[rows] for k, x in self.values.items()}} if self.values else {}
            accumulator.update(self.y_true[rows], self.y_pred[rows], sample_weight=weights, **ids)
        return accumulator


def right_labels(tp, fp, fn, tn):
    return tp + tn


SCENARIOS = {
    "class_counts": Scenario(["f1_macro"], WORDS[LABELS], WORDS[GUESSES]),
    "class_counts_multilabel": Scenario(
        ["f1_samples", "hamming_loss"], INDICATORS, LOGITS, AS_LOGITS
    ),
    "row_tables": Scenario(
        [partial(gm.multilabel_confusion_matrix, samplewise=True)], INDICATORS, LOGITS, AS_LOGITS
    ),
    "contingency": Scenario(["accuracy", "confusion_matrix"], LABELS, LOGITS, AS_LOGITS),
    "contingency_sparse": Scenario(
        ["adjusted_rand_score"], WORDS[LABELS], GUESSES - 1, weighted=False
    ),
    "kept_scores": Scenario(["roc_auc_ovr", "average_precision"], LABELS, LOGITS, AS_LOGITS),
    "score_histogram": Scenario(["roc_auc"], LABELS % 2, SCORES, {"exact": False}),
    "score_histogram_classes": Scenario(
        ["roc_auc_ovr"], LABELS, LOGITS, {**AS_LOGITS, "exact": False}
    ),
    "score_totals": Scenario(
        ["d2_log_loss_score", "brier_score", "hinge_loss", "top_k_accuracy"],
        LABELS,
        LOGITS,
        AS_LOGITS,
    ),
    "score_totals_binary": Scenario(["log_loss"], WORDS[LABELS % 2], SCORES, AS_BEE),
    "calibration_bins": Scenario(["ece"], LABELS, LOGITS, AS_LOGITS),
    "calibration_bins_binary": Scenario(["ece"], WORDS[LABELS % 2], SCORES, AS_BEE),
    "classwise_calibration_bins": Scenario(
        [partial(gm.calibration_error, kind="classwise")], LABELS, LOGITS, AS_LOGITS
    ),
    "ranking_totals": Scenario(
        [
            "coverage_error",
            "label_ranking_loss",
            "label_ranking_average_precision_score",
            "dcg_score",
            "ndcg_score",
        ],
        INDICATORS,
        LOGITS,
    ),
    "error_totals": Scenario(
        [
            *("mean_squared_error", "mean_absolute_error", "mean_absolute_percentage_error"),
            *("mean_squared_log_error", "mean_pinball_loss", "mean_poisson_deviance"),
        ],
        LABELS + 1,
        SCORES + 1,
    ),
    "error_totals_largest": Scenario(["max_error"], LABELS, SCORES, weighted=False),
    "squared_deviations": Scenario(["r2", "explained_variance"], LOGITS[::-1], LOGITS),
    "error_totals_percentages": Scenario(["smape", "wape", "mae"], LABELS, SCORES),
    "covariances": Scenario(["pearson", "concordance_corrcoef"], LOGITS[::-1], LOGITS),
    "rank_covariances": Scenario(["spearman"], LABELS, SCORES, weighted=False),
    "kendall_tau": Scenario(["kendall"], LABELS, SCORES, weighted=False),
    "absolute_errors": Scenario(["median_absolute_error"], LABELS, SCORES),
    "pinball_losses": Scenario(["d2_absolute_error_score"], LABELS, SCORES),
    "tweedie_deviances": Scenario([partial(gm.d2_tweedie_score, power=1.5)], LABELS, SCORES + 1),
    "own_totals": Scenario([gm.mean_of(np.hypot)], LABELS, SCORES),
    "image_means": Scenario([gm.per_image("dice_macro")], INDICATORS, LOGITS, AS_ELEMENTS),
    "invalid_count": Scenario(["n_invalid", "mse"], LABELS, SPOILED, {"invalid": "skip"}),
    "given_totals": Scenario([gm.mean("loss")], LABELS, SCORES, values={"loss": SCORES}),
    "groups_in_a_window": Scenario(
        ["f1_macro", "roc_auc_ovr"],
        LABELS,
        LOGITS,
        {**AS_LOGITS, "window": 5},
        groups=WORDS[GUESSES],
    ),
    "ensemble_losses": Scenario(["crps"], SCORES, LOGITS),
    "quantile_losses": Scenario(
        [partial(gm.mean_pinball_loss, alpha=[0.1, 0.5, 0.9])], SCORES, LOGITS
    ),
    "covered_values": Scenario(["interval_coverage"], SCORES, np.sort(LOGITS)[:, ::2]),
    "scaled_errors": Scenario(["rmsse"], LOGITS[::-1], LOGITS, scale=SCORES + 1),
    "surface_means": Scenario(["hd95", "assd"], MAPS, MAPS[::-1], weighted=False),
    "entity_counts": Scenario(
        [gm.per_entity("f1", ["O", "B-A", "I-A"])], MAPS[:, 1], MAPS[:, 1] % 2
    ),
    "query_totals_at_r": Scenario(["map@r"], INDICATORS, LOGITS),
    "sample_count": Scenario(["n_samples"], LABELS, LOGITS, {"ignore_index": 1}),
    "kept_samples": Scenario([gm.from_samples(gm.accuracy_score)], WORDS[LABELS], WORDS[GUESSES]),
    "query_totals": Scenario(RETRIEVAL, INDICATORS, LOGITS, weighted=False),
    "query_totals_rows": Scenario(RETRIEVAL, LABELS, SCORES, weighted=False, query=GUESSES),
    "query_totals_names": Scenario(RETRIEVAL, LABELS, SCORES, weighted=False, query=WORDS[GUESSES]),
    "row_counts": Scenario(
        [partial(gm.from_counts(right_labels), average="samples")],
        INDICATORS,
        LOGITS,
        AS_LOGITS,
    ),
}


def frozen_in(folder):
    """The scenarios that a folder of checkpoints holds. A newer statistic has none there."""
    files = sorted(Path(__file__).with_name(folder).glob("*.pickle.xz"))
    return [name for file in files if (name := file.name.partition(".")[0]) in SCENARIOS]


def path_of(name, version):
    return Path(__file__).with_name(f"format_{version}") / f"{name}.pickle.xz"


def read(name, version):
    return pickle.loads(lzma.decompress(path_of(name, version).read_bytes()))


if __name__ == "__main__":
    for name, scenario in SCENARIOS.items():
        if not path_of(name, VERSION).exists():
            state = scenario.accumulator(slice(2), slice(2, STORED_ROWS.stop)).state_dict()
            path_of(name, VERSION).write_bytes(lzma.compress(pickle.dumps(state), preset=1))
