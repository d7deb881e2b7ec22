"""Text in, slots out. The pipelines, the command line, evaluation and calibration all go through here."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self

from hf_slu.core.extensions import needs_the_package
from hf_slu.core.results import Result
from hf_slu.core.tagging.backend import Backend
from hf_slu.core.tagging.inputs import check_keys, is_list, is_one_input, length_batches, read_sentence
from hf_slu.core.tagging.options import PACKAGE_OPTIONS, Options
from hf_slu.core.tagging.preprocessor import Preprocessor
from hf_slu.core.tagging.tagged_batch import (
    SEMANTIC_TAGGING,
    SLOT_FILLING,
    TaggedBatch,
    check_a_label_is_left,
    slot_limits,
)
from hf_slu.core.tagging.tagged_text import TaggedText
from hf_slu.core.text.words import Sentence

_SORTED_AT_ONCE = 4096  # bounds the memory, and still lets texts of like length share a batch


class Tagger:
    """Tags a text, a list of texts, or any other iterable of them, which is tagged lazily. Threads may share it.

    It is an extension point. A subclass may set `options_class`, and override `labels`, `checked_options`,
    `for_scoring` and `tag_inputs`.

    Args:
        backend: Runs the network.
        preprocessor: The tokenizer's, which turns sentences into the network's inputs.
        task: "slot-filling" reports spans, and "semantic-tagging" every word. By default, what suits the labels.
        options: Fields of `options_class`. They hold for every call that does not give its own.

    Example:
        >>> Tagger(TorchBackend(model), tokenizer.preprocessor)("fly to oslo")["tags"]
        ['O', 'O', 'B-to']
    """

    options_class: ClassVar[type[Options]] = Options

    def __init__(
        self, backend: Backend, preprocessor: Preprocessor, task: str | None = None, **options: object
    ) -> None:
        self.backend = backend
        self.preprocessor = preprocessor
        self.default_task = SLOT_FILLING if backend.scheme.has_spans else SEMANTIC_TAGGING
        self.task = task or self.default_task
        self.options = self.options_class()
        self.options = replace(self.options, **self.checked_options(options))

    def __call__(self, inputs: Any, **options: object) -> Any:
        """One input gives one `Result`, a list gives a list, and any other iterable gives an iterator."""
        tagger = self.configured(**options) if options else self
        if is_one_input(inputs, tagger.options.is_split_into_words):
            return tagger.tag_inputs([inputs])[0]
        results = tagger._stream(inputs)
        return list(results) if is_list(inputs) else results

    @cached_property
    def labels(self) -> list[str]:
        """What a slot's `label` can be."""
        return list(self.backend.scheme.names)

    def configured(self, /, **options: object) -> Self:
        """A tagger on the same model, for which these options also hold. They are checked once."""
        tagger = copy.copy(self)
        tagger.options = replace(self.options, **self.checked_options(options))
        return tagger

    def for_scoring(self, /, **options: object) -> Self:
        """As `configured`, for measuring accuracy. A subclass turns off here whatever withholds unsure answers."""
        return self.configured(**options)

    def checked_options(self, options: Mapping[str, object]) -> dict[str, Any]:
        """The fields of `self.options` that a caller's options change, with their new values."""
        changes = {}
        for name, value in options.items():
            if name in self.options_class.declared() or name not in PACKAGE_OPTIONS:
                changes[name] = self.options_class.checked(name, value, self)
            elif value not in (None, 0):  # None, 0 and False turn an option off, which needs no package
                raise needs_the_package(f"The option {name}")
        return changes

    def tag_inputs(self, inputs: Sequence[object]) -> list[Result]:
        """The results of some inputs, in their order, under `self.options`."""
        options = self.options
        sentences = [read_sentence(_text_of(item), options, self.preprocessor.words) for item in inputs]
        lengths = [len(sentence.words) for sentence in sentences]
        results: dict[int, Result] = {}
        for indices in length_batches(lengths, options.batch_size, options.num_paths):
            results.update(zip(indices, self._tag_batch([sentences[index] for index in indices]), strict=True))
        return [results[index] for index in range(len(inputs))]

    def _stream(self, inputs: Iterable[object]) -> Iterator[Result]:
        remaining = iter(inputs)
        while chunk := list(islice(remaining, _SORTED_AT_ONCE)):
            yield from self.tag_inputs(chunk)

    def _tag_batch(self, sentences: list[Sentence]) -> list[Result]:
        options = self.options
        output = self.backend.read(self.preprocessor.encode(sentences))
        bias = None
        if options.slot_labels is not None:
            bias = slot_limits(self.backend.scheme, [options.slot_labels] * len(sentences))[:, None]
            check_a_label_is_left(bias)
        decoding = output.decode(bias, options.num_beams, options.n_best or 1)
        texts = [TaggedText(sentence, self.preprocessor.words.skips) for sentence in sentences]
        return TaggedBatch(texts, decoding, self.backend.scheme, self.task, options.n_best).results()


def _text_of(item: object) -> object:
    if not isinstance(item, Mapping):
        return item
    check_keys(item)
    for key in item.keys() - {"text"}:
        raise needs_the_package(f"An input with {key}")
    return item.get("text")
