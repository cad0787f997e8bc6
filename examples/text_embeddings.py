"""Do a model's embeddings of docstrings find their package, and does a 2-D map keep that?

`python -m examples.text_embeddings [MODEL]` downloads sentence-transformers/all-MiniLM-L6-v2
(90 MB) by default.
"""

import sys

import torch
import transformers
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

import gpumetrics as gm
from examples import docstrings

METRICS = ["precision@1", "hit_rate@5", "r_precision", "map@r", "knn_accuracy@10"]


@torch.no_grad()
def embed(name, texts):
    """The mean of each text's tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model, means = transformers.AutoModel.from_pretrained(name), []
    for start in range(0, len(texts), 32):
        batch = list(texts[start : start + 32])
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=48, return_tensors="pt")
        mask = inputs.attention_mask[..., None]
        means.append((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.nn.functional.normalize(torch.cat(means))


def show(title, scores):
    print(f"{title:<12}", *(f"{name} {value:.3f}" for name, value in scores.items()), sep="  ")


def main(name="sentence-transformers/all-MiniLM-L6-v2", per_package=150):
    texts, packages, _ = zip(*docstrings.load(per_package), strict=True)
    X = embed(name, texts)
    results = {"embeddings": gm.embeddings.evaluate(METRICS, X, packages)}
    for title, method in {"PCA": PCA(2), "t-SNE": TSNE(random_state=0)}.items():
        plane = method.fit_transform(X.numpy())
        results[title] = gm.embeddings.evaluate(METRICS, plane, packages, metric="euclidean") | {
            "trustworthiness": gm.trustworthiness(X, plane, metric="cosine"),
            "continuity": gm.continuity(X, plane, metric="cosine"),
        }
    print(f"{name} on {len(texts)} docstrings of {len(docstrings.PACKAGES)} packages")
    for title, scores in results.items():
        show(title, scores)
    return results


if __name__ == "__main__":
    main(*sys.argv[1:])
