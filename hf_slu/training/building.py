"""A model and tokenizer for some training data: new ones, or trained ones grown to fit it."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from hf_slu.data.utterance import Utterance, intents_of, labels_of
from hf_slu.evaluation.assessment import seen_value_digests
from hf_slu.modeling.label_lm import count_trigrams
from hf_slu.modeling.labels import is_bio
from hf_slu.modeling.models import MODEL_CLASSES
from hf_slu.modeling.tokenization import SluTokenizer
from hf_slu.training.settings import ModelSettings
from hf_slu.training.vectors import load_vectors

# The settings that can change without changing the shape of a trained model.
_ADJUSTABLE = {
    "dropout",
    "word_dropout",
    "rare_word_dropout",
    "freeze_embeddings",
    "freeze_encoder",
    "intent_loss_weight",
    "num_beams",
    "label_lm_weight",
}


def new_model(settings: ModelSettings, utterances: Sequence[Utterance]) -> tuple[Any, SluTokenizer]:
    model_class = MODEL_CLASSES[str(settings.model_type)]
    sentences, labels = [utterance.tokens for utterance in utterances], labels_of(utterances)
    memory = _Memory(utterances, labels, None)
    values = {**settings.for_config(model_class.config_class), **memory.settings(model_class.config_class)}
    characters = bool(settings.character_size)
    if settings.model_type == "bert-lstm-crf":
        if settings.encoder is None:
            raise ValueError("bert-lstm-crf needs an --encoder.")
        tokenizer = SluTokenizer.from_encoder(settings.encoder, sentences, labels, characters)
        model = model_class.from_encoder(settings.encoder, **values)
    else:
        tokenizer = SluTokenizer.from_words(
            sentences, labels, settings.lowercase is not False, bool(settings.normalize_digits), characters
        )
        ids, vectors = load_vectors(settings.word_vectors, tokenizer) if settings.word_vectors else (None, None)
        values.update({} if vectors is None else {"embedding_size": vectors.shape[1]})
        model = model_class(model_class.config_class(vocab_size=len(tokenizer), **values))
        if vectors is not None:
            table = model.get_input_embeddings().weight.data
            table.normal_(std=float(vectors.std(correction=0)))[ids] = vectors
    memory.store(model, tokenizer)
    return model, tokenizer


def grown_model(
    old: Any, old_tokenizer: SluTokenizer, given: Mapping[str, Any], utterances: Sequence[Utterance]
) -> tuple[Any, SluTokenizer]:
    """New labels, intents and words are appended, so every old one keeps its row and its transitions."""
    config = copy.deepcopy(old.config)
    for name in sorted(given.keys() & vars(ModelSettings()).keys() - {"model_name_or_path"}):
        if name not in _ADJUSTABLE and given[name] != getattr(config, name, None):
            raise ValueError(f"--{name} cannot change in a trained model.")
    labels = list(dict.fromkeys([*config.labels, *labels_of(utterances)]))
    if is_bio(config.labels) != is_bio(labels_of(utterances)) and labels != config.labels:
        raise ValueError("The model and the data do not agree on whether their tags are BIO slots or plain tags.")
    tokenizer = old_tokenizer.extended([utterance.tokens for utterance in utterances], labels)
    memory = _Memory(utterances, labels, old)
    config.update({**{name: given[name] for name in _ADJUSTABLE & given.keys()}, **memory.settings(type(config))})
    config.label2id = {label: index for index, label in enumerate(labels)}
    if hasattr(old, "words"):
        config.vocab_size = len(tokenizer)
    model = type(old)(config)
    trained = old.state_dict()
    for name, tensor in model.state_dict().items():
        if name in trained and tensor.is_floating_point():
            tensor[tuple(map(slice, trained[name].shape))] = trained[name]
    memory.store(model, tokenizer)
    return model, tokenizer


class _Memory:
    """What a model keeps of its training data beside its weights, added to what an `old` model kept."""

    def __init__(self, utterances: Sequence[Utterance], labels: list[str], old: Any) -> None:
        self.utterances, self.labels, self.old = utterances, labels, old
        has_spans = is_bio(labels)
        self.intents = list(dict.fromkeys([*(old.config.intents if old else []), *intents_of(utterances)]))
        self.slots = {intent: set(old.config.intent_slots.get(intent, ()) if old else ()) for intent in self.intents}
        for utterance in utterances:
            if utterance.intent is not None:
                self.slots[utterance.intent].update(
                    (span.label for span in utterance.spans()) if has_spans else utterance.tags
                )
        self.values = sorted(seen_value_digests(utterances, has_spans).union(old.seen_values.tolist() if old else ()))
        self.trigrams: torch.Tensor | None = None

    def settings(self, config_class: Any) -> dict[str, Any]:
        settings = {
            "id2label": dict(enumerate(self.labels)),
            "intents": self.intents,
            "intent_slots": {intent: sorted(names) for intent, names in self.slots.items()},
            "num_seen_values": len(self.values),
        }
        if hasattr(config_class, "num_label_trigrams"):
            ids = {label: index for index, label in enumerate(self.labels)}
            self.trigrams = count_trigrams([ids[tag] for tag in utterance.tags] for utterance in self.utterances)
            if self.old and hasattr(self.old.decoder, "label_trigrams"):
                self.trigrams = torch.cat([self.old.decoder.label_trigrams.cpu(), self.trigrams])
            settings["num_label_trigrams"] = len(self.trigrams)
        return settings

    def store(self, model: Any, tokenizer: SluTokenizer) -> None:
        model.seen_values.copy_(torch.tensor(self.values, dtype=torch.long))
        if hasattr(model.decoder, "label_trigrams"):
            model.decoder.label_trigrams.copy_(self.trigrams)
        if hasattr(model, "words"):
            counts = Counter(word for utterance in self.utterances for word in utterance.tokens)
            ids = tokenizer.encode_words([[word] for word in counts])["input_ids"][:, 0]
            model.words.counts.index_add_(0, torch.from_numpy(ids), torch.tensor(list(counts.values())))
            if self.old:
                model.words.counts[: len(self.old.words.counts)] += self.old.words.counts.cpu()
