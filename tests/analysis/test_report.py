import html.parser
import math
import pickle

import numpy as np
import pytest
import sklearn.metrics as sk
from scipy.special import expit

import gpumetrics as gm
from tests.agreement import assert_agrees

PROBABILITIES = {"predictions": "probabilities"}
METRICS = ["roc_auc", "log_loss"]


def job(n=400, noises=(1.5, 0.0, 0.7)):
    """Labels, three models of which the second is the best, and groups."""
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.4
    signal = 2 * (rng.normal(size=n) + 2 * y - 1)
    scores = (expit(signal / (1 + noise**2) + noise * rng.normal(size=n)) for noise in noises)
    return y, dict(zip("abc", scores, strict=False)), np.array(["east", "west"])[np.arange(n) % 2]


@pytest.mark.parametrize(("n", "weighted"), [(300, False), (6000, True)])
def test_each_cell_is_the_interval_or_comparison_of_its_rows(backend, n, weighted):
    (y, models, groups), weights = job(n), np.linspace(1, 2, n) if weighted else None
    placed = {name: backend.array(each) for name, each in models.items()}
    metrics = METRICS if weighted or not backend.defers_faults else ["roc_auc"]
    found = gm.report(
        metrics,
        backend.array(y),
        placed,
        groups=groups,
        baseline="c",
        sample_weight=weights,
        random_state=0,
    )
    table, differences = found.to_pandas(), found.differences()
    assert list(table) == ["model", "group", "metric", "estimate", "low", "high", "n"]
    assert (len(table), len(differences)) == (9 * len(metrics), 6 * len(metrics))

    def of_group(function, row, *names):
        rows = (groups == row.group) | (row.group == "all")
        own = None if weights is None else weights[rows]
        scores = (models[name][rows] for name in names)
        return function(row.metric, y[rows], *scores, sample_weight=own, random_state=0), rows.sum()

    for row in table.itertuples():
        one, count = of_group(gm.confidence_interval, row, row.model)
        assert_agrees(row[4:], (one.estimate, one.low, one.high, count), rtol=1e-7)
    for row in differences.itertuples():
        one, _ = of_group(gm.compare, row, row.model, "c")
        assert_agrees(row[4:7], (one.difference, one.low, one.high), rtol=1e-6)
    assert found.best == dict.fromkeys(metrics, "b")


def test_p_values_are_holms_and_estimates_are_scikit_learns():
    y, models, groups = job(noises=(0.4, 0.0, 0.2))
    found = gm.report("roc_auc", y, models, groups=groups)
    differences, raw = found.differences(), []
    for row in differences.itertuples():
        rows = (groups == row.group) | (row.group == "all")
        raw.append(
            gm.compare("roc_auc", y[rows], models[row.model][rows], models["a"][rows]).p_value
        )
    scaled = np.sort(raw) * np.arange(6, 0, -1)
    expected = [min(scaled[: sorted(raw).index(each) + 1].max(), 1) for each in raw]
    assert_agrees(differences.p_value.to_numpy(), np.array(expected))
    values = {
        key: sk.roc_auc_score(y[groups == key], models["a"][groups == key])
        for key in ("east", "west")
    }
    gap = found.gaps().iloc[0]
    assert (gap.best, gap.worst) == (max(values, key=values.get), min(values, key=values.get))
    assert gap.gap == pytest.approx(np.ptp(list(values.values())))


def test_the_verdict_says_who_wins_and_whether_that_is_clear():
    y, models, _ = job(3000)

    def verdict(metrics, **chosen):
        return gm.report(metrics, y, chosen, random_state=0).verdict

    a, b = models["a"], models["b"]
    twin = np.where(np.arange(3000) < 3, a, b)
    assert (
        verdict(METRICS, a=a, b=b)
        == "b wins: it is clearly better than every other model on roc_auc and log_loss."
    )
    # Both clearly beat the baseline, but not each other.
    assert verdict(METRICS, a=a, b=b, twin=twin).startswith("No model clearly wins")
    assert verdict(METRICS, sharp=b**8, blunt=models["c"]).startswith(
        "No model clearly wins, since different"
    )
    assert verdict(METRICS, b=b, squared=b**2).endswith(
        "on log_loss; on roc_auc, no model is clearly ahead."
    )
    assert verdict(METRICS, b=b).startswith("There is only one model, b, and its roc_auc is 0.9")


def test_a_clear_win_on_small_data_survives_many_comparisons():
    y, models, _ = job(400, noises=(3, 0))
    found = gm.report("brier_score", y, models, groups=np.arange(400) % 60, random_state=0)
    assert found.verdict.startswith("b wins")
    assert (found.differences().p_value.dropna() > 0).all()


@pytest.mark.filterwarnings("error")
def test_a_group_with_one_class_gets_nan():
    y, models, groups = job()
    groups = np.where(y & (np.arange(400) < 30), "only", groups)
    found = gm.report([*METRICS, "average_precision"], y, models, groups=groups, random_state=0)
    table = found.to_pandas().set_index(["group", "metric", "model"]).sort_index()
    assert table.loc["only", "roc_auc"][["estimate", "low", "high"]].isna().all(axis=None)
    assert table.loc["only", "log_loss", "a"].estimate == pytest.approx(
        -np.log(models["a"][groups == "only"]).mean()
    )
    assert "only" not in set(found.gaps().query("metric == 'roc_auc'").worst)


@pytest.mark.filterwarnings("ignore:The interval")
def test_subjects_masks_classes_words_and_own_metrics():
    import pandas as pd

    y, models, groups = job(120)
    words, subjects, mask = (
        np.where(y, "fraud", "legit"),
        np.arange(120) // 3,
        np.arange(120) % 7 > 0,
    )
    metrics = [
        gm.per_class("recall", {"fraud": "fraud"}),
        gm.mean("cost"),
        gm.mean_of(lambda y, p: p, name="p"),
        "gini",
    ]
    options = {
        "mask": mask,
        "values": {"cost": list(range(120))},
        "pos_label": "fraud",
        **PROBABILITIES,
    }
    frame = pd.DataFrame({"side": groups, "half": np.arange(120) // 60})
    found = gm.report(
        metrics, list(words), pd.DataFrame(models), groups=frame, subjects=subjects, **options
    )
    expected = gm.evaluate_groups([*metrics, "n_samples"], words, models["b"], frame, **options)
    for row in found.to_pandas().query("model == 'b' and group != 'all'").itertuples():
        assert (row.estimate, row.n) == pytest.approx(
            (expected[row.group][row.metric], expected[row.group]["n_samples"])
        )
        assert row.low <= row.estimate <= row.high
    assert set(found.best) == {"recall_fraud", "gini"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"models": {}}, "models is empty"),
        ({"models": [[0.1, 0.9]]}, "models must be a dict"),
        ({"models": {"a": [0.1, 0.9], "b": [0.5]}}, r"models\['b'\]"),
        ({"models": {"a": [0.1, 0.9], "b": [0.5, math.nan]}}, r"models\['b'\] contains NaN"),
        ({"baseline": "z"}, "baseline is 'z'"),
        ({"groups": ["all", "x"]}, "groups has the label 'all'"),
        ({"groups": [None, "x"]}, "groups contains NaN"),
        ({"groups": [1, 2, 3]}, "groups has shape"),
        ({"metrics": ["roc_curve"]}, "one number"),
    ],
)
def test_bad_arguments_are_named(changes, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        gm.report(**{"metrics": "roc_auc", "y_true": [0, 1], "models": {"a": [0.1, 0.9]}} | changes)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.sources = [], "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def jobs_of_each_task():
    rng, (y, models, _) = np.random.default_rng(0), job(120)
    codes, values = rng.integers(3, size=120), rng.normal(size=120)
    logits = [rng.normal(size=(120, 3)) + scale * np.eye(3)[codes] for scale in (1, 2)]
    return {
        "binary": ("roc_auc", y, [models["a"], models["b"]], {}, 4),
        "multiclass": ("accuracy", codes, logits, {"predictions": "logits"}, 6),
        "regression": (
            "mae",
            values,
            [values + rng.normal(size=120) * scale for scale in (1, 2)],
            {},
            3,
        ),
    }


@pytest.mark.parametrize("task", jobs_of_each_task())
def test_the_page_has_the_verdict_and_the_plots_and_names_stay_text(task, tmp_path):
    metric, y, predictions, options, n_plots = jobs_of_each_task()[task]
    models = dict(zip(("<script>", "$a_$"), predictions, strict=True))
    found = gm.report(
        {"<b>&": metric}, y, models, groups=["<i>", "$x^$"] * 60, random_state=0, **options
    )
    stored = pickle.loads(pickle.dumps(found))
    stored.save(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    for each in page, Page(found._repr_html_()):
        assert not {"script", "i"} & set(each.tags)
        assert all(name in each.text for name in ("<script>", "$a_$", "<i>", "<b>&", found.verdict))
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * n_plots
    assert repr(stored) == repr(found)


def test_every_record_shows_in_a_notebook_with_whole_counts_and_no_p_value_of_zero():
    y, points = np.arange(30_000) % 2, np.arange(12.0)[:, None]
    comparison = gm.compare("accuracy", y, y, 1 - y)
    clusterings = gm.compare_clusterings(points, {"<i>": np.arange(12) // 6})
    by_group = gm.evaluate_groups(["n_samples"], y, y, np.array(["<i>", "b"])[y])
    records = [
        *(comparison, clusterings, clusterings.scores["<i>"], by_group),
        gm.confidence_interval("accuracy", y, y),
        gm.best_threshold("f1", y, y / 2),
        gm.gains_table(y, y, n_bins=2),
        gm.ClusterStability(0.5, {"<i>": 1.0}),
    ]
    for record in records:
        tags = Page(record._repr_html_()).tags
        assert "table" in tags
        assert "i" not in tags
    assert "<1e-300" in repr(comparison)
    assert "15000" in repr(by_group)


def test_large_differences_stay_clear_among_many_small_groups():
    y, *noise = np.random.default_rng(0).normal(size=(4, 1600))
    models = {size: y + size * each for size, each in zip((1, 0.01, 0.1), noise, strict=True)}
    report = gm.report("rmse", y, models, groups=np.arange(1600) % 20, random_state=0)
    assert report.differences()["p_value"].max() < 0.01


@pytest.mark.parametrize("outlier", [0.5, 14])
def test_a_p_value_agrees_with_its_interval_where_no_resample_crosses_zero(outlier):
    gains = np.array([1.7, 0.6, outlier, 0.1, 1.7, 0.2, 1.5, 0.8, 1.7, 2.2, 0.6, 0.6])
    found = gm.compare("mae", 0 * gains, gains, 0 * gains, random_state=0)
    assert found.low > 0
    assert found.p_value < (0.002 if outlier < 1 else 0.05)


def test_the_page_says_how_the_data_was_scored(tmp_path):
    y, risk = np.array(["<ill>", "well"] * 20), np.linspace(0, 1, 40)
    options = {"predictions": "probabilities", "pos_label": "<ill>", "threshold": 0.3}
    gm.report("f1", y, {"a": risk}, sample_weight=1 + risk, **options).save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert (
        "class is &lt;ill&gt;. A probability above 0.3 predicts a positive. The samples are w"
        in page
    )
