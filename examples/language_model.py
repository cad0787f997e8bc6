"""Score a pretrained language model through Trainer, on the text of Python's own reference.

`python -m examples.language_model [MODEL]` downloads distilbert/distilgpt2 (350 MB) by default.
"""

import math
import statistics
import sys
import tempfile
import time
from pydoc_data.topics import topics

import torch
import transformers

from gpumetrics.integrations.transformers import compute_metrics


def blocks_of_text(tokenizer, count, length):
    """Blocks of one length, so that Trainer's mean over batches is the mean over tokens."""
    text = " ".join(" ".join(topics.values()).split())
    ids = tokenizer(text, truncation=True, max_length=count * length, return_tensors="pt").input_ids
    ids = ids.view(count, length)
    labels = ids.clone()
    labels[:, 0] = -100  # nothing predicts it, yet Trainer would count it in GPT-2's mean loss
    return [{"input_ids": block, "labels": label} for block, label in zip(ids, labels, strict=True)]


class InTorch:
    """The same loss and accuracy as one writes them by hand, without a copy of the logits."""

    def __init__(self):
        self.loss = self.hits = self.tokens = 0

    def __call__(self, prediction, compute_result):
        logits = prediction.predictions.flatten(0, 1)
        labels = torch.nn.functional.pad(prediction.label_ids[:, 1:], (0, 1), value=-100).flatten()
        self.loss += torch.nn.functional.cross_entropy(logits, labels, reduction="sum").double()
        self.hits += (logits.argmax(-1) == labels).sum().double()
        self.tokens += (labels != -100).sum()
        return {"torch_loss": self.loss / self.tokens, "torch_accuracy": self.hits / self.tokens}


class SideBySide:
    """Gives each batch to several `compute_metrics`, and times them."""

    def __init__(self, **scorers):
        self.scorers = scorers
        self.seconds = {name: [] for name in scorers}

    def __call__(self, prediction, compute_result):
        results = {}
        for name, scorer in self.scorers.items():
            start = finished_time()
            results |= scorer(prediction, compute_result)
            self.seconds[name].append(finished_time() - start)
        return results


def finished_time():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def main(name="distilbert/distilgpt2", blocks=32, length=256, batch_size=4):
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    data = blocks_of_text(transformers.AutoTokenizer.from_pretrained(name), blocks, length)
    ours = compute_metrics(["log_loss", "perplexity", "accuracy"], shift=True)
    both = SideBySide(gpumetrics=ours, torch=InTorch())
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_eval_batch_size=batch_size,
            batch_eval_metrics=True,  # or Trainer keeps all the logits: 200 kB a token
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(model, arguments, compute_metrics=both)
        trainer.remove_callback(transformers.PrinterCallback)
        scores = trainer.evaluate(data)

    print(f"{name} on {blocks} × {length} tokens, on {model.device}")
    print(f"  loss        {scores['eval_log_loss']:.6f}; the model's own {scores['eval_loss']:.6f}")
    print(f"  perplexity  {scores['eval_perplexity']:.3f}")
    print(f"  accuracy    {scores['eval_accuracy']:.6f}; torch {scores['eval_torch_accuracy']:.6f}")
    print(f"Scoring {batch_size} × {length} × {model.config.vocab_size:,} logits a batch")
    for scorer, seconds in both.seconds.items():
        median, total = statistics.median(seconds), sum(seconds)
        print(f"  {scorer:<10}  median {median * 1e3:.1f} ms; in all {total:.2f} s, with start-up")
    if not math.isclose(scores["eval_log_loss"], scores["eval_loss"], rel_tol=1e-5):
        raise SystemExit("The loss differs from the model's own.")
    return scores


if __name__ == "__main__":
    main(*sys.argv[1:])
