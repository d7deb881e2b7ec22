"""The `Trainer` subclass for all three taggers."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import torch
from torch.optim.lr_scheduler import LambdaLR
from transformers import PrinterCallback, ProgressCallback
from transformers.trainer_utils import EvalLoopOutput, TrainOutput

from hf_slu.assistant.evaluation.outcomes import tagged_batches
from hf_slu.assistant.intents.fitting import KernelRow, fitted_threshold
from hf_slu.assistant.modeling.model_extension import kernel_of
from hf_slu.assistant.training.calibration import COMMAND_THRESHOLD, NGRAM_TEMPERATURE, calibrate
from hf_slu.assistant.training.kernel_rows import KernelFitter, take_kernel
from hf_slu.assistant.training.negation_fitting import fit_negation
from hf_slu.assistant.training.sentence_tuning import tune_for_intents
from hf_slu.core.crf.packing import Packing
from hf_slu.core.data.dataset_rows import to_utterances
from hf_slu.core.data.utterance import Utterance, intents_of
from hf_slu.core.metrics.provenance import fingerprint
from hf_slu.core.metrics.scores import joint_scores
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.layers.decoder import LossOptions
from hf_slu.core.saving.saved_files import content_id
from hf_slu.core.tagging.inputs import length_batches
from hf_slu.core.text.labels import IGNORED, OUTSIDE
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.batch_parts import TrainingInParts, in_parts, rejoined
from hf_slu.core.training.callbacks import Progress, SeedEachStep, ShapeGradients, StopOnInterrupt
from hf_slu.core.training.card import RunRecord, run_settings
from hf_slu.core.training.collator import SluCollator
from hf_slu.core.training.examples import EpochSampler, Examples
from hf_slu.core.training.publishing import Publishing
from hf_slu.core.training.resuming import Resuming
from hf_slu.core.training.word_edges import split_for_training

logger = logging.getLogger(__name__)


class SluTrainer(Publishing, Resuming, TrainingInParts):
    """Trains a tagger on splits from `load_corpus`, with its tokenizer as `processing_class`.

    It adds scheduled sampling and the other options of `SluTrainingArguments`, scores predictions by label name, and
    resumes exactly. `predict` returns label ids for each word, and with them intent ids if the model has intents.
    """

    args: SluTrainingArguments
    model: SluModel
    processing_class: SluTokenizer
    _off_topic: Sequence[str] = ()  # texts that belong to no intent
    _encoder_memory: Any = None  # a frozen encoder's output, where several trainers share it

    def __init__(
        self,
        model: SluModel | None = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: SluTokenizer | None = None,
        **kwargs: Any,
    ) -> None:
        if processing_class is None or not hasattr(processing_class, "encode_words"):
            raise ValueError("SluTrainer needs the model's tokenizer as `processing_class`.")
        if args is None:
            args = SluTrainingArguments()
        elif not isinstance(args, SluTrainingArguments):
            args = SluTrainingArguments(
                **{field.name: getattr(args, field.name) for field in fields(args) if field.init}
            )
        # Predictions are small label ids, scored all together, and no evaluation may drop a sentence.
        args.remove_unused_columns, args.batch_eval_metrics, args.eval_do_concat_batches = False, False, True
        self._drop_last, args.dataloader_drop_last = args.dataloader_drop_last, False
        self._seed = args.seed if args.data_seed is None else args.data_seed
        self._words = processing_class.preprocessor.words
        if train_dataset is not None:
            given = to_utterances(train_dataset)
            self._fingerprint = fingerprint(given)
            utterances = split_for_training(given, self._words.splitter, model.config.labels if model else None)
            recase = bool(model and model.config.word_shapes) and processing_class.word_settings.spelling == "cased"
            made_up = (
                max(args.made_up_rows, len(given) // 2) if model and model.config.commands and args.made_up_rows else 0
            )
            train_dataset = Examples(
                utterances,
                args.slot_swap_probability,
                self._seed,
                processing_class.preprocessor,
                args.swapped_words,
                recase,
                made_up,
                bool(model and model.config.format_version == 2),
            )
        super().__init__(
            model, args, data_collator, train_dataset, self._examples(eval_dataset), processing_class, **kwargs
        )
        self.label_smoother = None  # the models smooth their own losses
        self._collator = SluCollator(processing_class, self.model.config)
        self.data_collator = data_collator or self._collator
        self.record = RunRecord()
        self._earlier_rows: list[KernelRow] = []
        self._interrupt = StopOnInterrupt()
        for callback in (ProgressCallback, PrinterCallback):
            self.remove_callback(callback)
        for callback in (SeedEachStep(), ShapeGradients(), Progress(), self._interrupt):
            self.add_callback(callback)

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """With `resume_from_checkpoint=True`, goes on from the last whole checkpoint, or starts if there is none."""
        if self.train_dataset is None or not len(self.train_dataset):
            raise ValueError("There are no training utterances.")
        self._check_labels(self.train_dataset.utterances)
        self._check_metric()
        if self.args.negations is False and self.model.config.commands:
            raise ValueError("--negations false does not apply with commands or tools, which always learn negation.")
        if self.args.negations and not self._fits_kernel:
            raise ValueError("--negations needs training data with intents.")
        config = self.model.config
        config.slot_temperature = config.intent_temperature = 1.0
        earlier_negation = kernel_of(self.model).negation if kernel_of(self.model) else None
        self._earlier_rows += take_kernel(self.model)
        for name in ("pad_token_id", "bos_token_id", "eos_token_id"):  # or the Trainer does, with a warning
            setattr(config, name, getattr(self.processing_class, name))
        config.data_fingerprint = self._fingerprint
        settings = {**self.settings, "hints": config.hints}
        checkpoint = self._prepare_output_dir(resume_from_checkpoint or self.args.resume_from_checkpoint, settings)
        earlier_id, tokenizer_id = self.model.model_id, self.processing_class.tokenizer_id
        config.model_id = content_id(earlier_id, tokenizer_id, self._fingerprint, settings, self.args.max_steps)
        if self.args.min_steps:
            own_share = len(self.train_dataset.utterances) / len(self.train_dataset)  # made-up rows add their steps
            needed = math.ceil(self.args.min_steps / math.ceil(self._steps_in_epoch * own_share))
            self.args.num_train_epochs = max(self.args.num_train_epochs, min(needed, self.args.max_epochs))
            self.args.num_train_epochs = self.args.num_train_epochs if self._network_matters else 1
        if self._tunes_encoder:
            logger.info("Tuning the encoder on the intents.")
            tune_for_intents(self.model, self._inputs, self.train_dataset, self.args)
        try:
            self._cache_encoder(self.train_dataset, self.eval_dataset)
            with self._interrupt.listening():
                output = super().train(checkpoint and str(checkpoint), *args, **kwargs)
            if self._fits_kernel:
                fitter = KernelFitter(self.model, self._words, self._inputs)
                examples, config.intent_threshold = self.train_dataset, 0.5  # with one, scores leave room for "none"
                negation = None
                if self.args.negations is not False and not config.commands:
                    languages = self.processing_class.preprocessor.schema.languages
                    negation = fit_negation(examples.utterances, self._words.splitter, languages, earlier_negation)
                left_out = fitter.fit(
                    examples.utterances, examples.made_up(), self._off_topic, self._earlier_rows, negation
                )
                config.intent_temperature = (
                    1.0 if config.commands or hasattr(config, "encoder_config") else NGRAM_TEMPERATURE
                )
                config.intent_threshold = fitted_threshold(self.model.intent_scorer.probabilities(left_out).max(1))
                self._earlier_rows = []
            if self.args.calibrate and isinstance(self.eval_dataset, Examples):
                calibrate(self.model.tagger(self.processing_class), self.eval_dataset.utterances)
            elif self.args.calibrate:
                config.slot_temperature = self.args.assumed_slot_temperature
            config.intent_threshold = COMMAND_THRESHOLD if config.commands else config.intent_threshold
        finally:
            self.model.cache_encoder((), None)
        return output

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the model card lists."""
        return run_settings(self.model.config, self.args)

    @property
    def true_label_probability(self) -> float:
        """Scheduled sampling's P for the coming step."""
        return self.args.true_label_probability_at(self.state.global_step, self.state.max_steps)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        options = LossOptions(
            self.true_label_probability,
            self.args.own_label == "sample",
            self.args.label_smoothing_factor,
            self.args.miss_margin,
        )
        return super().compute_loss(model, {**inputs, "loss_options": options}, *args, **kwargs)

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        loss = super().training_step(*args, **kwargs)
        if not loss.isfinite():
            raise FloatingPointError(
                f"The loss became {loss.item()} (NaN or infinite) at step {self.state.global_step + 1}, "
                "so training stopped. Try a lower --learning_rate."
            )
        return loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs and self.model.config.feeds_labels:
            logs["true_label_probability"] = self.args.true_label_probability_at(
                self.state.global_step - 1, self.state.max_steps
            )
        super().log(logs, *args, **kwargs)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer: torch.optim.Optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.args.encoder_learning_rate is not None:
            encoder = set(self.model.pretrained_parameters())
            for group in list(optimizer.param_groups):
                if moved := [weight for weight in group["params"] if weight in encoder]:
                    group["params"] = [weight for weight in group["params"] if weight not in encoder]
                    optimizer.add_param_group({**group, "params": moved, "lr": self.args.encoder_learning_rate})
        return optimizer

    def create_scheduler(self, *args: Any, **kwargs: Any) -> Any:
        is_new = self.lr_scheduler is None
        scheduler = super().create_scheduler(*args, **kwargs)
        if is_new and self.args.lr_decay_epochs:
            if not isinstance(scheduler, LambdaLR):
                raise ValueError(f"lr_decay_epochs cannot be combined with {self.args.lr_scheduler_type.value}.")
            period = self.args.lr_decay_epochs * self._steps_in_epoch

            def decayed(schedule: Callable[[int], float]) -> Callable[[int], float]:
                return lambda step: schedule(step) * self.args.lr_decay_factor ** (step // period)

            scheduler.lr_lambdas = list(map(decayed, scheduler.lr_lambdas))
        return scheduler

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        return super().get_eval_dataloader(
            eval_dataset if isinstance(eval_dataset, str) else self._examples(eval_dataset)
        )

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return super().get_test_dataloader(self._examples(test_dataset, as_given=True))

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        rows, parts = zip(*in_parts(inputs), strict=True)
        paths, intents, losses, labels = rejoined(rows, *zip(*map(self._predict_part, parts), strict=True))
        return None, (paths, intents, losses), labels

    def _predict_part(self, inputs: dict[str, Any]) -> tuple[torch.Tensor, ...]:
        inputs = self._prepare_inputs(inputs)
        labels, intent_ids = inputs.pop("labels"), inputs.pop("intent_ids", None)
        command_ids = inputs.pop("command_ids", None)
        with self.accelerator.autocast():
            reading = self.model.word_features(**inputs)
            layout = reading.layout
            logits, slot_prior = self.model.intent_scores(reading, inputs.get("char_ids"))
            best = reading.decode(slot_prior).best()
            losses = self.model.utterance_losses(reading, labels, intent_ids, command_ids, LossOptions())
        paths = layout.with_skipped_words(best[:, None], self.model.scheme)[:, 0]
        intents = torch.full_like(layout.words.lengths, IGNORED) if logits is None else logits.argmax(-1)
        words = Packing(layout.starts, trim=True)
        return paths, intents, losses, words.pack(labels).masked_fill(~words.mask, IGNORED)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        output = super().evaluation_loop(dataloader, description, False, ignore_keys, metric_key_prefix)
        config, (paths, intents, losses) = self.model.config, output.predictions
        batches = tagged_batches(self.model.tagger(self.processing_class), dataloader.dataset.utterances, {})
        outcomes = [one for _, own, _ in batches for one in own]  # what a user gets is what chooses the checkpoint
        tags = [one.tags for one in outcomes], [one.utterance.tags for one in outcomes]
        scores = joint_scores(*tags, [one.intent for one in outcomes], [one.utterance.intent for one in outcomes])
        metrics = {name: value for name, value in scores.items() if isinstance(value, float)}
        metrics["loss"] = float(losses.sum()) / max(1, int((output.label_ids != IGNORED).sum()))
        parts = [metrics.get("slot_f1", metrics["tag_accuracy"])] if scores["labels"] else []
        parts += [metrics["intent_accuracy"]] if "intent_accuracy" in metrics else []
        # What checkpoints are chosen by. The loss only breaks ties, which small validation sets are full of.
        metrics["score"] = sum(parts) / max(1, len(parts)) - 1e-6 * min(metrics["loss"], 10)
        output.metrics.update({f"{metric_key_prefix}_{name}": value for name, value in metrics.items()})
        return output._replace(predictions=(paths, intents) if config.intents else paths)

    def _examples(self, dataset: Any, as_given: bool = False) -> Any:
        """Raw text is split as tagging splits it, unless the rows' own words are to be tagged."""
        if isinstance(dataset, dict):
            return {name: self._examples(part, as_given) for name, part in dataset.items()}
        if dataset is None or isinstance(dataset, Examples):
            return dataset
        splitter = self._words.splitter
        return Examples([one if as_given else one.split_by(splitter) for one in to_utterances(dataset)])

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the stock estimate is a transformer's, and walks every parameter at every step

    @property
    def _step_size(self) -> int:
        size: int = self._train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size
        return size

    @property
    def _steps_in_epoch(self) -> int:
        return math.ceil(len(self._get_train_sampler()) / self._step_size)

    def _get_train_sampler(self, train_dataset: Any = None) -> EpochSampler:
        multiple = 1 if self.args.world_size == 1 else self._train_batch_size * self.args.world_size
        return EpochSampler(
            self.train_dataset,
            self.args.train_sampling_strategy,
            self._step_size,
            multiple,
            self._seed,
            self._drop_last,
        )

    def _get_eval_sampler(self, eval_dataset: Any) -> None:
        return None  # in order, whatever the training strategy

    def _check_metric(self) -> None:
        known = ["score", "loss", "tag_accuracy", "sentence_accuracy"]
        known += ["slot_f1", "slot_precision", "slot_recall"] if self.model.scheme.has_spans else ["meta_tag_accuracy"]
        known += ["intent_accuracy"] if self.model.config.intents else []
        metric = self.args.metric_for_best_model
        if metric and self.compute_metrics is None and not metric.endswith(tuple(known)):
            raise ValueError(f"metric_for_best_model must be one of {', '.join(known)}; got {metric!r}.")

    def _check_labels(self, utterances: Sequence[Utterance]) -> None:
        config = self.model.config
        tags = {tag for utterance in utterances for tag in utterance.tags}.difference(config.labels)
        intents = {one.intent for one in utterances if one.intent and config.intents}.difference(config.intents)
        if unknown := sorted(tags) + sorted(intents):
            raise ValueError(f"The training data has labels that the model lacks, such as {unknown[0]!r}.")

    @property
    def _fits_kernel(self) -> bool:
        has_intents = self.model.config.intents and (self._earlier_rows or intents_of(self.train_dataset.utterances))
        return bool(
            has_intents and self.processing_class.word_settings.spelling and self.model.config.format_version > 1
        )

    @property
    def _tunes_encoder(self) -> bool:
        """Not in a model that is trained further, whose kernel holds vectors from the encoder as it is."""
        pretrained = list(self.model.pretrained_parameters())
        is_frozen = bool(pretrained) and not any(weight.requires_grad for weight in pretrained)
        is_wanted = self.args.intent_tuning_epochs and len(self.model.config.intents) > 1
        return bool(is_wanted and is_frozen and not self._earlier_rows)

    @property
    def _network_matters(self) -> bool:
        """Not where there are no slots and the kernel alone chooses the intent."""
        config = self.model.config
        return config.labels != [OUTSIDE] or config.commands or not (self._fits_kernel and config.kernel_share == 1)

    def _inputs(self, utterances: list[Utterance]) -> Any:
        return self._prepare_inputs(self._collator([one.split_by(self._words.splitter) for one in utterances]))

    def _cache_encoder(self, *datasets: Any) -> None:
        def batches() -> Iterator[Any]:
            for examples in (one.recurring() for one in datasets if isinstance(one, Examples)):
                for places in length_batches([len(one.tokens) for one in examples]):
                    yield self._prepare_inputs(self._collator([examples[at] for at in places]))

        with self.accelerator.autocast():
            self.model.cache_encoder(batches(), {} if self._encoder_memory is None else self._encoder_memory)
