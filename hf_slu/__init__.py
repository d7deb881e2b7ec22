"""Slot filling and semantic tagging for Hugging Face. Importing it registers the models and pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from hf_slu.modeling.configuration import BertLstmCrfConfig, LabelFeedbackRnnConfig, LstmCrfConfig
from hf_slu.modeling.crf import CRF
from hf_slu.modeling.models import MODEL_CLASSES as _MODEL_CLASSES
from hf_slu.modeling.models import (
    BertLstmCrfForTokenClassification,
    LabelFeedbackRnnForTokenClassification,
    LstmCrfForTokenClassification,
)
from hf_slu.modeling.pipeline import SluPipeline as _SluPipeline
from hf_slu.modeling.tokenization import SluTokenizer

if TYPE_CHECKING:
    from hf_slu.data.corpus import load_corpus
    from hf_slu.evaluation.assessment import evaluate_model
    from hf_slu.evaluation.metrics import IntentAccuracy, TaggingMetric
    from hf_slu.training.arguments import SluTrainingArguments
    from hf_slu.training.collator import SluCollator
    from hf_slu.training.run import train
    from hf_slu.training.trainer import SluTrainer

__version__ = "0.1.0"
__all__ = [
    "CRF",
    "BertLstmCrfConfig",
    "BertLstmCrfForTokenClassification",
    "IntentAccuracy",
    "LabelFeedbackRnnConfig",
    "LabelFeedbackRnnForTokenClassification",
    "LstmCrfConfig",
    "LstmCrfForTokenClassification",
    "SluCollator",
    "SluTokenizer",
    "SluTrainer",
    "SluTrainingArguments",
    "TaggingMetric",
    "evaluate_model",
    "load_corpus",
    "train",
]

# These need `datasets`, `evaluate` or the Trainer, which a program that only tags should not wait for.
_LAZY = {
    "load_corpus": "data.corpus",
    "evaluate_model": "evaluation.assessment",
    "IntentAccuracy": "evaluation.metrics",
    "TaggingMetric": "evaluation.metrics",
    "SluTrainingArguments": "training.arguments",
    "SluCollator": "training.collator",
    "train": "training.run",
    "SluTrainer": "training.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hf_slu' has no attribute {name!r}")
    return getattr(import_module(f"hf_slu.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _register() -> None:
    for model_type, model in _MODEL_CLASSES.items():
        AutoConfig.register(model_type, model.config_class, exist_ok=True)
        AutoModelForTokenClassification.register(model.config_class, model, exist_ok=True)
        AutoTokenizer.register(model.config_class, SluTokenizer, exist_ok=True)
    for task in ("slot-filling", "semantic-tagging"):
        PIPELINE_REGISTRY.register_pipeline(task, _SluPipeline, AutoModelForTokenClassification, type="text")
    # With this, `pipeline.save_pretrained` would name the task in the config, and loading would ask for trust.
    del _SluPipeline._registered_impl


_register()
