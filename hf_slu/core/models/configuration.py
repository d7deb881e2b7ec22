"""Configurations of the three models. A field made by `_flag` is also a flag of `hf-slu train`."""

from collections.abc import Iterable, Mapping
from dataclasses import field, fields
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, get_args, get_origin

from transformers import AutoConfig, PreTrainedConfig

from hf_slu.assistant.constants import Constants
from hf_slu.core.saving.remote_code import ENTRY_POINTS, flatten_saved_code
from hf_slu.core.saving.visibility import PrivateByDefault

FORMAT_VERSION = 4
FEEDBACKS = ("label", "none", "jordan", "hybrid")


def _flag(default: Any, description: str, low: float | None = None, high: float | None = None, **metadata: Any) -> Any:
    """With `adjustable=True`, it may change in a trained model, since no weight's shape depends on it."""
    return field(default=default, metadata={"help": description, "low": low, "high": high, **metadata})


def _hidden_size(default: int) -> Any:
    return _flag(default, "The width of the recurrent layer, in each direction.", 1)


def _bidirectional(default: bool) -> Any:
    return _flag(default, "Read the sentence in both directions.")


def _dropout(default: float) -> Any:
    return _flag(default, "Dropout on word features.", 0, 1, adjustable=True)


class SluConfig(PrivateByDefault, PreTrainedConfig):
    """What all three models share. These fields are learned from the data; the others describe themselves.

    Args:
        format_version: The version of the saved format.
        intents: The intent labels. With none, the model has no intent head.
        intent_slots: For each intent, the slot names seen with it in training.
        intent_threshold: The automatic threshold. A model that has one keeps some probability for "none of these".
        hints: The lists, patterns and expected slots that the model is told about, as in its tokenizer.
        closed_hints: Those that training never hides, because nothing else is a value.
        patterned_slots: The labels that have a pattern, and whose every example was a whole match.
        slot_temperature: Divides path scores. It changes probabilities, and never the best path.
        intent_temperature: Divides intent scores.
        num_seen_values: How many hashes of training slot values the model stores, for scores on unseen values.
        num_intent_centres: The sentences that the intent kernel stores; with none, the model has no kernel.
        num_centre_ngrams: The hashed n-grams of all of them.
        scripts: The writing systems of the training data, whose subwords a trimmed export keeps.
        tools: Each tool's name, description and JSON Schema, with how its arguments were learned.
        num_choices: The kernel's columns for what commands imply of those arguments.
        num_negation_features: The size of the detector of negation, which a model with commands does without.
        constants: The tuned numbers that its answers depend on. Those left out have the values of format 2.
    """

    _auto_class: ClassVar[str | None] = "AutoConfig"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["intent_logits"]

    format_version: int = FORMAT_VERSION
    intents: list[str] = field(default_factory=list)
    intent_slots: dict[str, list[str]] = field(default_factory=dict)
    intent_threshold: float | None = None
    hints: list[str] = field(default_factory=list)
    closed_hints: list[str] = field(default_factory=list)
    patterned_slots: list[str] = field(default_factory=list)
    slot_temperature: float = field(default=1.0, metadata={"low": 1e-3})
    intent_temperature: float = field(default=1.0, metadata={"low": 1e-3})
    num_seen_values: int = 0
    num_intent_centres: int = 0
    num_centre_ngrams: int = 0
    scripts: list[str] = field(default_factory=list)
    tools: list[dict[str, Any]] = field(default_factory=list)
    num_choices: int = 0
    num_negation_features: int = 0
    constants: dict[str, Any] = field(default_factory=dict)

    commands: bool = _flag(
        False,
        "Teach that a text may hold several commands, or none. On for commands or calls in the data.",
        adjustable=True,
    )
    intent_loss_weight: float = _flag(1.0, "The weight of the intent loss beside the slot loss.", 0, adjustable=True)
    constrain_transitions: bool = _flag(True, "Allow only valid BIO sequences. Plain tags are never constrained.")
    dropout: float = _dropout(0.0)
    character_size: int = _flag(0, "The width of character features; 0 for none.", 0)
    freeze_embeddings: bool = _flag(False, "Keep word or subword vectors fixed.", adjustable=True)
    word_shapes: bool = _flag(False, "Tell the model about capitals and digits in each word.")
    kernel_share: float = _flag(
        0.0, "The intent kernel's share in choosing among intents; the network has the rest.", 0, 1, adjustable=True
    )
    intent_prior: bool = _flag(False, "Favour the slots that were seen with the likely intents.", adjustable=True)
    hint_dropout: float = _flag(0.3, "How often training hides a list's or pattern's matches.", 0, 1, adjustable=True)

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.format_version, Real) and self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model is saved in format {self.format_version}, and this hf-slu reads formats up to "
                f"{FORMAT_VERSION}. Upgrade hf-slu."
            )
        types = {one.name: one.type for one in fields(self) if one.name not in PreTrainedConfig.__dataclass_fields__}
        for name, kind in {**types, "id2label": dict[Any, str] | None}.items():
            if not _is_of_type(getattr(self, name), kind):
                shown = kind.__name__ if isinstance(kind, type) else kind
                raise ValueError(f"{name} must be of type {shown}; got {getattr(self, name)!r:.80}.")
        super().__post_init__(**kwargs)
        self.constants = Constants.of(self.constants, self.format_version).to_json()
        self.label2id = {label: index for index, label in enumerate(self.labels)}
        for one in fields(self):
            _check_field(one.name, getattr(self, one.name), one.metadata)

    @property
    def labels(self) -> list[str]:
        return [label for _, label in sorted((self.id2label or {}).items())]

    @property
    def feeds_labels(self) -> bool:
        """Whether scheduled sampling applies."""
        return False

    @property
    def _unused_modules(self) -> frozenset[str]:
        """Those that a model of this config does not run, and so does not carry."""
        is_rnn = isinstance(self, LabelFeedbackRnnConfig)
        has_chain = not is_rnn or self.use_crf or self.commands
        runs = {
            "vectors": False,  # read only to make a new model
            "crf_triton": False,  # chosen only by hand, to train
            "crf_numba": has_chain,
            "viterbi_numba": has_chain,
            "lstm_numba": not is_rnn,
            "label_feedback": is_rnn,
            "encoder_words": isinstance(self, BertLstmCrfConfig),
            "word_prior": getattr(self, "word_prior", 0),
            "command_chain": self.commands,
            "batch_calls": self.tools,
        }
        return frozenset(name for name, is_run in runs.items() if not is_run)

    def to_json_file(self, json_file_path: Any, *args: Any, **kwargs: Any) -> None:
        # Saving a config or a model comes through here after it has copied the code, and before it may upload it.
        flatten_saved_code(Path(json_file_path).parent, ENTRY_POINTS, self._unused_modules)
        super().to_json_file(json_file_path, *args, **kwargs)


def _is_of_type(value: Any, kind: Any) -> bool:
    """Loosely: numpy's numbers count, as do a tuple for a list and 1 for True."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(_is_of_type(value, part) for part in parts)
    if origin is dict:
        return isinstance(value, Mapping) and all(_is_of_type(item, parts[1]) for item in value.values())
    if origin is list:
        is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        return is_list and all(_is_of_type(item, parts[0]) for item in value)
    if kind is bool:
        return value in (True, False, None)
    return kind is Any or isinstance(value, {int: Integral, float: Real}.get(kind, kind))


def _check_field(name: str, value: Any, metadata: Any) -> None:
    low, high, choices = metadata.get("low"), metadata.get("high"), metadata.get("choices")
    if low is not None and not (low <= value and (high is None or value <= high)):
        bounds = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {bounds}; got {value}.")
    if choices is not None and value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


class WordLevelConfig(SluConfig):
    """What the two models with their own word vectors share."""

    vocab_size: int = 2
    embedding_size: int = _flag(100, "The width of word vectors.", 1)
    word_dropout: float = _flag(0.0, "How often training replaces a word by the unknown word.", 0, 1, adjustable=True)
    word_prior: float = _flag(
        0.0, "How much to favour the tags that training had on a word and after its neighbour.", 0
    )
    rare_word_dropout: float = _flag(
        0.0, "With a value a, also replace a word seen n times a / (a + n) of the time.", 0, adjustable=True
    )


class LabelFeedbackRnnConfig(WordLevelConfig):
    """Liu and Lane's RNN, and the systems that they compare it with.

    Args:
        feedback: What the hidden layer gets from the word before: its state and a vector for its "label" (eq. 9),
            its state alone ("none": Elman), its label probabilities alone ("jordan"), or both ("hybrid").
        num_label_trigrams: The number of distinct trigrams that the model stores.
    """

    model_type: ClassVar[str] = "label-feedback-rnn"

    hidden_size: int = _hidden_size(200)
    label_embedding_size: int = _flag(50, "The width of label vectors.", 1)
    context_window: int = _flag(4, "The words seen on each side.", 0)
    dropout: float = _dropout(0.2)
    feedback: str = _flag("label", "What is fed back; none is Elman's network.", choices=FEEDBACKS)
    use_crf: bool = _flag(False, "Decode the Elman network with a CRF (the recurrent CRF).")
    num_beams: int = _flag(8, "The beam width.", 1, adjustable=True)
    label_lm_weight: float = _flag(0.0, "The weight of a trigram label model in decoding (eq. 5).", 0, adjustable=True)
    num_label_trigrams: int = 0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.use_crf and (self.feedback == "label" or self.label_lm_weight):
            raise ValueError(
                "A CRF cannot be combined with label feedback or a label language model. Use feedback none."
            )

    @property
    def feeds_labels(self) -> bool:
        return self.feedback == "label"


class LstmCrfConfig(WordLevelConfig):
    """Noravesh's LSTM-CRF."""

    model_type: ClassVar[str] = "lstm-crf"

    hidden_size: int = _hidden_size(50)
    bidirectional: bool = _bidirectional(False)


class BertLstmCrfConfig(SluConfig):
    """Noravesh's BERT-LSTM-CRF.

    Args:
        encoder_config: The configuration of any `AutoModel` encoder.
        num_prefix_tokens: The special tokens before a text, which each window repeats.
        num_suffix_tokens: Those after it.
    """

    model_type: ClassVar[str] = "bert-lstm-crf"
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    freeze_encoder: bool = _flag(False, "Keep the whole encoder fixed.", adjustable=True)
    hidden_size: int = _hidden_size(128)
    bidirectional: bool = _bidirectional(True)
    projection_size: int = _flag(
        0, "Read three of the encoder's layers, narrowed to this width; 0 reads the last layer as it is.", 0
    )
    window_size: int = _flag(512, "The most tokens that the encoder reads at once. Longer texts get several windows.")
    num_prefix_tokens: int = 1
    num_suffix_tokens: int = 1

    def __post_init__(self, **kwargs: Any) -> None:
        if not isinstance(self.encoder_config, PreTrainedConfig):
            self.encoder_config = AutoConfig.for_model(**(self.encoder_config or {"model_type": "bert"}))
        super().__post_init__(**kwargs)
        _check_field("window_size", self.window_size, {"low": self.num_prefix_tokens + self.num_suffix_tokens + 2})
