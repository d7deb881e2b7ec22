"""Slot filling and semantic tagging for Hugging Face. Importing it registers the models and pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_slu.registration import register_extensions as _register_extensions
from hf_slu.registration import register_with_transformers as _register_with_transformers

if TYPE_CHECKING:
    from hf_slu.assistant.evaluation.assessment import evaluate_model as evaluate_model
    from hf_slu.assistant.grammar.typed_text import read_value as read_value
    from hf_slu.assistant.loading import load as load
    from hf_slu.core.crf.layer import CRF as CRF
    from hf_slu.core.data.loading import load_corpus as load_corpus
    from hf_slu.core.metrics.metrics import IntentAccuracy as IntentAccuracy
    from hf_slu.core.metrics.metrics import TaggingMetric as TaggingMetric
    from hf_slu.core.models.bert_lstm_crf import BertLstmCrfConfig as BertLstmCrfConfig
    from hf_slu.core.models.bert_lstm_crf import BertLstmCrfForTokenClassification as BertLstmCrfForTokenClassification
    from hf_slu.core.models.label_feedback_rnn import LabelFeedbackRnnConfig as LabelFeedbackRnnConfig
    from hf_slu.core.models.label_feedback_rnn import (
        LabelFeedbackRnnForTokenClassification as LabelFeedbackRnnForTokenClassification,
    )
    from hf_slu.core.models.lstm_crf import LstmCrfConfig as LstmCrfConfig
    from hf_slu.core.models.lstm_crf import LstmCrfForTokenClassification as LstmCrfForTokenClassification
    from hf_slu.core.tokenization import SluTokenizer as SluTokenizer
    from hf_slu.core.training.arguments import SluTrainingArguments as SluTrainingArguments
    from hf_slu.core.training.collator import SluCollator as SluCollator
    from hf_slu.core.training.trainer import SluTrainer as SluTrainer
    from hf_slu.training.cross_validation import cross_validate as cross_validate
    from hf_slu.training.run import train as train

__version__ = "0.1.0"

# Each name is imported when it is first used, so that a program waits only for what it needs.
_HOMES = {
    "BertLstmCrfConfig": "core.models.bert_lstm_crf",
    "BertLstmCrfForTokenClassification": "core.models.bert_lstm_crf",
    "CRF": "core.crf.layer",
    "IntentAccuracy": "core.metrics.metrics",
    "LabelFeedbackRnnConfig": "core.models.label_feedback_rnn",
    "LabelFeedbackRnnForTokenClassification": "core.models.label_feedback_rnn",
    "LstmCrfConfig": "core.models.lstm_crf",
    "LstmCrfForTokenClassification": "core.models.lstm_crf",
    "SluCollator": "core.training.collator",
    "SluTokenizer": "core.tokenization",
    "SluTrainer": "core.training.trainer",
    "SluTrainingArguments": "core.training.arguments",
    "TaggingMetric": "core.metrics.metrics",
    "cross_validate": "training.cross_validation",
    "evaluate_model": "assistant.evaluation.assessment",
    "load": "assistant.loading",
    "load_corpus": "core.data.loading",
    "read_value": "assistant.grammar.typed_text",
    "train": "training.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hf_slu' has no attribute {name!r}")
    return getattr(import_module(f"hf_slu.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


_register_extensions()
_register_with_transformers()
