"""Noravesh's BERT-LSTM-CRF (2023): the LSTM-CRF, with a pretrained encoder's states in place of learned word vectors.

In the paper the encoder is frozen, and a word is the last layer's state on its first subword. `projection_size` reads
three layers instead, which suits small data. `layers/encoder_words.py` has both.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel

from hf_slu.core.models.base import Batches, SluModel
from hf_slu.core.models.configuration import SluConfig, flag
from hf_slu.core.models.layers.decoder import CrfDecoder
from hf_slu.core.models.layers.encoder_memory import Memory
from hf_slu.core.models.layers.encoder_words import Encoded, EncoderWords, Moments, Projection
from hf_slu.core.models.layers.features import Lstm
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.models.layers.windows import Window
from hf_slu.core.tokenization import SluTokenizer

_SAMPLED_BATCHES = 50  # on which an encoder's states are standardised


class BertLstmCrfConfig(SluConfig):
    """The configuration of a BERT-LSTM-CRF. `SluConfig` has the shared fields.

    Args:
        encoder_config: The configuration of any `AutoModel` encoder.
        freeze_encoder: Whether the encoder stays fixed, as in the paper.
        hidden_size: The width of the LSTM, in each direction.
        bidirectional: Whether it reads in both directions.
        num_layers: The number of the LSTM's layers, with `dropout` between them.
        projection_size: The width to which three of the encoder's layers are narrowed, or 0 for the last as it is.
        window_size: The most tokens that the encoder reads at once.
        num_prefix_tokens: The special tokens before a text, which each window repeats.
        num_suffix_tokens: Those after it.

    Example:
        >>> BertLstmCrfConfig(encoder_config={"model_type": "distilbert"}).encoder_config.hidden_size
        768
    """

    model_type: ClassVar[str] = "bert-lstm-crf"
    sub_configs: ClassVar[dict[str, type]] = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    freeze_encoder: bool = flag(False, "Keep the whole encoder fixed.", adjustable=True)
    hidden_size: int = flag(128, "The width of the recurrent layer, in each direction.", 1)
    bidirectional: bool = flag(True, "Read the sentence in both directions.")
    num_layers: int = flag(1, "The number of layers of the LSTM.", 1)
    projection_size: int = flag(
        0, "Read three of the encoder's layers, narrowed to this width; 0 reads the last layer as it is.", 0
    )
    window_size: int = flag(512, "The most tokens that the encoder reads at once. Longer texts get several windows.")
    num_prefix_tokens: int = 1
    num_suffix_tokens: int = 1

    def __post_init__(self, **kwargs: object) -> None:
        if not isinstance(self.encoder_config, PreTrainedConfig):
            self.encoder_config = AutoConfig.for_model(**(self.encoder_config or {"model_type": "bert"}))
        # Or transformers would clear a loaded encoder's choice, and that encoder would then attend to padding.
        kwargs.setdefault("attn_implementation", self.encoder_config._attn_implementation)
        super().__post_init__(**kwargs)
        smallest = self.num_prefix_tokens + self.num_suffix_tokens + 2  # windows must be able to overlap
        if self.window_size < smallest:
            raise ValueError(f"window_size must be at least {smallest}; got {self.window_size}.")

    @property
    def window(self) -> Window:
        return Window(self.window_size, self.num_prefix_tokens, self.num_suffix_tokens)


@dataclass
class EncoderSources:
    encoder: str = flag("", "The pretrained encoder: a Hub id or a folder.")


class BertLstmCrfForTokenClassification(SluModel):
    """A pretrained encoder, an LSTM and a CRF. `from_encoder` makes a new one.

    Args:
        config: Its sizes and labels.
        encoder: A loaded encoder. Without one, it is built from the config with random weights.

    Example:
        >>> labels = {0: "O", 1: "B-city"}
        >>> model = BertLstmCrfForTokenClassification.from_encoder(
        ...     "sentence-transformers/all-MiniLM-L6-v2", id2label=labels, freeze_encoder=True
        ... )  # doctest: +SKIP
    """

    config: BertLstmCrfConfig
    sources_class = EncoderSources
    added_vector_scale = 5.0  # an encoder's states are far longer than a new embedding's vectors
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: BertLstmCrfConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config) if encoder is None else encoder
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # nothing reads it, and DDP wants no unused weights
        self.encoder_words = EncoderWords(config)
        width = self.encoder_words.width
        self.projection = Projection(width, config.projection_size, config.dropout) if config.projection_size else None
        vector_size = (config.projection_size or width) + config.character_size
        self.lstm = Lstm(vector_size, config.hidden_size, config.bidirectional, config.num_layers, config.dropout)
        self.decoder = CrfDecoder(config, emissions=nn.Linear(self.lstm.output_size, config.num_labels))
        self.finish_init(vector_size, self.lstm.output_size)
        self.train()  # a loaded encoder arrives in eval mode

    def word_vectors(self, input_ids: Tensor, layout: Layout) -> tuple[Tensor, Tensor | None]:
        if not layout.has_word_starts and getattr(self.config, "tokenizer_id", None):  # it was trained on whole words
            raise ValueError(
                "This model labels words, not subwords, so it needs its tokenizer's `word_starts`. "
                "Pass all that the tokenizer returns, as in model(**batch)."
            )
        with_sums = not self.training or self.extension.reads_state_sums(self)
        states, sums = self._encoded(input_ids, layout, keep=not self.training, with_sums=with_sums)
        return states if self.projection is None else self.projection(states), sums

    def contextualise(self, vectors: Tensor, layout: Layout) -> Tensor:
        return self.dropout(self.lstm(vectors, layout.words.lengths, layout.record))

    @classmethod
    def from_encoder(cls, encoder: str, **settings: object) -> Self:
        """A new tagger on a pretrained encoder.

        Args:
            encoder: Its Hub id or folder. It must have safetensors weights.
            settings: Fields of the config.
        """
        from hf_slu.core.models.pretrained_encoder import load_encoder

        loaded, encoder_settings = load_encoder(encoder)
        return cls(cls.config_class(encoder_config=loaded.config, **{**encoder_settings, **settings}), loaded)

    @classmethod
    def new_tokenizer(cls, sources: EncoderSources) -> SluTokenizer:
        if not sources.encoder:
            raise ValueError("bert-lstm-crf needs an --encoder.")
        return SluTokenizer.from_encoder(sources.encoder, [], [])

    @classmethod
    def new(cls, sources: EncoderSources, tokenizer: SluTokenizer, settings: Mapping[str, object]) -> Self:
        return cls.from_encoder(sources.encoder, **settings)

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)

    def resize_token_embeddings(
        self, new_num_tokens: int | None = None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Embedding:
        """As in transformers. The new size goes into `encoder_config`."""
        embeddings: nn.Embedding = self.encoder.resize_token_embeddings(
            new_num_tokens, pad_to_multiple_of, mean_resizing
        )
        self.config.encoder_config.vocab_size = embeddings.num_embeddings
        return embeddings

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.encoder.parameters()

    def freeze(self) -> None:
        super().freeze()
        if self.config.freeze_encoder:
            self.encoder.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder has no dropout."""
        super().train(mode)
        if self._encoder_is_frozen():
            self.encoder.eval()
        return self

    @torch.no_grad()
    def cache_encoder(self, batches: Batches, memory: Memory | None, summarised: Batches = ()) -> None:
        if not self.config.freeze_encoder:
            return
        self.encoder_words.memory = memory if self._encoder_is_frozen() else None
        for batch in summarised:
            if not self.encoder_words.has_room:
                break
            self._read_words(batch, with_sums=True)
        moments = Moments(self.encoder_words.width)
        for index, batch in enumerate(batches):
            is_sampled = self.projection is not None and index < _SAMPLED_BATCHES
            if not (is_sampled or self.encoder_words.has_room):
                break
            states = self._read_words(batch, with_sums=self.extension.reads_state_sums(self))
            if is_sampled:
                moments.add(states)
        if self.projection is not None:
            self.projection.standardise(moments)

    def _read_words(self, batch: Mapping[str, Tensor], with_sums: bool) -> Tensor:
        """Add a batch to the memory, and return the states of its words, (words, width)."""
        layout = Layout(batch["attention_mask"], batch["word_starts"], batch["skip_mask"])
        return self._encoded(batch["input_ids"], layout, keep=True, with_sums=with_sums).states[layout.words.mask]

    def _encoder_is_frozen(self) -> bool:
        """An adapter, such as LoRA, adds trainable weights to a frozen encoder."""
        return self.config.freeze_encoder and not any(weight.requires_grad for weight in self.encoder.parameters())

    def _encoded(self, input_ids: Tensor, layout: Layout, keep: bool, with_sums: bool) -> Encoded:
        sum_each_word = self.intent_head is not None and self.intent_head.labels_each_word
        return self.encoder_words(
            self.encoder, input_ids, layout, keep=keep, with_sums=with_sums, sum_each_word=sum_each_word
        )
