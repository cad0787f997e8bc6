"""Fine-tune a small model, in a plain loop, to tell which package a docstring comes from.

`python -m examples.fine_tuning [MODEL]` downloads sentence-transformers/all-MiniLM-L6-v2 (90 MB)
by default.
"""

import sys

import torch
import tqdm
import transformers

import gpumetrics as gm
from examples import docstrings

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def batches(tokenizer, rows, size=16):
    for start in range(0, len(rows), size):
        texts, labels, kinds = zip(*rows[start : start + size], strict=True)
        inputs = tokenizer(
            list(texts), padding=True, truncation=True, max_length=32, return_tensors="pt"
        )
        yield inputs.to(DEVICE), torch.tensor(labels, device=DEVICE), list(kinds)


def train(model, loader):
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=2e-4)
    recent = gm.Accumulator([gm.mean("loss"), "accuracy"], predictions="logits", window=20)
    for step, (inputs, labels, _) in enumerate(bar := tqdm.tqdm(loader)):
        output = model(**inputs, labels=labels)
        optimizer.zero_grad()
        output.loss.backward()
        optimizer.step()
        recent.update(labels, output.logits, values={"loss": output.loss})
        if step % 5 == 0:  # on a GPU only `compute` waits
            bar.set_postfix(recent.compute())


@torch.no_grad()
def validate(model, loader):
    metrics = ["n_samples", "accuracy", "f1_macro", "log_loss", "confusion_matrix"]
    scores = gm.Accumulator(metrics, predictions="logits")
    for inputs, labels, kinds in loader:
        scores.update(labels, model.eval()(**inputs).logits, groups=kinds)
    return scores


def main(name="sentence-transformers/all-MiniLM-L6-v2", picture="confusion.png", per_package=150):
    torch.manual_seed(0)
    tokenizer, rows = transformers.AutoTokenizer.from_pretrained(name), docstrings.load(per_package)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=len(docstrings.PACKAGES)
    ).to(DEVICE)
    held_out = len(rows) // 4
    train(model, 2 * list(batches(tokenizer, rows[held_out:])))
    scores = validate(model, batches(tokenizer, rows[:held_out]))
    print(scores.compute_groups().to_pandas().drop(columns="confusion_matrix"))
    gm.plot.confusion_matrix(scores, names=docstrings.PACKAGES).figure.savefig(picture)
    return scores


if __name__ == "__main__":
    main(*sys.argv[1:])
