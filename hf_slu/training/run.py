"""One whole training run, from settings to a saved model with its card."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import EarlyStoppingCallback, TrainerCallback

from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.tagging.assistant_text import rule_labels
from hf_slu.assistant.training.sentence_tuning import warn_of_unused_settings
from hf_slu.core.data.loading import CORPORA
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.training.card import RunRecord
from hf_slu.core.training.trainer import SluTrainer
from hf_slu.training.plan import Plan
from hf_slu.training.settings import Settings

logger = logging.getLogger(__name__)
_FEW_STEPS = 50


def train(recipe: str | None = None, *, callbacks: list[TrainerCallback] | None = None, **flags: Any) -> SluTrainer:
    """What `hf-slu train` does, with its flags as keywords. `dataset` may also be a `DatasetDict`.

    The returned trainer has the `model`, its tokenizer as `processing_class`, and `record.scores` for each split.
    """
    stops_early = any(isinstance(one, EarlyStoppingCallback) for one in callbacks or ())
    plan = Plan(recipe, {"do_eval": stops_early or None, **flags})
    settings = plan.settings()
    if plan.is_small and settings.recipe == "fast" and plan.old is None:
        logger.info("On so few sentences, `--recipe small` is likely to do better. It downloads an English encoder.")
    trainer, corpus = plan.trainer(settings, plan.corpus, callbacks)
    model, args, schema = trainer.model, trainer.args, trainer.processing_class.preprocessor.schema
    trainer.record = _record(settings)
    if args.push_to_hub:
        trainer.processing_class.preprocessor.before_upload()
    if "true_label_probability" in settings.given and not model.config.feeds_labels:
        logger.warning("--true_label_probability has no effect on a model without label feedback.")
    if settings.model.encoder and model.config.intents and plan.old is None:
        warn_of_unused_settings(settings.model.encoder)
    if model.config.labels == [OUTSIDE] and not rule_labels(schema, model.scheme):
        logger.warning("The training data marks no slots, so the model will find none.")
    added = " (with any made from the tools' descriptions and enums)" if model.config.tools else ""
    size = f"{counted(len(corpus['train']), 'utterance')}{added}, in {counted(args.world_size, 'process', 'processes')}"
    kept = "" if "validation" in corpus else " There is no validation data, so the last epoch's model is kept."
    logger.info(f"Training {model.config.model_type} on {size}.{kept}")
    trainer.train()
    if plan.old is None and trainer.state.global_step < _FEW_STEPS and (trainer._network_matters or not args.min_steps):
        logger.warning(
            f"Training took only {counted(trainer.state.global_step, 'step')}, and a new model needs hundreds. "
            "Raise --num_train_epochs or --max_steps, or leave both out."
        )

    if trainer.is_world_process_zero():
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        tagger = model.tagger(trainer.processing_class)
        for split in ("validation", "test"):
            if split in corpus:
                rows = (
                    list(map(_as_calls, corpus[split]))
                    if split == "validation" and model.config.tools
                    else corpus[split]
                )
                trainer.record.scores[split] = Assessment.of(tagger, rows).scores()
    trainer.save_model()  # and push, if that was asked for
    trainer.accelerator.wait_for_everyone()
    return trainer


def _as_calls(row: Utterance) -> Utterance:
    """Without the spans that training guessed for its values."""
    return row if row.calls is None else replace(row, tags=[OUTSIDE] * len(row.tags), slots=[], commands=None)


def _record(settings: Settings) -> RunRecord:
    def public(name: object) -> str | None:
        return name if isinstance(name, str) and (name in CORPORA or not Path(name).expanduser().exists()) else None

    data, model = settings.data, settings.model
    dataset = None if data.train_file else public("demo" if data.dataset is None else data.dataset)
    return RunRecord(dataset, public(model.model_name_or_path or model.encoder), settings.recipe)
