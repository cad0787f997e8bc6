import importlib
import re

import numpy as np
import pytest
import sklearn.metrics as sk
import torch

import gpumetrics
from examples import choose_threshold, demo, grid_search, model_report, segmentation
from tests.agreement import assert_agrees
from tests.emulation import device, inventory


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["training_loop", "lightning_loop"])
def test_a_resumed_epoch_agrees_with_scikit_learn(name):
    seen = []
    example = importlib.import_module(f"examples.{name}")
    scores = example.main(lambda *batch: seen.append([part.detach().cpu() for part in batch]))
    y, logits = map(torch.cat, zip(*seen, strict=True))
    labels, probabilities = logits.argmax(1), logits.double().softmax(1)
    expected = {
        "accuracy": sk.accuracy_score(y, labels),
        "f1_macro": sk.f1_score(y, labels, average="macro"),
        "roc_auc_ovr": sk.roc_auc_score(y, probabilities, multi_class="ovr"),
        "log_loss": sk.log_loss(y, probabilities),
    }
    assert len(y) == 1797, "every digit once"
    assert_agrees(scores, expected)


def test_segmentation_agrees_with_scikit_learn():
    seen = []
    scores = segmentation.main(lambda *batch: seen.append([part.cpu() for part in batch]), steps=5)
    masks, logits = map(torch.cat, zip(*seen, strict=True))
    kept, labels = masks != segmentation.VOID, logits.argmax(1)
    dice = [
        sk.f1_score(true[keep], pred[keep], average="macro")
        for true, pred, keep in zip(masks, labels, kept, strict=True)
    ]
    expected = {
        "miou": sk.jaccard_score(masks[kept], labels[kept], average="macro"),
        "dice_macro_per_image": sum(dice) / len(dice),
        "hd95": gpumetrics.hausdorff_distance(masks * kept, labels * kept, percentile=95),
        "n_samples": int(kept.sum()),
    }
    assert_agrees(scores, expected)


def test_a_threshold_a_plot_and_a_table_of_segments(tmp_path):
    threshold, table = choose_threshold.main(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")

    tuning, test = choose_threshold.held_out_risks()
    _, fps, fns, _, _ = sk.confusion_matrix_at_thresholds(tuning.y, tuning.risk)
    _, fp, fn, _ = sk.confusion_matrix(tuning.y, tuning.risk > threshold).flat
    assert fp + 3 * fn == min(fps + 3 * fns)

    assert table.index.unique("age").tolist() == ["under 45", "45 to 59", "60 and over"]
    assert table.n_samples.sum() == len(test)
    oldest = test[(test.age >= 60) & (test.sex == 2)]
    expected = [len(oldest), sk.recall_score(oldest.y, oldest.risk > threshold)]
    assert table.loc[("60 and over", 2), ["n_samples", "recall"]].tolist() == expected


def test_three_classifiers_end_in_a_saved_report(tmp_path):
    report = model_report.main(tmp_path / "report.html")
    assert report.best["log_loss"] == "logistic regression"
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(name in page for name in (*model_report.MODELS, "small nuclei"))


def test_grid_search_scores_as_with_scikit_learns_scorer():
    ours, theirs = grid_search.main().cv_results_, grid_search.search("f1_macro").cv_results_
    assert_agrees(ours["mean_test_score"], theirs["mean_test_score"])


@pytest.mark.parametrize("backend", ["numpy", "numba", "torch-native"], indirect=True)
def test_demo_prints_the_known_values(backend, capsys):
    demo.score_real_data(backend.array)
    assert_has_the_known_values(capsys.readouterr().out)


def test_demo_runs_whole_without_a_gpu(capsys, monkeypatch, tmp_path):
    def refuse(device):
        raise RuntimeError("no GPU")

    monkeypatch.setattr(gpumetrics, "use_device", refuse)
    monkeypatch.chdir(tmp_path)
    demo.main(["--points=300"])

    printed = capsys.readouterr().out
    assert "on the CPU" in printed
    assert_has_the_known_values(printed)
    assert (demo.PLOTS / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_demo_stops_at_a_value_that_is_not_scikit_learns(monkeypatch):
    monkeypatch.setattr(gpumetrics, "accuracy_score", lambda *data: sk.accuracy_score(*data) + 1e-7)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        demo.score_real_data(np.asarray)


@pytest.mark.cuda
def test_demo_finds_the_gpu_and_runs_our_kernels_there(capsys, monkeypatch, pytestconfig):
    compare, our_kernels, used = demo.compare, inventory.global_functions(), []

    def compare_and_watch(name, *arguments, **options):
        with device.recording() as log:
            compare(name, *arguments, **options)
        used.append((name, our_kernels & {launch.partition("<")[0] for launch in log.launches}))

    if pytestconfig.emulated:
        monkeypatch.setattr(demo, "compare", compare_and_watch)
    demo.main(["--points=300", "--no-plots"])  # it stops at a value that is not scikit-learn's

    printed = capsys.readouterr().out
    assert "through CuPy" in printed
    assert "300 × 64 float32 points" in printed
    assert_has_the_known_values(printed)
    if pytestconfig.emulated:
        assert len(used) == printed.count("×\n"), "every line"
        assert [name for name, kernels in used if not kernels] == ["auc"]  # a trapezoid


def assert_has_the_known_values(printed):
    for name, value in [
        ("confusion_matrix", r"\[\[2, 1\], \[1, 2\]\]"),
        ("f1_score", "0.6667"),
        ("roc_auc_score", "0.8197"),
        ("silhouette_score", "0.4799"),
        ("calinski_harabasz_score", "157.36"),
        ("davies_bouldin_score", "0.7894"),
        ("normalized_mutual_info_score", "0.5896"),
        ("adjusted_rand_score", "0.4328"),
        ("fowlkes_mallows_score", "0.6640"),
    ]:
        assert re.search(rf"  {name} +{value}", printed), name
