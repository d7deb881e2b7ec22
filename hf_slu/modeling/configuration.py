"""Configurations of the three models."""

from dataclasses import field
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

FORMAT_VERSION = 1
FEEDBACKS = ("label", "none", "jordan", "hybrid")


class SluConfig(PreTrainedConfig):
    """What all three models share.

    Args:
        format_version: The version of the saved format.
        intents: The intent labels. With none, the model has no intent head.
        intent_slots: For each intent, the slot names seen with it in training.
        intent_loss_weight: The weight of an utterance's intent loss beside its slot loss.
        constrain_transitions: Whether `I-x` may follow only `B-x` or `I-x`. Plain tags are never constrained.
        dropout: Dropout on word features.
        character_size: The width of the character features; 0 for none.
        freeze_embeddings: Whether the word (or subword) vectors stay fixed.
        slot_temperature: Divides path scores. It changes probabilities, and never the best path.
        intent_temperature: Divides intent scores.
        num_seen_values: How many hashes of training slot values the model stores, for scores on unseen values.
    """

    _auto_class: ClassVar[str | None] = "AutoConfig"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["intent_logits"]

    format_version: int = FORMAT_VERSION
    intents: list[str] = field(default_factory=list)
    intent_slots: dict[str, list[str]] = field(default_factory=dict)
    intent_loss_weight: float = 1.0
    constrain_transitions: bool = True
    dropout: float = 0.0
    character_size: int = 0
    freeze_embeddings: bool = False
    slot_temperature: float = 1.0
    intent_temperature: float = 1.0
    num_seen_values: int = 0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model is saved in format {self.format_version}, and this hf-slu reads formats up to "
                f"{FORMAT_VERSION}. Upgrade hf-slu."
            )
        super().__post_init__(**kwargs)
        self.label2id = {label: index for index, label in enumerate(self.labels)}
        self._require_within(0, 1, "dropout")
        self._require_within(0, None, "character_size", "intent_loss_weight")
        self._require_within(1e-3, None, "slot_temperature", "intent_temperature")

    @property
    def labels(self) -> list[str]:
        return [label for _, label in sorted((self.id2label or {}).items())]

    def _require_within(self, low: float, high: float | None, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if value < low or (high is not None and value > high):
                bounds = f"at least {low}" if high is None else f"from {low} to {high}"
                raise ValueError(f"{name} must be {bounds}; got {value}.")


class WordLevelConfig(SluConfig):
    """What the two models with their own word vectors share.

    Args:
        word_dropout: The probability that training replaces a word by the unknown word.
        rare_word_dropout: With a value a, a word seen n times is also replaced with probability a / (a + n).
    """

    vocab_size: int = 2
    embedding_size: int = 100
    word_dropout: float = 0.0
    rare_word_dropout: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self._require_within(1, None, "embedding_size", "hidden_size")
        self._require_within(0, 1, "word_dropout")
        self._require_within(0, None, "rare_word_dropout")


class LabelFeedbackRnnConfig(WordLevelConfig):
    """Liu and Lane's RNN, and the systems that they compare it with.

    Args:
        context_window: The words seen on each side.
        feedback: What the hidden layer gets from the word before: its state and a vector for its "label" (eq. 9),
            its state alone ("none": Elman), its label probabilities alone ("jordan"), or both ("hybrid").
        use_crf: Whether a CRF decodes the Elman network's scores (the recurrent CRF).
        num_beams: The default beam width.
        label_lm_weight: The weight alpha of a trigram label language model in decoding (eq. 5); 0 for none.
        num_label_trigrams: The number of distinct trigrams that the model stores.
    """

    model_type: ClassVar[str] = "label-feedback-rnn"

    hidden_size: int = 200
    label_embedding_size: int = 50
    context_window: int = 4
    dropout: float = 0.2
    feedback: str = "label"
    use_crf: bool = False
    num_beams: int = 8
    label_lm_weight: float = 0.0
    num_label_trigrams: int = 0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self._require_within(1, None, "label_embedding_size", "num_beams")
        self._require_within(0, None, "context_window", "label_lm_weight")
        if self.feedback not in FEEDBACKS:
            raise ValueError(f"feedback must be one of {', '.join(FEEDBACKS)}; got {self.feedback!r}.")
        if self.use_crf and (self.feedback == "label" or self.label_lm_weight):
            raise ValueError(
                "A CRF cannot be combined with label feedback or a label language model. Use feedback none."
            )


class LstmCrfConfig(WordLevelConfig):
    """Noravesh's LSTM-CRF. `hidden_size` is the width of each direction."""

    model_type: ClassVar[str] = "lstm-crf"

    hidden_size: int = 50
    bidirectional: bool = False


class BertLstmCrfConfig(SluConfig):
    """Noravesh's BERT-LSTM-CRF.

    Args:
        encoder_config: The configuration of any `AutoModel` encoder.
        window_size: The most tokens that the encoder reads at once. Longer texts get overlapping windows.
        num_prefix_tokens: The special tokens before a text, which each window repeats.
        num_suffix_tokens: Those after it.
    """

    model_type: ClassVar[str] = "bert-lstm-crf"
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    freeze_encoder: bool = False
    hidden_size: int = 128
    bidirectional: bool = True
    window_size: int = 512
    num_prefix_tokens: int = 1
    num_suffix_tokens: int = 1

    def __post_init__(self, **kwargs: Any) -> None:
        if not isinstance(self.encoder_config, PreTrainedConfig):
            self.encoder_config = AutoConfig.for_model(**(self.encoder_config or {"model_type": "bert"}))
        super().__post_init__(**kwargs)
        self._require_within(1, None, "hidden_size")
        self._require_within(self.num_prefix_tokens + self.num_suffix_tokens + 2, None, "window_size")
