"""Text in, intent and slots out. The pipelines, the command line, evaluation and calibration all go through here."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from hf_slu.tagging.backend import Backend
from hf_slu.tagging.inputs import is_list, is_one_input, length_batches, num_paths, read_item
from hf_slu.tagging.options import Known, Options
from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.tagging.tagged_batch import Result, TaggedBatch, rule_labels

_SORTED_AT_ONCE = 4096


class Tagger:
    """Call it with a text, a list of texts, or any other iterable of them, which is tagged lazily.

    An input may also be a mapping, `{"text": ..., "expected_slots": ..., "now": ...}`. Options are the fields of
    `Options`; those given here hold for every call that does not give its own. Several threads may call one Tagger.

    Args:
        task: "slot-filling" reports spans, and "semantic-tagging" every word. By default, what suits the labels.
    """

    def __init__(self, backend: Backend, preprocessor: Preprocessor, task: str | None = None, **options: Any) -> None:
        self.backend, self.preprocessor = backend, preprocessor
        scheme, schema = backend.scheme, preprocessor.schema
        self.labels = [*scheme.names, *rule_labels(schema, scheme)]
        self._natural_task = "slot-filling" if scheme.has_spans else "semantic-tagging"
        self._task = task or self._natural_task
        self._known = Known(backend.config, self.labels, schema)
        self.options = Options().changed(options, self._known)

    def __call__(self, inputs: Any, **options: Any) -> Any:
        chosen = self.options.changed(options, self._known)
        if is_one_input(inputs, chosen):
            return next(self._batches([inputs], chosen, self._task))[1].results()[0]
        results = self._stream(inputs, chosen)
        return list(results) if is_list(inputs) else results

    def configured(self, /, **options: Any) -> "Tagger":
        """A tagger on the same model, for which these options also hold. They are checked once."""
        tagger = copy.copy(self)
        tagger.options = self.options.changed(options, self._known)
        return tagger

    def batches(self, inputs: Sequence[Any], options: Mapping[str, Any]) -> Iterator[tuple[list[int], TaggedBatch]]:
        """For scoring: a call's batches, with the places of their inputs, under the task that suits the labels."""
        return self._batches(inputs, self.options.changed(options, self._known), self._natural_task)

    def _batches(self, inputs: Iterable[Any], options: Options, task: str) -> Iterator[tuple[list[int], TaggedBatch]]:
        items = [read_item(given, options, self.preprocessor.words, self._known) for given in inputs]
        lengths = [len(item.sentence.words) for item in items]
        for places in length_batches(lengths, options.batch_size, num_paths(options)):
            chosen = [items[place] for place in places]
            yield places, TaggedBatch(self.backend, self.preprocessor, chosen, options, task)

    def _stream(self, inputs: Iterable[Any], options: Options) -> Iterator[Result]:
        """Sentences of like length share a batch; results keep the order of the inputs."""
        remaining = iter(inputs)
        while chunk := list(islice(remaining, _SORTED_AT_ONCE)):
            results: dict[int, Result] = {}
            for places, batch in self._batches(chunk, options, self._task):
                results.update(zip(places, batch.results(), strict=True))
            yield from (results[place] for place in range(len(chunk)))
