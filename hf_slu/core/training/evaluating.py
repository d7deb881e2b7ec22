"""How `SluTrainer` evaluates and predicts. Checkpoints are chosen by what a user would get through the Tagger."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer_utils import EvalLoopOutput

from hf_slu.core.crf.packing import Packing
from hf_slu.core.data.dataset_rows import to_utterances
from hf_slu.core.metrics.scores import joint_scores
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.layers.decoder import LossOptions
from hf_slu.core.text.labels import IGNORED
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.batch_parts import Batch, in_parts, rejoined
from hf_slu.core.training.examples import Examples, Split
from hf_slu.core.training.extension import Tagged, TrainerExtension

# In `score`, the loss only breaks ties, which small validation sets are full of. So it is capped and made tiny.
_TIE_BREAKING_WEIGHT = 1e-6
_HIGHEST_TIE_BREAKING_LOSS = 10


class _Predictions(NamedTuple):
    paths: Tensor  # (batch, words)
    intents: Tensor  # (batch,)
    losses: Tensor  # (batch,)
    labels: Tensor  # (batch, words): the gold ones


class Evaluating(Trainer):
    model: SluModel
    processing_class: SluTokenizer
    extension: TrainerExtension

    def check_metric(self) -> None:
        """Refuse a `metric_for_best_model` that evaluation will not give, before an epoch is spent."""
        known = ["score", "loss", "tag_accuracy", "sentence_accuracy"]
        known += ["slot_f1", "slot_precision", "slot_recall"] if self.model.scheme.has_spans else ["meta_tag_accuracy"]
        if self.model.config.intents:
            known.append("intent_accuracy")
        metric = self.args.metric_for_best_model
        if metric and self.compute_metrics is None and not metric.endswith(tuple(known)):
            raise ValueError(f"metric_for_best_model must be one of {', '.join(known)}; got {metric!r}.")

    def get_eval_dataloader(self, eval_dataset: Split | str | None = None) -> DataLoader[Batch]:
        if eval_dataset is not None and not isinstance(eval_dataset, str):
            eval_dataset = evaluation_examples(eval_dataset, self.processing_class)
        loader: DataLoader[Batch] = super().get_eval_dataloader(eval_dataset)
        return loader

    def get_test_dataloader(self, test_dataset: Split) -> DataLoader[Batch]:
        """The rows' words are tagged as they are, so that predictions line up with them."""
        examples = test_dataset if isinstance(test_dataset, Examples) else Examples(to_utterances(test_dataset))
        loader: DataLoader[Batch] = super().get_test_dataloader(examples)
        return loader

    def _get_eval_sampler(self, eval_dataset: Examples) -> None:
        return None  # in order, whatever the training strategy

    def evaluation_loop(
        self,
        dataloader: DataLoader[Batch],
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        output = super().evaluation_loop(dataloader, description, False, ignore_keys, metric_key_prefix)
        paths, intents, losses = output.predictions
        num_words = int((output.label_ids != IGNORED).sum())
        tagger = self.model.tagger(self.processing_class)
        tagged = self.extension.tag(tagger, dataloader.dataset.utterances)  # type: ignore[attr-defined]
        metrics = _metrics(tagged, loss=float(losses.sum()) / max(1, num_words))
        output.metrics.update({f"{metric_key_prefix}_{name}": value for name, value in metrics.items()})
        return output._replace(predictions=(paths, intents) if self.model.config.intents else paths)

    @torch.no_grad()
    def prediction_step(
        self, model: nn.Module, inputs: Batch, prediction_loss_only: bool, ignore_keys: list[str] | None = None
    ) -> tuple[None, tuple[Tensor, Tensor, Tensor], Tensor]:
        """Each utterance's loss travels with its predictions, so that one that a process repeats counts once."""
        parts = in_parts(inputs)
        of_parts = [self._predict(part.inputs) for part in parts]
        paths, intents, losses, labels = (rejoined(parts, results) for results in zip(*of_parts, strict=True))
        return None, (paths, intents, losses), labels

    def _predict(self, inputs: Batch) -> _Predictions:
        inputs = self._prepare_inputs(inputs)
        labels = inputs.pop("labels")
        intent_ids = inputs.pop("intent_ids", None)
        command_ids = inputs.pop("command_ids", None)
        with self.accelerator.autocast():
            features = self.model.word_features(**inputs)
            intent_logits, slot_prior = self.model.intent_scores(features, inputs.get("char_ids"))
            best = features.decode(slot_prior).best()
            losses = self.model.utterance_losses(features, labels, intent_ids, command_ids, LossOptions())
        layout = features.layout
        paths = layout.with_skipped_words(best[:, None], self.model.scheme)[:, 0]
        intents = torch.full_like(layout.words.lengths, IGNORED) if intent_logits is None else intent_logits.argmax(-1)
        words = Packing(layout.starts, trim=True)
        return _Predictions(paths, intents, losses, words.pack(labels).masked_fill(~words.mask, IGNORED))


def evaluation_examples(split: Split, tokenizer: SluTokenizer) -> Examples:
    """Raw text is split as tagging splits it."""
    if isinstance(split, Examples):
        return split
    splitter = tokenizer.preprocessor.words.splitter
    return Examples([utterance.split_by(splitter) for utterance in to_utterances(split)])


def _metrics(tagged: Sequence[Tagged], loss: float) -> dict[str, float]:
    """With `score`, which chooses checkpoints: slot F1 (or tag accuracy), averaged with intent accuracy."""
    scores = joint_scores(
        predictions=[row.tags for row in tagged],
        references=[row.gold.tags for row in tagged],
        predicted_intents=[row.intent for row in tagged],
        gold_intents=[row.gold.intent for row in tagged],
    )
    metrics = {name: value for name, value in scores.items() if isinstance(value, float)}
    main_scores = []
    if scores["labels"]:
        main_scores.append(metrics.get("slot_f1", metrics["tag_accuracy"]))
    if "intent_accuracy" in metrics:
        main_scores.append(metrics["intent_accuracy"])
    tie_breaker = _TIE_BREAKING_WEIGHT * min(loss, _HIGHEST_TIE_BREAKING_LOSS)
    return {**metrics, "loss": loss, "score": fmean(main_scores or [0.0]) - tie_breaker}
