"""The examples of pretrained models, with a tiny untrained one in their place."""

import string

import numpy as np
import pytest
import transformers

from examples import docstrings, fine_tuning, named_entities, text_embeddings

TAGS = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for prefix in "BI")]


def saved(folder, kind, **settings):
    """Its tokens are letters, so that every word has several."""
    letters = [*string.ascii_lowercase, *(f"##{each}" for each in string.ascii_lowercase)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    transformers.BertTokenizer({token: at for at, token in enumerate(tokens)}).save_pretrained(
        folder
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(tokens), num_hidden_layers=1, **sizes, **settings
    )
    kind(config).save_pretrained(folder)
    return folder


def test_fine_tuning_ends_with_a_table_and_a_picture(tmp_path, capsys):
    picture = tmp_path / "confusion.png"
    scores = fine_tuning.main(saved(tmp_path, transformers.BertModel), picture, per_package=20)
    printed, whole = capsys.readouterr(), scores.compute()
    assert "loss=" in printed.err
    assert "function" in printed.out
    assert sum(each["n_samples"] for each in scores.compute_groups().values()) == whole["n_samples"]
    assert whole["confusion_matrix"].shape == (len(docstrings.PACKAGES),) * 2
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_t_sne_keeps_more_neighbours_than_pca(tmp_path):
    results = text_embeddings.main(saved(tmp_path, transformers.BertModel), per_package=20)
    assert results["t-SNE"]["trustworthiness"] > results["PCA"]["trustworthiness"] > 0.5
    assert np.isfinite(list(results["embeddings"].values())).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_entities_through_trainer_equal_seqeval(tmp_path):
    model = saved(tmp_path, transformers.BertForTokenClassification, id2label=dict(enumerate(TAGS)))
    scores = named_entities.main(model)
    assert 0 < scores["f1"] == pytest.approx(scores["seqeval's f1"])
