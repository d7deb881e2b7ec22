"""Slot filling and semantic tagging for Hugging Face. Importing it registers the models and pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_slu.registration import register_with_transformers as _register_with_transformers

if TYPE_CHECKING:
    from hf_slu.crf.layer import CRF as CRF
    from hf_slu.data.corpus import load_corpus as load_corpus
    from hf_slu.evaluation.assessment import evaluate_model as evaluate_model
    from hf_slu.evaluation.metrics import IntentAccuracy as IntentAccuracy
    from hf_slu.evaluation.metrics import TaggingMetric as TaggingMetric
    from hf_slu.grammar.typed_text import read_value as read_value
    from hf_slu.loading import load as load
    from hf_slu.modeling.configuration import BertLstmCrfConfig as BertLstmCrfConfig
    from hf_slu.modeling.configuration import LabelFeedbackRnnConfig as LabelFeedbackRnnConfig
    from hf_slu.modeling.configuration import LstmCrfConfig as LstmCrfConfig
    from hf_slu.modeling.models import BertLstmCrfForTokenClassification as BertLstmCrfForTokenClassification
    from hf_slu.modeling.models import LabelFeedbackRnnForTokenClassification as LabelFeedbackRnnForTokenClassification
    from hf_slu.modeling.models import LstmCrfForTokenClassification as LstmCrfForTokenClassification
    from hf_slu.modeling.tokenization import SluTokenizer as SluTokenizer
    from hf_slu.training.arguments import SluTrainingArguments as SluTrainingArguments
    from hf_slu.training.cross_validation import cross_validate as cross_validate
    from hf_slu.training.loop.trainer import SluTrainer as SluTrainer
    from hf_slu.training.rows.collator import SluCollator as SluCollator
    from hf_slu.training.run import train as train

__version__ = "0.1.0"

# Each name is imported when it is first used, so that a program waits only for what it needs.
_HOMES = {
    "BertLstmCrfConfig": "modeling.configuration",
    "BertLstmCrfForTokenClassification": "modeling.models",
    "CRF": "crf.layer",
    "IntentAccuracy": "evaluation.metrics",
    "LabelFeedbackRnnConfig": "modeling.configuration",
    "LabelFeedbackRnnForTokenClassification": "modeling.models",
    "LstmCrfConfig": "modeling.configuration",
    "LstmCrfForTokenClassification": "modeling.models",
    "SluCollator": "training.rows.collator",
    "SluTokenizer": "modeling.tokenization",
    "SluTrainer": "training.loop.trainer",
    "SluTrainingArguments": "training.arguments",
    "TaggingMetric": "evaluation.metrics",
    "cross_validate": "training.cross_validation",
    "evaluate_model": "evaluation.assessment",
    "load": "loading",
    "load_corpus": "data.corpus",
    "read_value": "grammar.typed_text",
    "train": "training.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hf_slu' has no attribute {name!r}")
    return getattr(import_module(f"hf_slu.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


_register_with_transformers()
