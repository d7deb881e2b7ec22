"""What all taggers share: word features, then a decoder over words, with an optional intent head.

A model is a subclass that says how words become vectors (`word_vectors`), how those are read in context
(`contextualise`), and which `decoder` labels them.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import torch
from torch import Tensor, nn

from hf_slu.core.crf.beam_search import Paths
from hf_slu.core.extensions import implementation
from hf_slu.core.models.checks import (
    check_label_names,
    check_targets,
    refusing_gradients,
    required_spelling,
    warn_if_only_forward_is_overridden,
)
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.models.extension_point import ModelExtension
from hf_slu.core.models.generation import search_settings
from hf_slu.core.models.layers.decoder import Decoder, LossOptions
from hf_slu.core.models.layers.features import Dropout, IntentHead
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.models.layers.recording import Recording
from hf_slu.core.models.layers.spelling import CharacterFeatures, WordShapes
from hf_slu.core.models.outputs import SluOutput, WordFeatures
from hf_slu.core.pipeline import REMOTE_PIPELINES
from hf_slu.core.saving.saved_model import SavedModel
from hf_slu.core.tagging.tagger import Tagger
from hf_slu.core.tagging.torch_backend import TorchBackend
from hf_slu.core.text.labels import IGNORED, LabelScheme
from hf_slu.core.text.word_settings import Sentences
from hf_slu.core.tokenization import SluTokenizer

if TYPE_CHECKING:
    from transformers import GenerationConfig

Batches = Iterable[Mapping[str, Tensor]]


class SluModel(SavedModel):
    """The base class of the taggers. A new model makes its layers and its `decoder`, and then calls `finish_init`.

    To change an existing model, subclass it and override `contextualise`. Only training goes through `forward`.

    Attributes:
        feature_size: The width of what `contextualise` returns.
    """

    config: SluConfig
    decoder: Decoder
    intent_head: IntentHead | None
    seen_values: Tensor
    initial_buffers: ClassVar[dict[str, int]] = {"seen_values": 0}
    sources_class: ClassVar[type]  # a dataclass of the flags that say what a new model starts from
    added_vector_scale = 1.0  # of word shapes and the like, to match the word vectors that they are added to
    accepts_loss_kwargs = True
    _auto_class = "AutoModelForTokenClassification"

    def __init__(self, config: SluConfig) -> None:
        super().__init__(config)
        config.custom_pipelines = {task: dict(entry) for task, entry in REMOTE_PIPELINES.items()}
        self.scheme = LabelScheme(config.labels)
        self.extension = implementation(ModelExtension)()
        self._keep_in_fp32_modules_strict = ["crf", *self.extension.float32_tensors]
        self.register_buffer("seen_values", torch.zeros(config.num_seen_values, dtype=torch.long))
        self.dropout = Dropout(config.dropout)
        self.characters = CharacterFeatures(config.character_size) if config.character_size else None
        warn_if_only_forward_is_overridden(type(self))

    def finish_init(self, vector_size: int, feature_size: int) -> None:
        """Add the shared layers and initialise the weights. A model calls it last in its `__init__`.

        Args:
            vector_size: The width of what `contextualise` takes, with any character features.
            feature_size: The width of what `contextualise` returns.
        """
        self.feature_size = feature_size
        self.shapes = WordShapes(vector_size) if self.config.word_shapes else None
        self.extension.attach(self, vector_size, vector_size + feature_size)
        self.post_init()
        self.freeze()

    # What each model defines.

    def word_vectors(self, input_ids: Tensor, layout: Layout) -> tuple[Tensor, Tensor | None]:
        """A vector for each word, (batch, words, size), and a pretrained encoder's summed states."""
        raise NotImplementedError

    def contextualise(self, vectors: Tensor, layout: Layout) -> Tensor:
        """Read the words in context. This is the method for a subclass to override.

        Every path goes through it: the training loss, evaluation, `generate`, `hf_slu.load` and the pipelines.

        Args:
            vectors: (batch, words, width). Sentences are padded on the right, and the vectors there are arbitrary.
            layout: `layout.words.mask`, (batch, words), marks the real words, and `layout.words.lengths` counts them.

        Returns:
            The decoder's input, (batch, words, `feature_size`). No word's features may depend on the padding.

        Example:
            class GatedLstmCrf(hf_slu.LstmCrfForTokenClassification):
                def __init__(self, config):
                    super().__init__(config)
                    self.gate = torch.nn.Linear(self.feature_size, self.feature_size)
                    self.post_init()

                def contextualise(self, vectors, layout):
                    features = super().contextualise(vectors, layout)
                    return features * self.gate(features).sigmoid()
        """
        raise NotImplementedError

    @classmethod
    def new_tokenizer(cls, sources: Any) -> SluTokenizer:
        """For `hf_slu.train`: a tokenizer that has seen no training data yet. `sources` is a `sources_class`."""
        raise NotImplementedError

    @classmethod
    def new(cls, sources: Any, tokenizer: SluTokenizer, settings: Mapping[str, object]) -> Self:
        """For `hf_slu.train`: an untrained model. `settings` go to the config."""
        raise NotImplementedError

    # What a model may define.

    def intent_states(self, vectors: Tensor, features: Tensor) -> Tensor:
        """What the intent head pools."""
        return torch.cat([vectors, features], -1)

    def decoder_states(self, features: Tensor, labels: Tensor) -> list[Tensor]:
        """The hidden layers inside the decoder when it is fed these labels, each (batch, words, width)."""
        return []

    def label_prior(self, input_ids: Tensor, layout: Layout) -> Tensor | None:
        """A bias on each word's labels in decoding, (batch, words, labels)."""
        return None

    def remember(self, tokenizer: SluTokenizer, words: Sentences, tags: Sentences) -> None:
        """Add to the counts that the model keeps of its training data, beside its weights."""
        self.decoder.remember([self.scheme.ids[tag] for tag in path] for path in tags)

    def has_counts(self) -> bool:
        """Whether `remember` has filled them."""
        return True

    def options_without_counts(self) -> list[str]:
        """The options in use that read counts, if the model has none yet."""
        return []

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        """Those that `encoder_learning_rate` is for."""
        return ()

    def cache_encoder(self, batches: Batches, memory: Any, summarised: Batches = ()) -> None:
        """Keep in a `Memory`, if there is one, a frozen encoder's states, and for `summarised` also their sums."""

    # What callers use.

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        word_starts: Tensor | None = None,
        skip_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        labels: Tensor | None = None,
        intent_ids: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        loss_options: LossOptions | None = None,
        return_dict: bool | None = None,
        hint_ids: Tensor | None = None,
        command_ids: Tensor | None = None,
        output_emissions: bool = False,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        inputs_embeds: None = None,
    ) -> SluOutput | tuple[Tensor, ...]:
        """The tokenizer's output is all that is needed. `SluOutput` describes what is returned.

        Args:
            labels: (batch, tokens). A word's label stands on its first token; -100 leaves the word out.
            intent_ids: (batch,), indices into `config.intents`, or -100. They need `labels`.
            num_items_in_batch: What the summed loss is divided by; by default, the number of labelled words.
            hint_ids, command_ids: For the extension, as the tokenizer and `SluCollator` give them.
            output_emissions: Whether to return `emissions`, which have a gradient.
            output_hidden_states, output_attentions, return_dict: As in transformers, with the config's as defaults.
            inputs_embeds: It is refused, unless it is None, as PEFT passes it.
        """
        config = self.config
        if inputs_embeds is not None:
            raise ValueError("A tagger takes no inputs_embeds. Put a forward hook on get_input_embeddings() instead.")
        check_targets(config, input_ids, labels, intent_ids)
        wants_states = config.output_hidden_states if output_hidden_states is None else output_hidden_states
        wants_attentions = config.output_attentions if output_attentions is None else output_attentions
        recording = Recording(bool(wants_attentions)) if wants_states or wants_attentions else None
        words = self.word_features(input_ids, attention_mask, word_starts, skip_mask, char_ids, hint_ids, recording)
        layout, num_tokens = words.layout, input_ids.shape[1]

        loss = logits = emissions = None
        if labels is not None:
            check_label_names(config, self.scheme)
            labels = labels if num_tokens else labels.new_full((len(labels), 1), IGNORED)  # as `word_features` pads
            fed_labels = layout.word_labels(labels)
            options = loss_options or LossOptions()
            emissions = self.decoder.scores(words.features, fed_labels, options)
            losses = self.utterance_losses(words, labels, intent_ids, command_ids, options, emissions)
            count = (fed_labels != IGNORED).sum() if num_items_in_batch is None else num_items_in_batch
            loss = losses.sum() / torch.as_tensor(count, device=labels.device).reshape(()).clamp(min=1)
        intent_logits, label_bias = self.intent_scores(words, char_ids)
        if labels is None or not self.training:
            with torch.no_grad():
                decoding = words.decode(label_bias)
                path = decoding.best()
                logits = layout.token_logits(path, decoding.marginals(), self.scheme)[:, :num_tokens]
            if labels is None:
                fed_labels = path
            if self.training and torch.is_grad_enabled():
                logits = refusing_gradients(logits)

        output = SluOutput(loss=loss, logits=logits, intent_logits=intent_logits)
        if output_emissions:
            if emissions is None:
                emissions = self.decoder.scores(words.features, fed_labels, LossOptions())
            emissions = emissions.masked_fill(~layout.words.mask[..., None], 0)
            output["emissions"] = layout.words.unpack(emissions, 0)[:, :num_tokens]
        if recording is not None and wants_states:
            for states in self.decoder_states(words.features, fed_labels):
                layout.record(states)
            output["hidden_states"] = recording.hidden_states_of(num_tokens)
        if recording is not None and wants_attentions:
            output["attentions"] = recording.attentions_of(num_tokens)
        return output if (config.return_dict if return_dict is None else return_dict) else output.to_tuple()

    @torch.no_grad()
    def generate(
        self,
        input_ids: Tensor,
        num_beams: int | None = None,
        num_return_sequences: int | None = None,
        *,
        generation_config: "GenerationConfig | None" = None,
        attention_mask: Tensor | None = None,
        word_starts: Tensor | None = None,
        skip_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        hint_ids: Tensor | None = None,
    ) -> Paths:
        """The best label paths, (batch, num_return_sequences, words), and their log-probabilities.

        Args:
            num_beams: The beam width, where 1 is greedy. By default a CRF is searched exactly, and label feedback
                takes `config.num_beams`.
            num_return_sequences: The number of paths for each text; by default 1.
            generation_config: Values for those two, where they are not given. Any other setting in it is refused.
        """
        warn_if_only_forward_is_overridden(type(self))
        width, num_paths = search_settings(
            generation_config, num_beams=num_beams, num_return_sequences=num_return_sequences
        )
        words = self.word_features(input_ids, attention_mask, word_starts, skip_mask, char_ids, hint_ids)
        _, label_bias = self.intent_scores(words, char_ids)
        labels, log_probabilities = self.decoder.generate(
            words.features, words.layout.words.mask, words.with_prior(label_bias), num_paths, width
        )
        labels = words.layout.with_skipped_words(labels, self.scheme)
        return Paths(labels.masked_fill(log_probabilities.isneginf()[..., None], IGNORED), log_probabilities)

    def tagger(self, tokenizer: SluTokenizer, task: str | None = None, **options: object) -> Tagger:
        """What `hf_slu.load` gives, for a model in memory. It puts the model in eval mode."""
        warn_if_only_forward_is_overridden(type(self))
        check_label_names(self.config, self.scheme)
        return implementation(Tagger)(implementation(TorchBackend)(self), tokenizer.preprocessor, task, **options)

    # The steps that `forward`, `generate` and the Tagger share.

    def word_features(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        word_starts: Tensor | None = None,
        skip_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        hint_ids: Tensor | None = None,
        recording: Recording | None = None,
        **_: object,
    ) -> WordFeatures:
        """Everything that needs no labels, so gold labels cannot reach a prediction."""
        if input_ids.shape[1] == 0:  # nothing but empty texts; the layers need one position, even if it is padding
            padding = input_ids.new_zeros(len(input_ids), 1)
            return self.word_features(padding, padding, padding, char_ids=padding[..., None], recording=recording)
        if attention_mask is None:
            attention_mask = torch.ones_like(input_ids)
        layout = Layout(attention_mask, word_starts, skip_mask, recording)
        input_ids = input_ids.long()

        vectors, state_sums = self.word_vectors(input_ids, layout)
        if self.characters is not None:
            spelling = self.characters(layout.words.pack(required_spelling(char_ids)), layout.words.mask)
            vectors = torch.cat([vectors, spelling], -1)
        if self.shapes is not None:
            vectors = vectors + self.added_vector_scale * self.shapes(layout.words.pack(required_spelling(char_ids)))
        vectors = self.dropout(vectors)
        if (added := self.extension.added_vectors(self, layout, hint_ids)) is not None:
            vectors = vectors + self.added_vector_scale * added

        features = self.contextualise(vectors, layout)
        layout.record(features)
        prior = self.label_prior(input_ids, layout)
        if self.intent_head is None:
            return WordFeatures(self.decoder, layout, features, prior, features, None, None)
        states = self.intent_states(vectors, features)
        head_logits = self.intent_head(states, layout.words.mask).float()
        return WordFeatures(self.decoder, layout, features, prior, states, head_logits, state_sums)

    def intent_scores(self, words: WordFeatures, char_ids: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        """The logits of each text's intents, after the temperature, and the bias that they put on its labels."""
        if words.head_logits is None:
            return None, None
        logits, label_bias = self.extension.intent_scores(self, words, words.head_logits, char_ids)
        return logits / self.config.intent_temperature, label_bias

    def utterance_losses(
        self,
        words: WordFeatures,
        labels: Tensor,
        intent_ids: Tensor | None,
        command_ids: Tensor | None,
        options: LossOptions,
        emissions: Tensor | None = None,
    ) -> Tensor:
        """The loss of each utterance, (batch,). A part that is given no labels still takes part, as DDP needs.

        `emissions` are the decoder's scores for these labels, where the caller has them already.
        """
        word_labels = words.layout.word_labels(labels)
        if emissions is None:
            emissions = self.decoder.scores(words.features, word_labels, options)
        losses = self.decoder.loss(emissions, word_labels, options)
        if (added := self.extension.added_losses(self, words, command_ids)) is not None:
            losses = losses + added
        if self.intent_head is None or words.head_logits is None:
            return losses
        intent_losses = self.intent_head.loss(words.head_logits, intent_ids, words.layout, options.label_smoothing)
        return losses + self.config.intent_loss_weight * intent_losses
