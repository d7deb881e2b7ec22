"""The assistant's stages, as the callbacks that `SluTrainer` runs around the training of the network."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from hf_slu.assistant.evaluation.outcomes import tagged_batches
from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.assistant.modeling.model_extension import kernel_of
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.assistant.training.augmented_examples import AugmentedExamples, command_phrases, command_sample
from hf_slu.assistant.training.calibration import Calibration, calibrate
from hf_slu.assistant.training.encoder_tuning import has_frozen_encoder, tune_encoder
from hf_slu.assistant.training.intent_fitting import can_fit_intents, fit_intents, remove_kernel
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.models.layers.encoder_memory import Memory
from hf_slu.core.tagging.tagger import Tagger
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.extension import Tagged, TrainerExtension
from hf_slu.core.training.trainer import SluTrainer
from hf_slu.core.training.user_datasets import refuse_for_stream

# These fields of a config follow from the data, so they are no settings.
_TABLE_SIZES = ("num_intent_centres", "num_centre_ngrams", "num_negation_features")


class AssistantCallbacks(TrainerExtension):
    """Augments the data, tunes a sentence encoder, fits the intents and calibrates the scores.

    Args:
        off_topic: Texts that belong to no intent.
        earlier_kernel: In continued training, the base model's. By default, the one that the model has.
    """

    card_template = Path(__file__).with_name("card_template.md")

    def __init__(self, off_topic: Sequence[str] = (), earlier_kernel: IntentKernel | None = None) -> None:
        self.off_topic = off_topic
        self.earlier_kernel = earlier_kernel

    def training_examples(self, trainer: SluTrainer, utterances: Sequence[Utterance]) -> AugmentedExamples:
        return AugmentedExamples.for_model(utterances, trainer.model.config, trainer.processing_class, trainer.args)

    def prepare(self, trainer: SluTrainer) -> None:
        model = trainer.model
        if trainer.stream is not None:
            in_config = [name for name in ("commands", "kernel_share") if getattr(model.config, name)]
            refuse_for_stream(trainer.args.extension_settings() + in_config)
        # A model that was built from a trained model's config has a kernel with nothing in it. A run that was stopped
        # left the model without its kernel, so the one that was kept here still serves.
        if model.intent_kernel is not None and model.intent_kernel.sizes.any():
            self.earlier_kernel = kernel_of(model)
        if trainer.args.negations is False and model.config.commands:
            raise ValueError("--negations false does not apply with commands or tools, which always learn negation.")
        if trainer.args.negations and not can_fit_intents(trainer, self.earlier_kernel):
            raise ValueError("--negations needs training data with intents.")
        remove_kernel(model)
        Calibration().apply_to(model.config)
        model.config.certificate = None  # it was for the weights as they are now

    def settings(self, config: SluConfig, args: SluTrainingArguments, settings: dict[str, object]) -> dict[str, object]:
        settings = {name: value for name, value in settings.items() if name not in _TABLE_SIZES}
        if args.intent_tuning_epochs:
            settings["intent_tuning_temperature"] = args.intent_tuning_temperature
        if config.commands:
            settings["made_up_rows"] = args.made_up_rows
        return settings | {"hints": config.hints}

    def needs_network(self, trainer: SluTrainer) -> bool:
        config = trainer.model.config
        if config.labels != [OUTSIDE] or config.commands:
            return True
        kernel_alone_chooses_intents = config.kernel_share == 1 and can_fit_intents(trainer, self.earlier_kernel)
        return not kernel_alone_chooses_intents

    def before_network(self, trainer: SluTrainer) -> None:
        is_wanted = trainer.args.intent_tuning_epochs and len(trainer.model.config.intents) > 1
        # An earlier kernel holds vectors from the encoder as it is.
        if is_wanted and has_frozen_encoder(trainer.model) and self.earlier_kernel is None:
            tune_encoder(trainer.model, trainer.processing_class, trainer.train_dataset, trainer.args)
            trainer.encoder_states = Memory()

    def counted_utterances(self, trainer: SluTrainer) -> Sequence[Utterance]:
        utterances = list(trainer.train_dataset.utterances)
        if trainer.model.config.commands:
            preprocessor = schema_preprocessor(trainer.processing_class.preprocessor)
            for words in command_phrases(preprocessor.schema, preprocessor.words.splitter):
                utterances.append(Utterance(" ".join(words), words, [OUTSIDE] * len(words)))
        return utterances

    def summarised_utterances(self, trainer: SluTrainer) -> Sequence[Utterance]:
        if not can_fit_intents(trainer, self.earlier_kernel):
            return ()
        return [*trainer.train_dataset.utterances, *command_sample(trainer.train_dataset)]

    def tag(self, tagger: Tagger, utterances: Sequence[Utterance]) -> list[Tagged]:
        """Raw text is tagged as text, with each row's expected slots, time and language."""
        return [
            Tagged(outcome.utterance, outcome.tags, outcome.intent)
            for scored in tagged_batches(cast(AssistantTagger, tagger), utterances, {})
            for outcome in scored.outcomes
        ]

    def after_network(self, trainer: SluTrainer) -> None:
        left_out = fit_intents(trainer, self.off_topic, self.earlier_kernel)
        calibrate(trainer, left_out).apply_to(trainer.model.config)
