"""Text in, intent and slots out. The pipelines, the command line, evaluation and calibration all go through here."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from hf_slu.assistant.calls.tools import tools_of
from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.scoring import IntentScorer
from hf_slu.assistant.tagging.hypotheses import Chooser, read_hypotheses
from hf_slu.assistant.tagging.respelled_text import Guess
from hf_slu.assistant.tagging.respelling import Respeller
from hf_slu.core.tagging.backend import Backend
from hf_slu.core.tagging.inputs import is_list, is_one_input, is_spoken, length_batches, num_paths, read_item
from hf_slu.core.tagging.options import Known, Options
from hf_slu.core.tagging.preprocessor import Preprocessor
from hf_slu.core.tagging.tagged_batch import Parts, TaggedBatch, rule_labels
from hf_slu.core.tagging.tagged_text import Result

_SORTED_AT_ONCE = 4096


class Tagger:
    """Call it with a text, a list of texts, or any other iterable of them, which is tagged lazily.

    An input may also be a mapping, `{"text": ..., "expected_slots": ..., "now": ..., "language": ...}`, and
    with tools, `previous`. In place of `text` it may have a speech recogniser's `hypotheses`. Options are the fields of
    `Options`; those given here hold for every call that does not give its own. Several threads may call one Tagger.

    Args:
        task: "slot-filling" reports spans, and "semantic-tagging" every word. By default, what suits the labels.
    """

    def __init__(self, backend: Backend, preprocessor: Preprocessor, task: str | None = None, **options: Any) -> None:
        self.backend, self.preprocessor = backend, preprocessor
        scheme, schema, tools = backend.scheme, preprocessor.schema, tools_of(backend.config.tools)
        constants = Constants.of(backend.config.constants)
        self._parts = Parts(backend, preprocessor, IntentScorer(backend.config, scheme), constants, tools)
        self.labels = [*scheme.names, *rule_labels(schema, scheme)]
        self._natural_task = "slot-filling" if scheme.has_spans else "semantic-tagging"
        self._task = task or self._natural_task
        self._known = Known(backend.config, self.labels, schema, tools)
        self.respeller = lru_cache(2)(partial(Respeller, preprocessor))  # for a schema, or with None the model's own
        self.options = Options(threshold=backend.config.intent_threshold).changed(options, self._known)

    def __call__(self, inputs: Any, **options: Any) -> Any:
        chosen = self.options.changed(options, self._known)
        if is_one_input(inputs, chosen):
            if is_spoken(inputs):
                return self._choose(inputs, chosen)
            return next(self._batches([inputs], chosen, self._task))[1].results()[0]
        results = self._stream(inputs, chosen)
        return list(results) if is_list(inputs) else results

    def configured(self, /, **options: Any) -> "Tagger":
        """A tagger on the same model, for which these options also hold. They are checked once."""
        tagger = copy.copy(self)
        tagger.options = self.options.changed(options, self._known)
        return tagger

    def for_scoring(self, /, **options: Any) -> "Tagger":
        """As `configured`, but it withholds no intent or call unless a caller has chosen a threshold."""
        tagger = self.configured(**options)
        tagger.options = tagger.options.for_scoring()
        return tagger

    def batches(self, inputs: Sequence[Any], options: Mapping[str, Any]) -> Iterator[tuple[list[int], TaggedBatch]]:
        """For scoring: a call's batches, with the places of their inputs, under the task that suits the labels."""
        return self._batches(inputs, self.for_scoring(**options).options, self._natural_task)

    def _batches(self, inputs: Iterable[Any], options: Options, task: str) -> Iterator[tuple[list[int], TaggedBatch]]:
        items = [read_item(given, options, self.preprocessor.words, self._known) for given in inputs]
        lengths = [len(item.sentence.words) for item in items]
        for places in length_batches(lengths, options.batch_size, num_paths(options)):
            chosen = [items[place] for place in places]
            yield places, TaggedBatch(self._parts, chosen, options, task)

    def _stream(self, inputs: Iterable[Any], options: Options) -> Iterator[Result]:
        """Sentences of like length share a batch; results keep the order of the inputs."""
        remaining = iter(inputs)
        while chunk := list(islice(remaining, _SORTED_AT_ONCE)):
            results = {place: self._choose(given, options) for place, given in enumerate(chunk) if is_spoken(given)}
            written = [place for place in range(len(chunk)) if place not in results]
            for places, batch in self._batches(map(chunk.__getitem__, written), options, self._task):
                results.update(zip(map(written.__getitem__, places), batch.results(), strict=True))
            yield from (results[place] for place in range(len(chunk)))

    def _choose(self, given: Mapping[str, Any], options: Options) -> Result:
        hypotheses, own = read_hypotheses(given), {key: value for key, value in given.items() if key != "hypotheses"}
        words, options = self.preprocessor.words, replace(options, is_split_into_words=False)
        now = read_item({**own, "text": ""}, options, words, self._known).now or datetime.now()
        by_word = "semantic-tagging" in (self._task, self._natural_task)

        def tag(texts: list[str], guesses: Sequence[Guess]) -> list[Result]:
            items = (read_item({**own, "text": text}, options, words, self._known) for text in texts)
            return list(self._stream((item._replace(guesses=guesses) for item in items), options))

        return Chooser(self.respeller(options.schema), words, by_word).best(hypotheses, tag, now)
