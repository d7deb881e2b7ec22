"""The stock `AutoModelForTokenClassification` as a peer, trained with the budget and settings of one of our runs."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from datasets import Dataset, DatasetDict
from peers.crfsuite_tagger import tag_names
from support.experiments import Record, without_labels
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    EvalPrediction,
    Trainer,
    TrainingArguments,
    set_seed,
)

import hf_slu

_SHARED = (
    "per_device_train_batch_size",
    "num_train_epochs",
    "warmup_steps",
    "max_grad_norm",
    "weight_decay",
    "seed",
    "bf16",
)


def is_invalid(tags: Sequence[str]) -> bool:
    return any(tag.startswith("I-") and before[2:] != tag[2:] for before, tag in pairwise(["O", *tags]))


def train_stock(corpus: DatasetDict, encoder: str, settings: Record, folder: Path) -> Record:
    set_seed(settings["seed"])
    names = corpus["train"].features["tags"].feature.names
    tokenizer = AutoTokenizer.from_pretrained(encoder, add_prefix_space=True)
    model = AutoModelForTokenClassification.from_pretrained(encoder, id2label=dict(enumerate(names)))
    model.get_input_embeddings().requires_grad_(not settings["freeze_embeddings"])

    def encode(row: Record) -> Record:
        inputs = tokenizer([word if word.isprintable() else "_" for word in row["tokens"]], is_split_into_words=True)
        steps = pairwise([None, *inputs.word_ids()])
        return {**inputs, "labels": [-100 if word in (None, before) else row["tags"][word] for before, word in steps]}

    def tags_of(output: EvalPrediction) -> list[list[str]]:
        return [
            [names[label] for label in labels[gold != -100]]
            for labels, gold in zip(output.predictions, output.label_ids, strict=True)
        ]

    def score(predicted: list[list[str]], split: str) -> Record:
        scores = hf_slu.TaggingMetric().compute(predictions=predicted, references=tag_names(corpus[split]))
        return {**without_labels(scores), "invalid_sequences": sum(map(is_invalid, predicted))}

    def selection(output: EvalPrediction) -> Record:
        scores = score(tags_of(output), "validation")
        return {"score": scores.get("slot_f1", scores["tag_accuracy"])}

    class OrderedTrainer(Trainer):
        def _get_eval_sampler(self, eval_dataset: Dataset) -> None:
            return None  # grouping by length would shuffle the predictions

    encoded = corpus.map(encode, remove_columns=corpus["train"].column_names, keep_in_memory=True)
    args = TrainingArguments(
        str(folder),
        learning_rate=settings["encoder_learning_rate"],
        per_device_eval_batch_size=64,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="score",
        use_cpu=not torch.accelerator.is_available(),
        disable_tqdm=True,
        **{name: settings[name] for name in _SHARED},
    )
    collator = DataCollatorForTokenClassification(tokenizer)
    trainer = OrderedTrainer(
        model,
        args,
        collator,
        encoded["train"],
        encoded["validation"],
        tokenizer,
        compute_metrics=selection,
        preprocess_logits_for_metrics=lambda logits, _: logits.argmax(-1),
    )
    trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*/trainer_state.json")))
    trainer.save_model()
    trainer.compute_metrics = None  # it scores against the validation data, whatever is predicted
    scores = {split: score(tags_of(trainer.predict(encoded[split])), split) for split in ("validation", "test")}
    return {"steps": trainer.state.global_step, **scores}
