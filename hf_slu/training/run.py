"""One whole training run, as a straight line of stages."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import cast

from transformers import EarlyStoppingCallback, IntervalStrategy, TrainerCallback, set_seed

from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.assistant.tagging.assistant_text import rule_labels
from hf_slu.assistant.training.calibration import calibrate
from hf_slu.assistant.training.callbacks import AssistantCallbacks
from hf_slu.assistant.training.encoder_tuning import warn_of_unused_settings
from hf_slu.assistant.training.intent_fitting import fit_intents
from hf_slu.assistant.values.schema_preprocessor import schema_preprocessor
from hf_slu.core.data.loading import CORPORA
from hf_slu.core.data.utterance import Corpus, Utterance
from hf_slu.core.metrics.scores import Scores
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.text.progress import hiding_progress
from hf_slu.core.training.card import RunRecord
from hf_slu.core.training.trainer import SluTrainer
from hf_slu.training.augmenting import augment
from hf_slu.training.building import build_model
from hf_slu.training.certifying import CERTIFICATION, certificate_of
from hf_slu.training.plan import Plan, read_plan
from hf_slu.training.recipe_files import DEFAULT_RECIPE, LARGE_LOG_SECTION, SMALL_DATA_SECTION, Flags
from hf_slu.training.resumed_model import resumed_model
from hf_slu.training.settings import Settings
from hf_slu.training.splits import TrainingData

logger = logging.getLogger(__name__)
_FEW_STEPS = 50  # no new model has learned much by then


def train(recipe: str | None = None, *, callbacks: list[TrainerCallback] | None = None, **flags: object) -> SluTrainer:
    """Train a tagger and save it, as `hf-slu train` does.

    Args:
        recipe: One of the package's recipes, such as "fast" or "small", or a YAML file of flags.
        callbacks: Those of the transformers `Trainer`.
        flags: Any flag of `hf-slu train --help`. `output_dir` is required. `dataset` may also be a `Dataset` or a
            list of rows, or a dict of them by split.

    Returns:
        The trainer. It has the `model`, its tokenizer as `processing_class`, and `record.scores` for each split.

    Example:
        trainer = hf_slu.train("fast", dataset="demo", output_dir="out", num_train_epochs=3)
        print(trainer.record.scores["test"]["slot_f1"])
    """
    plan = read_plan(recipe, _implied_flags(callbacks or []) | flags)
    settings = plan.settings()
    with hiding_progress(settings.training.hides_progress):
        return _run_stages(plan, settings, callbacks)


def _run_stages(plan: Plan, settings: Settings, callbacks: list[TrainerCallback] | None) -> SluTrainer:
    data = augment(plan, settings, plan.corpus)
    trainer = build_trainer(plan, settings, data, callbacks)
    _announce(plan, settings, trainer, data.corpus)
    with trainer.keeping_encoder_states():
        trainer.fit_network()
        left_out = fit_intents(trainer, plan.off_topic, plan.earlier_kernel)
        calibrate(trainer, left_out).apply_to(trainer.model.config)
    if settings.data.precision is not None:
        trainer.model.config.certificate = certificate_of(final_tagger(trainer), plan.corpus, settings.data.precision)
    _warn_of_few_steps(plan, trainer)
    _score_and_save(trainer, data.corpus)
    return trainer


def build_trainer(
    plan: Plan, settings: Settings, data: TrainingData, callbacks: list[TrainerCallback] | None = None
) -> SluTrainer:
    """A trainer with a model for this data: a new one, a base model's copy, or the one in the run's checkpoint."""
    args = settings.training
    if "validation" not in data.corpus:
        args.eval_strategy = IntervalStrategy.NO
        args.load_best_model_at_end = False
        args.metric_for_best_model = None
    set_seed(args.seed)
    if plan.checkpoint:
        model, tokenizer = resumed_model(plan.checkpoint, settings, data, plan.base)
    else:
        model, tokenizer = build_model(settings, data, plan.base)
        if LARGE_LOG_SECTION in plan.sections:
            model.config.large_log = True  # for its checkpoints
    if not model.config.feeds_labels and "true_label_probability" not in settings.caller_flags:
        args.true_label_probability = 1.0  # the recipe's is for label feedback, and needs no warning
    try:
        trainer = SluTrainer(
            model,
            args,
            train_dataset=data.corpus["train"],
            eval_dataset=data.corpus.get("validation"),
            processing_class=tokenizer,
            callbacks=callbacks,
            extension=AssistantCallbacks(plan.off_topic, plan.earlier_kernel),
        )
    except RuntimeError as error:  # how the Trainer says that a flag needs another package
        raise ValueError(str(error)) from error
    trainer.record = _record(settings)
    return trainer


def final_tagger(trainer: SluTrainer) -> AssistantTagger:
    """The trained model as a user will get it, without the mixed precision of training."""
    trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    return cast(AssistantTagger, trainer.model.tagger(trainer.processing_class))


def _implied_flags(callbacks: list[TrainerCallback]) -> Flags:
    """Early stopping needs validation data, so even small data has a part held out."""
    stops_early = any(isinstance(callback, EarlyStoppingCallback) for callback in callbacks)
    return {"do_eval": True} if stops_early else {}


def _record(settings: Settings) -> RunRecord:
    data = settings.data
    dataset = "demo" if data.dataset is None else data.dataset
    return RunRecord(
        dataset=None if data.train_file else _public_name(dataset),
        base_model=_public_name(settings.model_name_or_path or settings.model.get("encoder")),
        recipe=settings.recipe,
    )


def _public_name(name: object) -> str | None:
    """A corpus's name or a Hub id, which a card may show. It never shows a local path."""
    if isinstance(name, str) and (name in CORPORA or not Path(name).expanduser().exists()):
        return name
    return None


def _announce(plan: Plan, settings: Settings, trainer: SluTrainer, corpus: Corpus) -> None:
    """Say what will be trained, and what the user may not expect of it."""
    config = trainer.model.config
    schema = schema_preprocessor(trainer.processing_class.preprocessor).schema
    if SMALL_DATA_SECTION in plan.sections and settings.recipe == DEFAULT_RECIPE and plan.base is None:
        logger.info("On so few sentences, `--recipe small` is likely to do better. It downloads an English encoder.")
    if trainer.args.push_to_hub:
        trainer.processing_class.preprocessor.before_upload()
    if settings.model.get("encoder") and config.intents and plan.base is None:
        warn_of_unused_settings(settings.model["encoder"])
    if config.labels == [OUTSIDE] and not rule_labels(schema, trainer.model.scheme):
        logger.warning("The training data marks no slots, so the model will find none.")

    message = f"Training {config.model_type} on {counted(len(corpus['train']), 'utterance')}"
    if config.tools:
        message += " (with any made from the tools' descriptions and enums)"
    message += f", in {counted(trainer.args.world_size, 'process', 'processes')}."
    if "validation" not in corpus:
        message += " There is no validation data, so the last epoch's model is kept."
    logger.info(message)


def _warn_of_few_steps(plan: Plan, trainer: SluTrainer) -> None:
    is_short_on_purpose = trainer.args.min_steps and not trainer.extension.needs_network(trainer)
    if plan.base is None and trainer.state.global_step < _FEW_STEPS and not is_short_on_purpose:
        logger.warning(
            f"Training took only {counted(trainer.state.global_step, 'step')}, and a new model needs hundreds. "
            "Raise --num_train_epochs or --max_steps, or leave both out."
        )


def _score_and_save(trainer: SluTrainer, corpus: Corpus) -> None:
    if trainer.is_world_process_zero():
        trainer.record.scores = _scores(final_tagger(trainer), corpus)
    trainer.save_model()  # and push, if that was asked for
    trainer.accelerator.wait_for_everyone()


def _scores(tagger: AssistantTagger, corpus: Corpus) -> dict[str, Scores]:
    splits = {name: corpus[name] for name in ("validation", CERTIFICATION, "test") if name in corpus}
    if "validation" in splits and tagger.backend.config.tools:
        splits["validation"] = [_without_aligned_spans(row) for row in splits["validation"]]
    return {name: Assessment.of(tagger, rows).scores() for name, rows in splits.items()}


def _without_aligned_spans(row: Utterance) -> Utterance:
    """A row with calls is scored by them, and not by the spans that value alignment guessed."""
    return row if row.calls is None else replace(row, tags=[OUTSIDE] * len(row.tags), slots=[], commands=None)
