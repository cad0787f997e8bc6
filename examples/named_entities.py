"""Score a tagger's entities through Trainer, and check the F1 against seqeval's.

`python -m examples.named_entities [MODEL]` downloads dslim/bert-base-NER (430 MB) by default. The
sentences are model-labelled, and too few to judge a tagger by.
"""

import math
import re
import sys
import tempfile

import seqeval.metrics
import transformers

import gpumetrics as gm
from gpumetrics.integrations.transformers import compute_metrics

SENTENCES = [
    "[PER Marie Curie] left [LOC Warsaw] to study at the [ORG University of Paris] .",
    "The [ORG World Health Organization] has its seat in [LOC Geneva] , [LOC Switzerland] .",
    "[PER Roald Amundsen] led a [MISC Norwegian] party to the [LOC South Pole] .",
    "[ORG Ajax] won the [MISC European Cup] at [LOC Wembley] with [PER Johan Cruyff] .",
    "The [LOC Danube] flows through [LOC Vienna] and [LOC Budapest] to the [LOC Black Sea] .",
    "[PER Ada Lovelace] put a [MISC French] paper on the engine of [PER Babbage] "
    "into [MISC English] .",
    "[ORG NASA] launched [MISC Apollo 11] from [LOC Florida] .",
    "[PER Leonardo da Vinci] took the [MISC Mona Lisa] to [LOC France] .",
    "[ORG Bell Labs] employed [PER Claude Shannon] in [LOC New Jersey] .",
    "[PER Alan Turing] worked at [LOC Bletchley Park] during the [MISC Second World War] .",
    "Most of the rain falls in the spring .",
]


def words_and_tags(sentence):
    for kind, entity, word in re.findall(r"\[(\w+) (.+?)\]|(\S+)", sentence):
        for at, each in enumerate(entity.split() or [word]):
            yield each, f"{'I' if at else 'B'}-{kind}" if kind else "O"


def encoded(sentence, tokenizer, ids):
    """Only a word's first piece has its tag. The others have -100, and are left out."""
    words, tags = zip(*words_and_tags(sentence), strict=True)
    inputs = tokenizer(list(words), is_split_into_words=True)
    owners = inputs.word_ids()
    pairs = zip(owners, [None, *owners], strict=False)
    return {
        **inputs,
        "labels": [-100 if at in (None, before) else ids[tags[at]] for at, before in pairs],
    }


def with_seqeval(output, tags):
    kept = output.label_ids != -100
    sides = output.label_ids, output.predictions.argmax(-1)
    return seqeval.metrics.f1_score(
        *(
            [[tags[i] for i in row[keep]] for row, keep in zip(side, kept, strict=True)]
            for side in sides
        )
    )


def main(name="dslim/bert-base-NER"):
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    tokenizer, tags = transformers.AutoTokenizer.from_pretrained(name), model.config.id2label
    ids = {tag: at for at, tag in tags.items()}
    metrics = {each: gm.per_entity(each, tags) for each in ("precision", "recall", "f1")}
    with tempfile.TemporaryDirectory() as folder:
        trainer = transformers.Trainer(
            model,
            transformers.TrainingArguments(folder, disable_tqdm=True),
            transformers.DataCollatorForTokenClassification(tokenizer),
            compute_metrics=compute_metrics(metrics | {"token_accuracy": "accuracy"}),
        )
        output = trainer.predict([encoded(each, tokenizer, ids) for each in SENTENCES])

    scores = {key: output.metrics[f"test_{key}"] for key in (*metrics, "token_accuracy")}
    scores["seqeval's f1"] = with_seqeval(output, tags)
    print(f"{name} on {len(SENTENCES)} sentences")
    for key, value in scores.items():
        print(f"  {key:<15} {value:.6f}")
    if not math.isclose(scores["f1"], scores["seqeval's f1"]):
        raise SystemExit("The F1 differs from seqeval's.")
    return scores


if __name__ == "__main__":
    main(*sys.argv[1:])
