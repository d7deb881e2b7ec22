"""Which of its training text a model keeps: recurring words and values, and never free text or a copied argument."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, models

from hf_slu.assistant.values.entries import Entry
from hf_slu.assistant.values.phrases import Phrases, in_turns, is_free_text, recurring_values, small_vocabulary
from hf_slu.assistant.values.replies import small_words
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor, schema_preprocessor
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.base import SluModel
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.text.word_encoder import UNKNOWN_ID
from hf_slu.core.text.word_settings import WordSettings
from hf_slu.core.tokenization import SluTokenizer

_MOST_VALUES = 500  # far more than a recogniser's prompt holds
_MOST_WORDS = 1000  # a bias toward many more would favour every word
_FEWEST_SENTENCES_FOR_A_WORD = 2  # a word of one sentence alone may be a name that nobody marked
# The tensors of a word-level model that have a row for each word of its vocabulary.
_WORD_TABLES = ("words.embeddings.weight", "words.counts", "word_prior.own", "word_prior.after")


class KeptText(NamedTuple):
    """The fields of a `SchemaPreprocessor` that hold training text, or facts about it."""

    phrases: Phrases
    free_text_slots: frozenset[str]

    def after(self, earlier: SchemaPreprocessor) -> "KeptText":
        """With what a model that is trained further has kept already."""
        return KeptText(earlier.phrases | self.phrases, self.free_text_slots.union(earlier.free_text_slots or ()))


def with_kept_text(
    settings: WordSettings, utterances: Sequence[Utterance], schema: Schema, copied_labels: Collection[str] = ()
) -> tuple[WordSettings, KeptText]:
    """The settings without any private word; and the phrases that speech needs, with the slots of free text.

    Args:
        settings: What was learned of the words so far.
        utterances: The user's own rows. Augmented ones would make a value seem to recur.
        schema: Its lists are saved anyway, so their values may be kept however rare they are.
        copied_labels: The slots whose text is copied into a tool's argument.
    """
    if settings.known_punctuation is None:  # plain tags
        return settings, KeptText(Phrases(), frozenset())
    distinct = list({utterance.text.casefold(): utterance for utterance in utterances}.values())
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for utterance in distinct:
        for text, label in dict.fromkeys(slot[:2] for slot in utterance.slot_texts()):
            counts[label][text] += 1
    spelled_out = {label: _without_digits(texts) for label, texts in counts.items()}
    free_text = _free_text_slots(spelled_out, schema)
    phrases = Phrases(
        _kept_values(counts, schema, copied_labels),
        _kept_words(distinct, schema),
        has_digits=any(len(spelled_out[label]) < len(counts[label]) for label in counts),
    )
    private = _words_only_in({*free_text, *copied_labels}.difference(schema.typed), distinct)
    cuts = replace(settings.cuts, units=settings.cuts.units - private)
    return replace(settings, whole_words=settings.whole_words - private, cuts=cuts), KeptText(phrases, free_text)


def without_old_text(model: SluModel, tokenizer: SluTokenizer) -> SluTokenizer:
    """The tokenizer from which to train a model further, where an earlier release kept its users' text.

    Its unlisted slot values are dropped. Its words stood in the order of their sentences, so they are sorted, and the
    model's rows for them are moved to match.
    """
    preprocessor = schema_preprocessor(tokenizer.preprocessor)
    phrases, schema = preprocessor.phrases, preprocessor.schema
    if preprocessor.free_text_slots is not None:
        return tokenizer
    listed_values = {}
    for label, texts in phrases.values.items():
        listed = _listed(schema, label)
        if kept := [text for text in texts if text.casefold() in listed]:
            listed_values[label] = kept
    preprocessor = replace(
        preprocessor,
        phrases=replace(phrases, values=listed_values, words=sorted(phrases.words)),
        free_text_slots=_free_text_slots(phrases.values, schema),
    )
    return SluTokenizer(
        tokenizer_object=_with_sorted_words(tokenizer.backend_tokenizer, model),
        preprocessor=preprocessor,
        **tokenizer.special_tokens_map,
        **tokenizer.word_settings.to_json(),
    )


def _free_text_slots(values: Mapping[str, Collection[str]], schema: Schema) -> frozenset[str]:
    return frozenset(label for label, texts in values.items() if is_free_text(texts, small_words(schema.languages)))


def _kept_values(
    counts: Mapping[str, Counter[str]], schema: Schema, copied_labels: Collection[str]
) -> dict[str, list[str]]:
    """For each label, commonest first. The labels take turns until there are enough."""
    candidates = []
    for label, sentence_counts in counts.items():
        if label in schema.typed:  # `tomorrow` and `half an hour` are the language's own
            recurring = recurring_values(sentence_counts)
        elif label in copied_labels:
            recurring = set()
        else:
            recurring = small_vocabulary(sentence_counts, small_words(schema.languages))
        listed = _listed(schema, label)
        texts = _without_digits(text for text, _ in sentence_counts.most_common())
        candidates.append([(label, text) for text in texts if text in recurring or text.casefold() in listed])
    values = defaultdict(list)
    for label, text in islice(in_turns(candidates), _MOST_VALUES):
        values[label].append(text)
    return dict(values)


def _kept_words(utterances: Sequence[Utterance], schema: Schema) -> list[str]:
    """The commonest outside slots, or in typed ones. In any order but the alphabet's they might spell a sentence."""
    tags = {OUTSIDE, *(f"{edge}-{label}" for label in schema.typed for edge in "BI")}
    counts: Counter[str] = Counter()
    for utterance in utterances:
        tagged = zip(utterance.tokens, utterance.tags, strict=True)
        counts.update(sorted({word.lower() for word, tag in tagged if tag in tags and word[:1].isalpha()}))
    return sorted(word for word, count in counts.most_common(_MOST_WORDS) if count >= _FEWEST_SENTENCES_FOR_A_WORD)


def _words_only_in(labels: Collection[str], utterances: Sequence[Utterance]) -> set[str]:
    """The words, lower-cased, that stand in a slot of these labels and in no other sentence."""
    tags = {f"{edge}-{label}" for label in labels for edge in "BI"}
    counts: Counter[str] = Counter()
    in_slots: set[str] = set()
    for utterance in utterances if labels else ():
        words = [word.lower() for word in utterance.tokens]
        counts.update(set(words))
        in_slots.update(word for word, tag in zip(words, utterance.tags, strict=True) if tag in tags)
    return {word for word in in_slots if counts[word] < _FEWEST_SENTENCES_FOR_A_WORD}


def _listed(schema: Schema, label: str) -> set[str]:
    return {text.casefold() for text in schema.entries.get(label, Entry()).texts()}


def _without_digits(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if not any(map(str.isdecimal, text))]


def _with_sorted_words(backend: Tokenizer, model: SluModel) -> Tokenizer:
    """A word-level tokenizer in alphabetical order. The model's rows are moved in place."""
    if not isinstance(backend.model, models.WordLevel):
        return backend
    description = json.loads(backend.to_str())
    old_ids = description["model"]["vocab"]
    words = sorted(old_ids, key=lambda word: (min(old_ids[word], UNKNOWN_ID + 1), word))  # special tokens stay first
    description["model"]["vocab"] = {word: new_id for new_id, word in enumerate(words)}
    order = torch.tensor([old_ids[word] for word in words])
    for name, table in model.state_dict().items():
        if name in _WORD_TABLES:
            table[: len(order)] = table[order]
    return Tokenizer.from_str(json.dumps(description))
