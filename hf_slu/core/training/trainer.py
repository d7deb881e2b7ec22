"""The `Trainer` subclass for every tagger: scheduled sampling, and the papers' options."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any

import torch
from transformers import DataCollator, PrinterCallback, ProgressCallback, TrainingArguments
from transformers.trainer_utils import TrainOutput

from hf_slu.core.data.dataset_rows import has_transform, split_rows
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.extensions import implementation
from hf_slu.core.metrics.provenance import fingerprint
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.checks import NO_REPLICAS, check_label_names
from hf_slu.core.models.layers.encoder_memory import Memory
from hf_slu.core.models.registry import settings_of_other_models
from hf_slu.core.saving.adapters import without_peft_wrapper
from hf_slu.core.saving.saved_files import content_id
from hf_slu.core.tagging.inputs import length_batches
from hf_slu.core.text.progress import hiding_progress, progress
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.batch_parts import Batch
from hf_slu.core.training.callbacks import Progress, SeedEachStep, ShapeGradients, StopOnInterrupt
from hf_slu.core.training.card import RunRecord
from hf_slu.core.training.collator import SluCollator
from hf_slu.core.training.evaluating import Evaluating
from hf_slu.core.training.examples import Examples, Split
from hf_slu.core.training.extension import TrainerExtension
from hf_slu.core.training.publishing import Publishing
from hf_slu.core.training.resuming import Resuming
from hf_slu.core.training.searching import Searching, Trial
from hf_slu.core.training.user_datasets import (
    Stream,
    TransformedRows,
    check_columns,
    check_labels,
    check_options_for_stream,
    is_stream,
    training_utterance,
)
from hf_slu.core.training.word_edges import split_for_training

logger = logging.getLogger(__name__)


class SluTrainer(Evaluating, Publishing, Resuming, Searching):
    """A `Trainer` that adds scheduled sampling and the other options of `SluTrainingArguments`.

    It scores predictions by label name, resumes exactly, and saves the model with its code and card. `predict`
    returns label ids for each word, and with them intent ids if the model has intents. With a `compute_metrics`, it
    returns what that function gets: the logits and the labels of each token, as for a stock model.

    Args:
        model: The tagger.
        args: `SluTrainingArguments`, or plain `TrainingArguments`.
        data_collator: By default, a `SluCollator`.
        train_dataset: Rows with `tokens`, and with `tags`, `ner_tags` or `labels`. A dataset's transform runs again in
            each epoch, and an `IterableDataset` is streamed.
        eval_dataset: One such split, or several by name. Each is read once, to its end.
        processing_class: The model's tokenizer. It is required.
        extension: What is done beside training the network. The default one augments the data, fits the intent
            kernel and calibrates the scores, as `hf_slu.train` does. `TrainerExtension()` does none of that.
        kwargs: The other arguments of `Trainer`, such as `model_init` and `compute_metrics`. A `compute_loss_func`
            gets outputs with `emissions`, and with the model's own `loss`.

    Example:
        corpus = hf_slu.load_corpus("demo")
        train, labels = corpus["train"], corpus["train"].features["tags"].feature.names
        tokenizer = hf_slu.SluTokenizer.from_words(list(train["tokens"]), labels)
        config = hf_slu.LstmCrfConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(labels)))
        model = hf_slu.LstmCrfForTokenClassification(config)
        args = hf_slu.SluTrainingArguments("out", learning_rate=0.01)
        trainer = hf_slu.SluTrainer(model, args, None, train, corpus["validation"], processing_class=tokenizer)
        trainer.train()
        trainer.save_model()
    """

    eval_dataset: Examples | dict[str, Examples] | None

    def __init__(
        self,
        model: SluModel | None = None,
        args: TrainingArguments | None = None,
        data_collator: DataCollator | None = None,
        train_dataset: Split | None = None,
        eval_dataset: Split | dict[str, Split] | None = None,
        processing_class: SluTokenizer | None = None,
        *,
        extension: TrainerExtension | None = None,
        **kwargs: object,
    ) -> None:
        if processing_class is None or not hasattr(processing_class, "encode_words"):
            raise ValueError("SluTrainer needs the model's tokenizer as `processing_class`.")
        args = SluTrainingArguments.of(args)
        args.remove_unused_columns = False
        self.extension = extension or implementation(TrainerExtension)()
        if is_stream(train_dataset) and args.max_steps <= 0:
            raise ValueError("An IterableDataset has no length, so set max_steps.")
        super().__init__(
            without_peft_wrapper(model), args, data_collator, None, eval_dataset, processing_class, **kwargs
        )
        self._check_arguments()
        self._check_given_optimizers()

        is_used_up_by_reading = isinstance(train_dataset, Iterator) and not is_stream(train_dataset)
        self._training_split: Any = list(train_dataset or ()) if is_used_up_by_reading else train_dataset
        self._given_collator = data_collator
        self._read_data_for_model()
        if isinstance(eval_dataset, dict):
            self.eval_dataset = {name: self._validation_examples(split) for name, split in eval_dataset.items()}
        elif eval_dataset is not None:
            self.eval_dataset = self._validation_examples(eval_dataset)
        self.label_smoother = None  # the models smooth their own losses
        self.record = RunRecord()
        self.encoder_states: Memory | None = None  # inside `keeping_encoder_states`
        self._progress = Progress()
        self._interrupt = StopOnInterrupt()
        for stock_callback in (ProgressCallback, PrinterCallback):
            self.remove_callback(stock_callback)
        for callback in (SeedEachStep(), ShapeGradients(), self._progress, self._interrupt):
            self.add_callback(callback)

    def _check_arguments(self) -> None:
        args = self.args
        if args.n_gpu > 1:
            raise ValueError(f"{args.n_gpu} GPUs are visible to this process. {NO_REPLICAS}")
        if args.label_names not in (None, ["labels"]):
            raise ValueError(f"The labels are those of the rows' tags, so label_names cannot be {args.label_names}.")

    def _check_given_optimizers(self) -> None:
        if self.optimizer is not None and self.args.encoder_learning_rate is not None:
            raise ValueError("encoder_learning_rate does not apply to an optimiser that is given in `optimizers`.")
        if self.lr_scheduler is not None and self.args.lr_decay_epochs:
            raise ValueError("lr_decay_epochs does not apply to a scheduler that is given in `optimizers`.")

    def _read_data_for_model(self) -> None:
        """Make the collator and the training examples, which depend on the model's config and on the arguments."""
        config, split = self.model.config, self._training_split
        splitter = self.processing_class.preprocessor.words.splitter
        self._collator = SluCollator(self.processing_class, config)
        self.data_collator = self._given_collator or self._collator
        self.stream = None
        check_label_names(config, self.model.scheme)
        if split is None:
            return
        check_columns(split, self.model)
        if is_stream(split):
            self.stream = Stream(split, splitter, config)
            self.data_fingerprint = fingerprint(self.stream.first_rows())
            self.train_dataset = Examples([])
            return

        transformed = TransformedRows(split, splitter, config, self.args.seed_of_data) if has_transform(split) else None
        if transformed is None:
            utterances = [training_utterance(row, config) for row in split_rows(split)]
        else:
            utterances = transformed.first_epoch()
        self.data_fingerprint = fingerprint(utterances)
        utterances = split_for_training(utterances, splitter, config.labels)
        with hiding_progress(self.args.hides_progress):
            self.train_dataset = self.extension.training_examples(self, utterances)
        self.train_dataset.transformed = transformed

    # A run.

    def train(
        self,
        resume_from_checkpoint: str | bool | None = None,
        trial: Trial = None,
        ignore_keys_for_eval: list[str] | None = None,
    ) -> TrainOutput:
        """Fit the network, and then whatever the extension fits after it.

        With `resume_from_checkpoint=True`, it resumes from the last whole checkpoint, or starts if there is none.
        The other arguments are those of `Trainer.train`.
        """
        if self.model_init is not None:
            self._start_from_new_model(trial)
            self._read_data_for_model()
        with self.keeping_encoder_states(), hiding_progress(self.args.hides_progress):
            output = self.fit_network(resume_from_checkpoint, trial, ignore_keys_for_eval)
            self.extension.after_network(self)
        return output

    def fit_network(
        self,
        resume_from_checkpoint: str | bool | None = None,
        trial: Trial = None,
        ignore_keys_for_eval: list[str] | None = None,
    ) -> TrainOutput:
        """The first part of `train`: gradient descent, which ends with the best checkpoint loaded."""
        self._check_run()
        self._train_new_layers_beside_adapters()
        self.extension.prepare(self)
        settings = self.identifying_settings()
        checkpoint = self.find_checkpoint(resume_from_checkpoint or self.args.resume_from_checkpoint, settings, trial)
        check_labels(self.train_dataset.utterances, self.model.config)
        self.clear_checkpoints(checkpoint is not None, trial)
        is_new_data = checkpoint is None and self.data_fingerprint != getattr(self.model.config, "data_fingerprint", "")
        self._identify_model(settings)
        self._train_batch_size = self.args.train_batch_size
        self._add_epochs_for_min_steps()

        with self.keeping_encoder_states(), hiding_progress(self.args.hides_progress):
            if checkpoint is None:
                with self._without_onednn():
                    self.extension.before_network(self)
            else:
                self._load_from_checkpoint(checkpoint)  # now, since its encoder may have been tuned
            if is_new_data or not self.model.has_counts():
                self._count_training_data()
            self._encode_recurring_examples()
            with self._interrupt.listening(), closing(self._progress), self._keeping_model():
                return super().train(checkpoint, trial, ignore_keys_for_eval)

    def _check_run(self) -> None:
        if self.stream is not None:
            check_options_for_stream(self.args, self.model)
        elif not self.train_dataset:
            raise ValueError("There are no training utterances.")
        self._check_arguments()
        self.check_metric()
        if self.model.config.feeds_labels:
            self.args.check_that_schedule_falls()
        self._warn_of_unused_settings()

    def _warn_of_unused_settings(self) -> None:
        """One set of settings often serves several models, as in an ablation, so these are not refused."""
        args, model = self.args, self.model
        if warning := args.unused_sampling_setting(model.config.feeds_labels):
            logger.warning(warning)
        if args.encoder_learning_rate and not list(model.pretrained_parameters()):
            logger.warning("--encoder_learning_rate has no effect on a model without an encoder.")
        for name in settings_of_other_models(model):
            logger.warning(f"The config's {name} is a setting of another model, and has no effect on this one.")

    def _count_training_data(self) -> None:
        """Fill the counts that `rare_word_dropout`, `word_prior` and `label_lm_weight` read."""
        if utterances := self.extension.counted_utterances(self):
            words = [utterance.tokens for utterance in utterances]
            self.model.remember(self.processing_class, words, [utterance.tags for utterance in utterances])

    def _identify_model(self, settings: dict[str, object]) -> None:
        """Put in the config what ties the saved files to this run, and to each other."""
        config, tokenizer = self.model.config, self.processing_class
        for name in ("pad_token_id", "bos_token_id", "eos_token_id"):  # or the Trainer does, with a warning
            setattr(config, name, getattr(tokenizer, name))
        config.data_fingerprint = self.data_fingerprint
        config.model_id = content_id(
            self.model.model_id, tokenizer.tokenizer_id, self.data_fingerprint, settings, self.args.max_steps
        )

    def _add_epochs_for_min_steps(self) -> None:
        args = self.args
        if not args.min_steps:
            return
        if not self.extension.needs_network(self):
            args.num_train_epochs = 1
            return
        real_share = len(self.train_dataset.utterances) / len(self.train_dataset)  # augmented examples add their steps
        needed_epochs = math.ceil(args.min_steps / math.ceil(self._steps_in_epoch * real_share))
        args.num_train_epochs = max(args.num_train_epochs, min(needed_epochs, args.max_epochs))

    # A frozen encoder reads each text once.

    @contextmanager
    def keeping_encoder_states(self, states: Memory | None = None) -> Iterator[None]:
        """Keep a frozen encoder's output until the outermost such block ends.

        Trainers with the same encoder may share their `states`. Whoever changes the encoder must give the trainer a
        new, empty `encoder_states`.
        """
        if self.encoder_states is not None:
            yield
            return
        self.encoder_states = Memory() if states is None else states
        try:
            yield
        finally:
            self.encoder_states = None
            self.model.cache_encoder((), None)

    def _encode_recurring_examples(self) -> None:
        with self.accelerator.autocast(), self._without_onednn():
            self.model.cache_encoder(self._recurring_batches(), self.encoder_states, self._summarised_batches())

    def _without_onednn(self) -> AbstractContextManager[object]:
        """oneDNN keeps a kernel for each shape of batch, which pins hundreds of MB. It is faster only in bfloat16."""
        if self.args.bf16:
            return nullcontext()
        return torch.backends.mkldnn.flags(enabled=False, deterministic=None, allow_tf32=None, fp32_precision=None)

    def _recurring_batches(self) -> Iterator[Batch]:
        for examples in (self.train_dataset, self.eval_dataset):
            if isinstance(examples, Examples):
                yield from self._distinct_batches(examples.recurring(), "Encoding the examples")

    def _summarised_batches(self) -> Iterator[Batch]:
        logger.info("Encoding the examples with the frozen encoder.")
        evaluated = self.eval_dataset.utterances if isinstance(self.eval_dataset, Examples) else ()
        utterances = [*self.extension.summarised_utterances(self), *evaluated]
        yield from self._distinct_batches(utterances, "Encoding the sentences")

    def _distinct_batches(self, utterances: Iterable[Utterance], title: str) -> Iterator[Batch]:
        """The tokens of each text. A generator, since a model without a frozen encoder asks for none."""
        made = progress(utterances, "Making the examples", "example")
        distinct = list({tuple(row.tokens): row for row in made}.values())
        batches = list(length_batches([len(row.tokens) for row in distinct]))
        for indices in progress(batches, title, "batch"):
            inputs = self.processing_class.preprocessor.words.encode([distinct[index].tokens for index in indices])
            yield self._prepare_inputs({name: torch.from_numpy(array) for name, array in inputs.items()})
