"""One whole training run, from settings to a saved model with its card."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import IntervalStrategy, TrainerCallback, set_seed

from hf_slu.data.corpus import CORPORA
from hf_slu.data.files import counted
from hf_slu.data.messages import read_messages
from hf_slu.data.utterance import intents_of
from hf_slu.evaluation.assessment import Assessment
from hf_slu.modeling.hub import warn_of_lists
from hf_slu.modeling.opening import open_model, tagger_of
from hf_slu.tagging.tagged_batch import rule_labels
from hf_slu.text.labels import OUTSIDE
from hf_slu.training.building import Trained, build
from hf_slu.training.card import RunRecord
from hf_slu.training.checkpoints import check_output_dir, chosen_checkpoint, format_of, resume_request, saved_names
from hf_slu.training.publishing import require_token
from hf_slu.training.schemas import training_schema
from hf_slu.training.settings import SMALL_DATA, Settings, resolve_settings
from hf_slu.training.splits import divided, read_splits
from hf_slu.training.trainer import SluTrainer
from hf_slu.values.schema import Schema

logger = logging.getLogger(__name__)
_FEW_STEPS = 50


def train(recipe: str | None = None, *, callbacks: list[TrainerCallback] | None = None, **flags: Any) -> SluTrainer:
    """What `hf-slu train` does, with its flags as keywords. `dataset` may also be a `DatasetDict`.

    The returned trainer has the `model`, its tokenizer as `processing_class`, and `record.scores` for each split.
    """
    old = Trained(*open_model(str(flags["model_name_or_path"]))) if flags.get("model_name_or_path") else None
    saved_type = old.model.config.model_type if old else None
    settings = resolve_settings(recipe, flags, saved_type)
    if old is None and settings.model.model_name_or_path:  # the recipe names it
        return train(recipe, callbacks=callbacks, **{**flags, "model_name_or_path": settings.model.model_name_or_path})
    args = settings.training
    if not args.should_log:
        logging.getLogger("hf_slu").setLevel(logging.ERROR)
    resume = resume_request(args.resume_from_checkpoint, args.output_dir)
    check_output_dir(args.output_dir, args.overwrite_output_dir, resume, saved_names())
    if args.push_to_hub:
        require_token(args.hub_token)

    with args.main_process_first(desc="loading the corpus"):
        corpus, declarations = read_splits(settings.data)
    off_topic = read_messages(settings.data.off_topic_file, settings.data) if settings.data.off_topic_file else []
    if off_topic and not (settings.data.use_intents and intents_of(corpus["train"])):
        raise ValueError("--off_topic_file needs training data with intents.")
    version = format_of(chosen_checkpoint(resume, args.output_dir)) or settings.format_version
    is_small = len(corpus["train"]) * settings.data.train_fraction < SMALL_DATA
    settings = resolve_settings(recipe, {**flags, "language": settings.data.language}, saved_type, version, is_small)
    args = settings.training
    corpus = divided(corpus, settings.data, args.seed if args.data_seed is None else args.data_seed)
    if is_small and settings.recipe == "fast" and old is None:
        logger.info("On so few sentences, `--recipe few-shot` is likely to do better. It downloads an encoder.")
    if "validation" not in corpus:
        logger.info("There is no validation data, so the last epoch's model is kept.")
        args.eval_strategy, args.load_best_model_at_end, args.metric_for_best_model = IntervalStrategy.NO, False, None
    set_seed(args.seed)
    if settings.format_version == 1:  # such a run read words, cut at the gold spans
        corpus["train"], schema = [replace(one, slots=None, expected_slots=()) for one in corpus["train"]], Schema()
    else:
        schema = training_schema(settings.data, declarations, corpus["train"], old)
    model, tokenizer = build(settings, corpus["train"], schema, old)
    if args.push_to_hub:
        warn_of_lists(schema)
    try:
        trainer = SluTrainer(
            model, args, None, corpus["train"], corpus.get("validation"), tokenizer, callbacks=callbacks
        )
    except RuntimeError as error:  # how the Trainer says that a flag needs another package
        raise ValueError(str(error)) from error
    if "true_label_probability" in settings.given and not model.config._feeds_labels:
        logger.warning("--true_label_probability has no effect on a model without label feedback.")
    trainer.record, trainer._off_topic = _record(settings), off_topic
    if model.config.labels == [OUTSIDE] and not rule_labels(schema, model.scheme):
        logger.warning("The training data marks no slots, so the model will find none.")
    size = f"{counted(len(corpus['train']), 'utterance')}, in {counted(args.world_size, 'process', 'processes')}"
    logger.info(f"Training {model.config.model_type} on {size}.")
    trainer.train()
    if old is None and trainer.state.global_step < _FEW_STEPS and (trainer._network_matters or not args.min_steps):
        logger.warning(
            f"Training took only {counted(trainer.state.global_step, 'step')}, and a new model needs hundreds. "
            "Raise --num_train_epochs or --max_steps, or leave both out."
        )

    if trainer.is_world_process_zero():
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        tagger = tagger_of(model, tokenizer)
        for split in ("validation", "test"):
            if split in corpus:
                trainer.record.scores[split] = Assessment.of(tagger, corpus[split]).scores()
    trainer.save_model()  # and push, if that was asked for
    trainer.accelerator.wait_for_everyone()
    return trainer


def _record(settings: Settings) -> RunRecord:
    def public(name: object) -> str | None:
        return name if isinstance(name, str) and (name in CORPORA or not Path(name).expanduser().exists()) else None

    data, model = settings.data, settings.model
    dataset = None if data.train_file else public("demo" if data.dataset is None else data.dataset)
    return RunRecord(dataset, public(model.model_name_or_path or model.encoder), settings.recipe)
