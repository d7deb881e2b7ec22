"""The three taggers. They differ only in their word features and their decoder."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, PreTrainedModel

from hf_slu.core.models.base import SluModel
from hf_slu.core.models.configuration import BertLstmCrfConfig, LabelFeedbackRnnConfig, LstmCrfConfig, WordLevelConfig
from hf_slu.core.models.layers.decoder import CrfDecoder
from hf_slu.core.models.layers.encoder_words import EncoderWords, Memory, Projection
from hf_slu.core.models.layers.features import Lstm, WordVectors, context_windows
from hf_slu.core.models.layers.label_feedback import FeedbackDecoder, Recurrence
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.models.layers.word_prior import WordPrior
from hf_slu.core.models.vectors import load_vectors
from hf_slu.core.text.word_settings import Sentences
from hf_slu.core.tokenization import SluTokenizer

_LONGEST_WINDOW = 512
_SAMPLED_BATCHES = 50  # on which an encoder's states are standardised


@dataclass
class WordSources:
    word_vectors: str | None = field(
        default=None, metadata={"help": "A word2vec or GloVe file, or an encoder whose input embeddings to take."}
    )
    lowercase: bool = field(default=True, metadata={"help": "Lower-case the word vocabulary."})
    normalize_digits: bool = field(default=False, metadata={"help": "Turn each digit of the word vocabulary into 0."})


@dataclass
class EncoderSources:
    encoder: str = field(default="", metadata={"help": "The pretrained encoder: a Hub id or a folder."})


class _WordLevelModel(SluModel):
    sources_class = WordSources

    def __init__(self, config: WordLevelConfig) -> None:
        super().__init__(config)
        self.words = WordVectors(config)
        self.word_prior = WordPrior(config) if config.word_prior else None
        self._vector_size = config.embedding_size + config.character_size

    def get_input_embeddings(self) -> nn.Embedding:
        return self.words.embeddings

    @classmethod
    def new_tokenizer(cls, sources: WordSources) -> SluTokenizer:
        return SluTokenizer.from_words([], [], sources.lowercase, sources.normalize_digits)

    @classmethod
    def new(cls, sources: WordSources, tokenizer: SluTokenizer, settings: Mapping[str, Any]) -> Self:
        if not sources.word_vectors:
            return cls(cls.config_class(vocab_size=len(tokenizer), **settings))
        ids, vectors = load_vectors(sources.word_vectors, tokenizer)
        model = cls.new(WordSources(), tokenizer, {**settings, "embedding_size": vectors.shape[1]})
        model.get_input_embeddings().weight.data.normal_(std=float(vectors.std(correction=0)))[ids] = vectors
        return model

    def grown(self, tokenizer: SluTokenizer, settings: Mapping[str, Any]) -> Self:
        return super().grown(tokenizer, {**settings, "vocab_size": len(tokenizer)})

    def remember(self, tokenizer: SluTokenizer, words: Sentences, tags: Sentences, values: Iterable[int]) -> None:
        super().remember(tokenizer, words, tags, values)
        distinct = list(dict.fromkeys(chain.from_iterable(words)))
        encoded = tokenizer.preprocessor.words.encode([[word] for word in distinct])["input_ids"][:, 0].tolist()
        known = dict(zip(distinct, encoded, strict=True))
        ids = torch.tensor([known[word] for word in chain.from_iterable(words)], dtype=torch.long)
        self.words.counts.index_add_(0, ids, torch.ones_like(ids))
        if self.word_prior is not None:
            is_first = torch.tensor([at == 0 for one in words for at in range(len(one))], dtype=torch.bool)
            labels = ids.new_tensor([self.scheme.ids[tag] for tag in chain.from_iterable(tags)])
            self.word_prior.count(ids, is_first, labels)

    def _word_prior(self, input_ids: Tensor, layout: Layout) -> Tensor | None:
        return None if self.word_prior is None or self.training else self.word_prior(layout.words.pack(input_ids))

    def word_vectors(self, input_ids: Tensor, layout: Layout) -> tuple[Tensor, None]:
        return self.words(layout.words.pack(input_ids)), None


class LabelFeedbackRnnForTokenClassification(_WordLevelModel):
    """Liu and Lane (2015): an RNN over context windows that is fed a learned vector for the previous label."""

    config: LabelFeedbackRnnConfig

    def __init__(self, config: LabelFeedbackRnnConfig) -> None:
        super().__init__(config)
        self.input_projection = nn.Linear((2 * config.context_window + 1) * self._vector_size, config.hidden_size)  # U
        self.decoder = CrfDecoder(config, Recurrence(config)) if config.use_crf else FeedbackDecoder(config)
        self._finish_init(self._vector_size, self._vector_size + config.hidden_size)

    def _contextualise(self, vectors: Tensor, layout: Layout) -> Tensor:
        projected: Tensor = self.input_projection(
            context_windows(vectors, layout.words.mask, self.config.context_window)
        )
        return projected

    def _summarise(self, vectors: Tensor, features: Tensor) -> Tensor:
        return torch.cat([vectors, features.sigmoid()], -1)  # the hidden layer as it is before any label is fed


class _LstmCrfModel(SluModel):
    def _add_lstm_crf(self, vector_size: int, encoder_size: int = 0) -> None:
        self.lstm = Lstm(vector_size, self.config.hidden_size, self.config.bidirectional)
        self.decoder = CrfDecoder(self.config, nn.Linear(self.lstm.output_size, self.config.num_labels))
        self._finish_init(vector_size, vector_size + self.lstm.output_size, encoder_size)

    def _contextualise(self, vectors: Tensor, layout: Layout) -> Tensor:
        states: Tensor = self.dropout(self.lstm(vectors, layout.words.lengths))
        return states


class LstmCrfForTokenClassification(_WordLevelModel, _LstmCrfModel):
    """Noravesh (2023): learned word vectors, an LSTM and a CRF."""

    config: LstmCrfConfig

    def __init__(self, config: LstmCrfConfig) -> None:
        super().__init__(config)
        self._add_lstm_crf(self._vector_size)


class BertLstmCrfForTokenClassification(_LstmCrfModel):
    """Noravesh (2023): a pretrained encoder's state on each word's first subword, an LSTM and a CRF."""

    config: BertLstmCrfConfig
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    sources_class = EncoderSources
    added_vector_scale = 5.0

    def __init__(self, config: BertLstmCrfConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config) if encoder is None else encoder
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # nothing reads it, and DDP wants no unused weights
        self.encoder_words = EncoderWords(config)
        width = self.encoder_words.width
        self.projection = Projection(width, config.projection_size, config.dropout) if config.projection_size else None
        self._add_lstm_crf((config.projection_size or width) + config.character_size, config.encoder_config.hidden_size)
        self.train()

    @classmethod
    def from_encoder(cls, encoder: str, **settings: Any) -> Self:
        """A new tagger on a pretrained encoder, named by its Hub id or folder. `settings` go to the config."""
        loaded, report = AutoModel.from_pretrained(
            encoder, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        if loaded.config.is_encoder_decoder:
            raise ValueError(f"{encoder} is an encoder-decoder model. Choose an encoder, such as BERT or RoBERTa.")
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise ValueError(f"{encoder} lacks {len(missing)} of its weights, such as {missing[0]}.")
        tokenizer = AutoTokenizer.from_pretrained(encoder)
        specials = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
        # RoBERTa and its kin number positions from just after their padding id.
        reserved = 1 + getattr(getattr(loaded, "embeddings", None), "padding_idx", -1)
        positions = getattr(loaded.config, "max_position_embeddings", -1)
        limits = _LONGEST_WINDOW, tokenizer.model_max_length, positions - reserved
        defaults = {
            "attn_implementation": loaded.config._attn_implementation,
            "window_size": min(limit for limit in limits if limit > 0),
            "num_prefix_tokens": specials.index(0),
            "num_suffix_tokens": specials[::-1].index(0),
        }
        loaded.config.name_or_path = ""  # it may be a local path, and would be saved
        return cls(BertLstmCrfConfig(encoder_config=loaded.config, **{**defaults, **settings}), loaded)

    @classmethod
    def new_tokenizer(cls, sources: EncoderSources) -> SluTokenizer:
        if not sources.encoder:
            raise ValueError("bert-lstm-crf needs an --encoder.")
        return SluTokenizer.from_encoder(sources.encoder, [], [])

    @classmethod
    def new(cls, sources: EncoderSources, tokenizer: SluTokenizer, settings: Mapping[str, Any]) -> Self:
        return cls.from_encoder(sources.encoder, **settings)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        parameters: Iterable[nn.Parameter] = self.encoder.parameters()
        return parameters

    def get_input_embeddings(self) -> nn.Module:
        embeddings: nn.Module = self.encoder.get_input_embeddings()
        return embeddings

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.config.freeze_encoder:
            self.encoder.eval()
        return self

    def _freeze(self) -> None:
        super()._freeze()
        if self.config.freeze_encoder:
            self.encoder.requires_grad_(False)

    def word_vectors(self, input_ids: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        states, sums = self.encoder_words(self.encoder, input_ids, layout, keep=not self.training)
        return states if self.projection is None else self.projection(states), sums

    @torch.no_grad()
    def cache_encoder(self, batches: Iterable[Mapping[str, Tensor]], memory: "Memory | None") -> None:
        if not self.config.freeze_encoder:
            return
        self.encoder_words.use(memory)
        samples: list[Tensor] = []
        for batch in batches:
            layout = Layout(batch["attention_mask"], batch["word_starts"], batch["skip_mask"])
            states, _ = self.encoder_words(self.encoder, batch["input_ids"], layout, keep=True)
            samples += (
                [states[layout.words.mask]] if self.projection is not None and len(samples) < _SAMPLED_BATCHES else []
            )
            if self.encoder_words.is_full:
                break
        if self.projection is not None and samples:
            self.projection.standardise(torch.cat(samples))


MODEL_CLASSES: dict[str, type[SluModel]] = {
    LabelFeedbackRnnConfig.model_type: LabelFeedbackRnnForTokenClassification,
    LstmCrfConfig.model_type: LstmCrfForTokenClassification,
    BertLstmCrfConfig.model_type: BertLstmCrfForTokenClassification,
}
