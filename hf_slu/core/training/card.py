"""The model card that every run writes. It holds no local paths, and no training sentences unless asked."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.provenance import FEWEST_FOR_VALIDATION, VALIDATION_CAVEAT, figures, fingerprint
from hf_slu.core.models.base import SluModel
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.saving.hub import usage_line
from hf_slu.core.text.words import MAX_CHARACTERS, MAX_TOKENS
from hf_slu.core.training.arguments import SluTrainingArguments

_TEMPLATE = Path(__file__).with_name("card_template.md")
_SCORES = (
    "call_accuracy",
    "command_accuracy",
    "wrong_actions",
    "answered_at_95",
    "slot_f1",
    "slot_precision",
    "slot_recall",
    "tag_accuracy",
    "meta_tag_accuracy",
    "value_accuracy",
    "intent_accuracy",
    "sentence_accuracy",
    "slot_calibration_error",
    "intent_calibration_error",
    "call_calibration_error",
)
_TRAINING_SETTINGS = (
    "seed optim learning_rate encoder_learning_rate lr_scheduler_type warmup_steps lr_decay_epochs lr_decay_factor "
    "num_train_epochs per_device_train_batch_size gradient_accumulation_steps world_size weight_decay l2_penalty "
    "max_grad_norm max_grad_value label_smoothing_factor slot_swap_probability "
    "swapped_words miss_margin intent_tuning_epochs bf16 fp16"
)
_SAMPLING_SETTINGS = "true_label_probability sampling_schedule own_label"
_NOT_SETTINGS = {
    "num_intent_centres",
    "num_centre_ngrams",
    "num_negation_features",
    "constants",
    "hints",
    "closed_hints",
    "patterned_slots",
    "scripts",
    "intents",
    "intent_slots",
    "tools",
    "encoder_config",
    "format_version",
    "num_seen_values",
    "num_label_trigrams",
}


@dataclass
class RunRecord:
    """What the card says beyond what the Trainer knows."""

    dataset: str | None = None  # a corpus name or Hub id; never a path
    base_model: str | None = None
    recipe: str | None = None
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each split

    def believable_scores(self) -> dict[str, dict[str, Any]]:
        """Less those of a few sentences that also chose the checkpoint."""
        return {
            split: scores
            for split, scores in self.scores.items()
            if split != "validation" or scores["utterances"] >= FEWEST_FOR_VALIDATION
        }


def run_settings(config: SluConfig, args: SluTrainingArguments) -> dict[str, Any]:
    """The settings that shape a model, as plain values. None of them is a path."""
    names = (
        _TRAINING_SETTINGS.split()
        + (_SAMPLING_SETTINGS.split() if config.feeds_labels else [])
        + ["intent_tuning_temperature"] * bool(args.intent_tuning_epochs)
        + ["made_up_rows"] * config.commands
    )
    own_fields = [setting.name for setting in config.settings()]
    settings = {name: vars(config)[name] for name in own_fields if name in vars(config) and name not in _NOT_SETTINGS}
    settings.update({name: getattr(getattr(args, name), "value", getattr(args, name)) for name in names})
    return {name: value for name, value in settings.items() if value is not None}


def write_card(
    path: Path,
    model: SluModel,
    args: SluTrainingArguments,
    state: Any,
    utterances: Sequence[Utterance],
    record: RunRecord,
) -> None:
    config, scheme = model.config, model.scheme
    task = "slot-filling" if scheme.has_spans else "semantic-tagging"
    name = (args.hub_model_id or f"{config.model_type}-{record.dataset or 'tagger'}").rpartition("/")[2]
    believable = record.believable_scores() if record.scores else _logged_scores(state)
    scores = {
        split: {metric: round(values[metric], 4) for metric in _SCORES if metric in figures(values)}
        for split, values in believable.items()
    }
    dataset = record.dataset or "private"
    results = [
        EvalResult("token-classification", dataset, dataset, metric, value, task_name=task, dataset_split=split)
        for split, values in scores.items()
        for metric, value in values.items()
    ]
    data = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag="token-classification",
        tags=["hf-slu", task, config.model_type],
        datasets=[record.dataset] if record.dataset not in (None, "demo") else None,
        base_model=record.base_model,
        eval_results=results or None,
    )
    card = ModelCard.from_template(
        data,
        template_str=_TEMPLATE.read_text(encoding="utf-8"),
        name=name,
        config=config,
        task=task,
        usage=usage_line("."),
        record=record,
        scores=scores,
        details=believable,
        flattered=VALIDATION_CAVEAT,
        metrics=[metric for metric in _SCORES if any(metric in values for values in scores.values())],
        labels=scheme.slot_names if scheme.has_spans else scheme.labels,
        settings=run_settings(config, args),
        utterances=len(utterances),
        fingerprint=getattr(config, "data_fingerprint", None) or fingerprint(utterances),
        examples=[utterance.text for utterance in utterances[: args.card_examples]],
        steps=state.global_step,
        limits=f"{MAX_CHARACTERS:,} characters or {MAX_TOKENS:,} tokens",
        text=_as_text,
    )
    card.save(path)


def _logged_scores(state: Any) -> dict[str, dict[str, Any]]:
    """The validation scores of the checkpoint that was kept."""
    step = state.best_global_step if state.best_model_checkpoint else state.global_step
    logs = [log for log in state.log_history if "eval_score" in log and log["step"] == step]
    return {"validation": {name.removeprefix("eval_"): value for name, value in logs[-1].items()}} if logs else {}


def _as_text(value: str) -> str:
    """Users' text, made inert in Markdown and HTML."""
    escaped = html.escape(" ".join(value.split()), quote=False)
    return re.sub(
        r"[\\`*\[\]|~$@:]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]|(?<=www)\.", lambda mark: f"&#{ord(mark[0])};", escaped
    )
