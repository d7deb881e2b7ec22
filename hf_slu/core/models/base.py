"""What the three taggers share: word features, then a decoder over words, with an optional intent head."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import initialization as init
from transformers.utils import ModelOutput

from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.assistant.intents.scoring import IntentScorer
from hf_slu.assistant.intents.stretches import COMMAND_LABELS, summary
from hf_slu.assistant.modeling.command_crf import CommandChain
from hf_slu.assistant.modeling.hint_vectors import HintVectors
from hf_slu.assistant.modeling.stored_kernel import KERNEL_FLOATS, StoredKernel
from hf_slu.core.crf.beam_search import Paths
from hf_slu.core.crf.layer import CRF
from hf_slu.core.models.configuration import SluConfig
from hf_slu.core.models.layers.decoder import Decoder, Decoding, LossOptions
from hf_slu.core.models.layers.features import CharacterFeatures, Dropout, IntentHead, WordVectors
from hf_slu.core.models.layers.layout import Layout
from hf_slu.core.models.layers.spelling import WordShapes
from hf_slu.core.pipeline import REMOTE_PIPELINES
from hf_slu.core.saving.hub import push_model
from hf_slu.core.saving.saved_model import SavedModel
from hf_slu.core.tagging.torch_backend import as_array
from hf_slu.core.text.labels import IGNORED, LabelScheme
from hf_slu.core.text.word_settings import Sentences
from hf_slu.core.tokenization import SluTokenizer


@dataclass
class SluOutput(ModelOutput):
    """The output of every tagger.

    Args:
        loss: The slot loss plus the weighted intent loss, for each labelled word. Only where labels were given.
        logits: (batch, tokens, labels). The argmax is the decoded path, and its softmax is that label's marginal
            probability. They carry no gradient, and a training step (train mode with labels) leaves them out.
        intent_logits: (batch, intents), where the model has intents. If `config.intent_threshold` is set, "none of
            these" has a logit of 0 beside them. They are for the text as one command.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    intent_logits: Tensor | None = None


class WordFeatures(NamedTuple):
    """A batch as the decoder gets it."""

    decoder: Decoder
    layout: Layout
    features: Tensor  # (batch, words, size)
    word_prior: Tensor | None  # (batch, words, labels): a bias that every decoding has
    states: Tensor  # (batch, words, size): what the intent head and the command chain read
    head_logits: Tensor | None  # (batch, intents), or with commands (batch, words, intents)
    state_sums: Tensor | None  # an encoder's

    def decode(self, bias: Tensor | None, num_beams: int | None = None, num_paths: int = 1) -> Decoding:
        return self.decoder.decode(self.features, self.layout.words.mask, self.biased(bias), num_beams, num_paths)

    def biased(self, bias: Tensor | None) -> Tensor | None:
        return bias if self.word_prior is None else self.word_prior if bias is None else self.word_prior + bias


class SluModel(SavedModel):
    config: SluConfig
    decoder: Decoder
    seen_values: Tensor
    _auto_class = "AutoModelForTokenClassification"
    # Not the whole kernel, or its integers would be made floats too.
    _keep_in_fp32_modules_strict = ["crf", *(f"intent_kernel.{name}" for name in KERNEL_FLOATS)]  # noqa: RUF012
    accepts_loss_kwargs = True
    added_vector_scale = 1.0  # of shapes and hints, to match the word vectors that they are added to
    sources_class: ClassVar[Any]  # a dataclass of the flags that say what a new model starts from

    def __init__(self, config: SluConfig) -> None:
        super().__init__(config)
        config.custom_pipelines = {task: dict(entry) for task, entry in REMOTE_PIPELINES.items()}
        self.scheme = LabelScheme(config.labels)
        self.register_buffer("seen_values", torch.zeros(config.num_seen_values, dtype=torch.long))
        self.intent_scorer = IntentScorer(config, self.scheme)
        self.dropout = Dropout(config.dropout)
        self.characters = CharacterFeatures(config.character_size) if config.character_size else None

    def _finish_init(self, vector_size: int, summary_size: int, encoder_size: int = 0) -> None:
        config, intents = self.config, len(self.config.intents)
        self.shapes = WordShapes(vector_size) if config.word_shapes else None
        self.hints = HintVectors(config, vector_size) if config.hints else None
        self.intent_head = IntentHead(summary_size, intents, config.dropout) if intents else None
        self.intent_kernel = StoredKernel(config, encoder_size) if config.num_intent_centres else None
        self.command_chain = CommandChain(config, summary_size) if config.commands else None
        self.post_init()
        self._freeze()

    @property
    def kernel(self) -> IntentKernel | None:
        return None if self.intent_kernel is None else self.intent_kernel.kernel

    @classmethod
    def new_tokenizer(cls, sources: Any) -> SluTokenizer:
        """One that has seen no training data yet."""
        raise NotImplementedError

    @classmethod
    def new(cls, sources: Any, tokenizer: SluTokenizer, settings: Mapping[str, Any]) -> Self:
        """An untrained model. `settings` go to the config."""
        raise NotImplementedError

    def grown(self, tokenizer: SluTokenizer, settings: Mapping[str, Any]) -> Self:
        """A copy with room for appended labels, intents, hints and words. Each old tensor fills a corner of the new."""
        config = copy.deepcopy(self.config)
        config.update({**settings, "label2id": {label: index for index, label in settings["id2label"].items()}})
        config.name_or_path = ""  # the tokenizer and card there are not the copy's
        model, trained = type(self)(config), self.state_dict()
        for name, tensor in model.state_dict().items():
            if name in trained and tensor.dtype != torch.bool:  # constraints follow from the labels
                tensor[tuple(map(slice, trained[name].shape))] = trained[name]
        return model

    def remember(self, tokenizer: SluTokenizer, words: Sentences, tags: Sentences, values: Iterable[int]) -> None:
        """Add what the model keeps of its training data beside its weights. `values` are digests of slot values."""
        self.seen_values = torch.tensor(sorted({*self.seen_values.tolist(), *values}), dtype=torch.long)
        self.config.num_seen_values = len(self.seen_values)
        self.decoder.remember([self.scheme.ids[tag] for tag in path] for path in tags)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        """Those that `encoder_learning_rate` is for."""
        return ()

    def cache_encoder(self, batches: Iterable[Mapping[str, Tensor]], memory: Any) -> None:
        """Keep a frozen encoder's output in the dict `memory`: for these texts, and any tagged later. None stops it."""

    def word_vectors(self, input_ids: Tensor, layout: Layout) -> tuple[Tensor, Tensor | None]:
        """A vector for each word, (batch, words, size), and an encoder's summed states."""
        raise NotImplementedError

    def _word_prior(self, input_ids: Tensor, layout: Layout) -> Tensor | None:
        return None

    def _contextualise(self, vectors: Tensor, layout: Layout) -> Tensor:
        """The decoder's input for each word."""
        raise NotImplementedError

    def _summarise(self, vectors: Tensor, features: Tensor) -> Tensor:
        """What the intent head pools."""
        return torch.cat([vectors, features], -1)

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
        **kwargs: Any,
    ) -> SluOutput | tuple[Tensor, ...]:
        """The tokenizer's output is all that is needed.

        Args:
            labels: (batch, tokens). A word's label stands on its first token; -100 leaves the word out of the chain.
            intent_ids: (batch,), indices into `config.intents`, or -100. With commands, laid out as `labels` are.
            num_items_in_batch: What the summed loss is divided by; by default, the number of labelled words.
            command_ids: The labels of the chain that finds commands, as `SluCollator` gives them.
        """
        reading = self.word_features(input_ids, attention_mask, word_starts, skip_mask, char_ids, hint_ids)
        loss = logits = None
        if labels is not None:
            if labels.shape != input_ids.shape:
                shapes = f"{tuple(input_ids.shape)}, like input_ids; got {tuple(labels.shape)}"
                raise ValueError(f"labels must have shape {shapes}. Put each word's label on its first token.")
            labels = labels if labels.shape[1] else labels.new_full((len(labels), 1), IGNORED)
            if num_items_in_batch is None:
                num_items_in_batch = (labels[reading.layout.words.kept] != IGNORED).sum()
            count = torch.as_tensor(num_items_in_batch, device=labels.device).reshape(()).clamp(min=1)
            loss = (
                self.utterance_losses(reading, labels, intent_ids, command_ids, loss_options or LossOptions()).sum()
                / count
            )
        intent_logits, slot_prior = self.intent_scores(reading, char_ids)
        if labels is None or not self.training:
            with torch.no_grad():
                decoding = reading.decode(slot_prior)
                logits = reading.layout.token_logits(decoding.best(), decoding.marginals(), self.scheme)
            logits = logits[:, : input_ids.shape[1]]
        output = SluOutput(loss=loss, logits=logits, intent_logits=intent_logits)
        return output.to_tuple() if return_dict is False else output

    @torch.no_grad()
    def generate(
        self, input_ids: Tensor, num_beams: int | None = None, num_return_sequences: int = 1, **inputs: Any
    ) -> Paths:
        """The best label paths, (batch, num_return_sequences, words), and their log-probabilities.

        Label feedback searches with `num_beams` beams (1 is greedy). A CRF is exact and needs none.
        """
        if num_return_sequences < 1 or (num_beams is not None and num_beams < 1):
            raise ValueError("num_beams and num_return_sequences must be at least 1.")
        reading = self.word_features(input_ids, **inputs)
        prior = reading.biased(self.intent_scores(reading, inputs.get("char_ids"))[1])
        layout, features, mask = reading.layout, reading.features, reading.layout.words.mask
        labels, log_probabilities = self.decoder.generate(features, mask, prior, num_return_sequences, num_beams)
        labels = layout.with_skipped_words(labels, self.scheme)
        return Paths(labels.masked_fill(log_probabilities.isneginf()[..., None], IGNORED), log_probabilities)

    def word_features(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        word_starts: Tensor | None = None,
        skip_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        hint_ids: Tensor | None = None,
        **_: Any,
    ) -> WordFeatures:
        """Everything that needs no labels, so gold labels cannot reach a prediction."""
        if input_ids.shape[1] == 0:  # nothing but empty texts; the layers need one position, even if it is padding
            input_ids = attention_mask = input_ids.new_zeros(len(input_ids), 1)
            word_starts, skip_mask, char_ids, hint_ids = None, None, input_ids[..., None], None
        if attention_mask is None:
            attention_mask = torch.ones_like(input_ids)
        layout = Layout(attention_mask, word_starts, skip_mask)
        if char_ids is None and any(part is not None for part in (self.characters, self.shapes, self.intent_kernel)):
            raise ValueError("This model reads how words are spelled, so it needs its tokenizer's `char_ids`.")
        words, spelled = layout.words, input_ids if char_ids is None else char_ids
        vectors, sums = self.word_vectors(input_ids.long(), layout)
        if self.characters is not None:
            vectors = torch.cat([vectors, self.characters(words.pack(spelled), words.mask)], -1)
        if self.shapes is not None:
            vectors = vectors + self.added_vector_scale * self.shapes(words.pack(spelled))
        vectors = self.dropout(vectors)
        if self.hints is not None and hint_ids is not None:
            vectors = vectors + self.added_vector_scale * self.hints(words.pack(hint_ids), words.lengths)
        features, word_prior = self._contextualise(vectors, layout), self._word_prior(input_ids.long(), layout)
        if (head := self.intent_head) is None:
            return WordFeatures(self.decoder, layout, features, word_prior, features, None, None)
        states = self._summarise(vectors, features)
        logits = head.by_word(states) if self.config.commands else head(states, words.mask)
        return WordFeatures(self.decoder, layout, features, word_prior, states, logits.float(), sums)

    def intent_scores(self, found: WordFeatures, char_ids: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        """The logits of each whole text's intents, after the temperature, and the bias that they give its labels."""
        config, logits = self.config, found.head_logits
        if logits is None:
            return None, None
        if config.commands:
            logits = (logits * found.layout.words.mask[..., None]).sum(1) / found.layout.words.lengths.clamp(min=1)[
                :, None
            ]
        if self.kernel is not None and char_ids is not None:
            points, starts = char_ids.numpy(force=True), found.layout.starts.numpy(force=True)[:, : char_ids.shape[1]]
            words = [
                ["".join(map(chr, word)) for word in row[kept].tolist()]
                for row, kept in zip(points, starts, strict=True)
            ]
            sums, lengths = as_array(found.state_sums), enumerate(found.layout.words.lengths.tolist())
            means = None if sums is None else np.stack([summary(sums, row, range(size), True) for row, size in lengths])
            logits = logits.new_tensor(self.intent_scorer.logits(self.kernel, words, means, as_array(logits)))
        has_prior = config.intent_prior and not (self.training or config.commands)
        prior = (
            logits.new_tensor(self.intent_scorer.slot_prior(logits.numpy(force=True)))[:, None] if has_prior else None
        )
        return logits / config.intent_temperature, prior

    def utterance_losses(
        self,
        found: WordFeatures,
        labels: Tensor,
        intent_ids: Tensor | None,
        command_ids: Tensor | None,
        options: LossOptions,
    ) -> Tensor:
        """The loss of each utterance. A part that is given no labels still takes part, as DDP needs."""
        words, logits = found.layout.words, found.head_logits

        def of_words(ids: Tensor | None) -> Tensor:
            return words.pack(torch.full_like(labels, IGNORED) if ids is None else ids).masked_fill(
                ~words.mask, IGNORED
            )

        losses = self.decoder.loss(found.features, of_words(labels), options)
        if logits is None:
            return losses
        if self.command_chain is None:
            logits, ids = logits[:, None], torch.full_like(words.lengths, IGNORED) if intent_ids is None else intent_ids
        else:
            losses, ids = losses + self.command_chain.loss(found.states, of_words(command_ids)), of_words(intent_ids)
        each = nn.functional.cross_entropy(
            logits.flatten(0, 1), ids.flatten(), reduction="none", label_smoothing=options.label_smoothing
        )
        return losses + self.config.intent_loss_weight * each.view(len(losses), -1).mean(1)

    def _freeze(self) -> None:
        if self.config.freeze_embeddings:
            self.get_input_embeddings().requires_grad_(False)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.1)
        elif isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.LSTM):
            for parameter in module.parameters():
                init.uniform_(parameter, -(module.hidden_size**-0.5), module.hidden_size**-0.5)
        elif isinstance(module, WordVectors):
            init.zeros_(module.counts)
        elif isinstance(module, CRF):
            for parameter in module.parameters():
                init.zeros_(parameter)
            if module.allowed_transitions is not None and module.allowed_start is not None:
                is_of_commands = self.command_chain is not None and module is self.command_chain.crf
                scheme = LabelScheme(COMMAND_LABELS) if is_of_commands else self.scheme
                init.copy_(module.allowed_transitions, torch.from_numpy(scheme.allowed_transitions))
                init.copy_(module.allowed_start, torch.from_numpy(scheme.allowed_start))

    def push_to_hub(self, repo_id: str, *, tokenizer: SluTokenizer | None = None, **kwargs: Any) -> str:
        """Upload the weights, config and code, with the tokenizer and card that were saved beside this model.

        A model that was never saved needs its `tokenizer`. A new repository is private unless `private=False`.
        Other arguments are those of transformers.
        """
        return push_model(self, repo_id, tokenizer, **kwargs)
