"""What the Tagger is called with: one input or several, each a text, a list of words, or a mapping."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from hf_slu.assistant.calls.previous import Context, read_previous
from hf_slu.assistant.tagging.respelled_text import Guess
from hf_slu.core.tagging.options import Known, Options, checked
from hf_slu.core.text.names import suggestion
from hf_slu.core.text.word_encoder import WordEncoder
from hf_slu.core.text.words import MAX_CHARACTERS, Sentence, check_length

MAX_PATH_WORDS = 5_000_000  # a text's words times its alternatives or beams
_BATCH_SIZE = 128
_BATCH_WORDS = 2048  # a padded batch holds no more, unless one sentence does
OWN_OPTIONS = ("expected_slots", "now", "language")
_KEYS = ("text", "hypotheses", "previous", *OWN_OPTIONS)


class Item(NamedTuple):
    sentence: Sentence
    expected_slots: tuple[str, ...]
    now: datetime | None
    language: str | None
    previous: Context = Context()
    guesses: Sequence[Guess] = ()  # in speech: the values that only sound like what was heard


def is_list(inputs: object) -> bool:
    return isinstance(inputs, Sequence | np.ndarray)


def is_one_input(inputs: Any, options: Options) -> bool:
    if isinstance(inputs, str | Mapping):
        return True
    if isinstance(inputs, bytes) or not (isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")):
        raise TypeError(f"Expected a text or a list of texts; got {type(inputs).__name__}.")
    return options.is_split_into_words and is_list(inputs) and len(inputs) > 0 and isinstance(inputs[0], str)


def is_spoken(given: Any) -> bool:
    return not isinstance(given, str) and isinstance(given, Mapping) and "hypotheses" in given


def read_item(given: Any, options: Options, words: WordEncoder, known: Known) -> Item:
    if isinstance(given, Item):
        return given
    own: dict[str, Any] = {}
    if not isinstance(given, str) and isinstance(given, Mapping):
        for key in given.keys() - {"text", "previous", *OWN_OPTIONS}:
            keys = f"{suggestion(key, _KEYS)} It may have text or hypotheses, and {', '.join(_KEYS[2:])}."
            raise TypeError(f"An input has the key {key!r}.{keys}")
        own = {name: checked(name, given[name], known) for name in OWN_OPTIONS if given.get(name) is not None}
        own["previous"] = read_previous(given["previous"], known.tools) if given.get("previous") else Context()
        given = given.get("text")
    sentence = _given_words(given) if options.is_split_into_words else words.split(_text(given))
    if (paths := num_paths(options)) * len(sentence.words) > MAX_PATH_WORDS:
        raise ValueError(
            f"{paths:,} paths over {len(sentence.words):,} words pass the limit of {MAX_PATH_WORDS:,} for their "
            "product. Lower n_best or num_beams, or split the text."
        )
    expected = own.get("expected_slots", options.expected_slots) or ()
    return Item(
        sentence,
        expected,
        own.get("now", options.now),
        own.get("language", options.language),
        own.get("previous", Context()),
    )


def num_paths(options: Options) -> int:
    return max(options.n_best or 1, options.num_beams or 1)


def length_batches(
    lengths: Sequence[int], batch_size: int | None = None, paths: int = 1, most_words: int = _BATCH_WORDS
) -> Iterator[list[int]]:
    """Indices in batches of like length, with a bound on each batch's padded size."""
    batch_size, most_words = batch_size or _BATCH_SIZE, min(most_words, MAX_PATH_WORDS // paths)
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) >= batch_size or (len(batch) + 1) * lengths[index] > most_words):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _text(given: object) -> str:
    if not isinstance(given, str):
        hint = " For lists of words, pass is_split_into_words=True." if isinstance(given, list) else ""
        raise TypeError(f"Expected a text; got {type(given).__name__}.{hint}")
    return given


def _given_words(given: Any) -> Sentence:
    if isinstance(given, str) or not isinstance(given, Iterable) or not all(isinstance(one, str) for one in given):
        raise TypeError("With is_split_into_words=True, each text must be a list of words.")
    sentence = Sentence.joined(list(given))
    check_length(len(sentence.text), MAX_CHARACTERS, "characters")
    return sentence
