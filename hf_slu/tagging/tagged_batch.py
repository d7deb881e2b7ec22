"""One batch through the network and the decoder, and the results that come of it."""

from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from hf_slu.tagging.backend import Backend, Decoding, Floats, Ints, Reading
from hf_slu.tagging.inputs import Item
from hf_slu.tagging.intents import describe_intents
from hf_slu.tagging.non_answers import is_non_answer
from hf_slu.tagging.options import Options
from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.tagging.steering import LISTED, Steering
from hf_slu.tagging.tagged_text import TaggedText, Tagging, slots_by_rule
from hf_slu.tagging.typed_phrases import completed_phrases, other_readings, phrase_in_answer
from hf_slu.text.labels import IGNORED, OUTSIDE, LabelScheme, Span, spans_of
from hf_slu.text.semtags import META_TAGS, are_semtags
from hf_slu.values.hints import expected_hint, match_hint
from hf_slu.values.schema import Schema
from hf_slu.values.seen_values import value_digest

Result = dict[str, Any]


def rule_labels(schema: Schema, scheme: LabelScheme) -> list[str]:
    """The labels that have no examples, and are found by their matches alone."""
    return [name for name, entry in schema.entries.items() if not entry.feature_only and name not in scheme.names]


class TaggedBatch:
    def __init__(
        self, backend: Backend, preprocessor: Preprocessor, items: list[Item], options: Options, task: str
    ) -> None:
        self._backend, self._hints, self._options, self._task = backend, preprocessor.hints, options, task
        self._scheme, self._schema = backend.scheme, options.schema or preprocessor.schema
        self._now = datetime.now()
        self._by_word = task == "semantic-tagging" or not self._scheme.has_spans
        self._texts = [
            TaggedText(item, preprocessor.words.skips, *found)
            for item, found in zip(items, self._find_matches(items), strict=True)
        ]
        expected, matches = [item.expected_slots for item in items], [text.matches for text in self._texts]
        reading = backend.read(preprocessor.encode([item.sentence for item in items], expected, matches))

        self.intent_logits = reading.intent_logits
        intents: list[int] = []
        self._intent_parts: list[Result] = [{"intent": None}] * len(items)
        if self.intent_logits is not None:
            intents, self._intent_parts = describe_intents(self.intent_logits, backend.config, options)
        self._decoding = self._decode(reading, intents)
        self._queries: list[tuple[int, int, int, int, int]] = []
        self._answers: list[tuple[list[float], int]] = []  # where the answer to each query goes
        self._read_paths()

    def results(self) -> list[Result]:
        self._score(1.0)
        meta_tags = META_TAGS if self._by_word and are_semtags(self._scheme.labels) else {}
        results = []
        for text, intent_part in zip(self._texts, self._intent_parts, strict=True):
            best, sentence = text.taggings[0], text.sentence
            slots = self._slots(text, best, meta_tags)
            results.append(
                {"text": sentence.text, "words": sentence.words, "tags": best.tags, **intent_part, "slots": slots}
            )
            if best.probability is not None:
                results[-1]["alternatives"] = [
                    {"tags": list(one.tags), "slots": self._slots(text, one, meta_tags), "score": one.probability}
                    for one in text.taggings
                ]
        return results

    def slot_scores(self, temperature: float) -> list[float]:
        """The scores of the results' slots, in a row, at a temperature on top of the model's own."""
        self._score(temperature)
        return [
            score
            for text in self._texts
            for span, score in zip(text.taggings[0].spans, text.taggings[0].scores, strict=True)
            if self._is_reported(span.label)
        ]

    def _find_matches(self, items: list[Item]) -> list[tuple[list[Span], list[Span]]]:
        """For each text, the matches of all entries, and the slots that rules make of them."""
        if not self._schema.matching:
            return [([], [])] * len(items)
        limit, learned = self._options.slot_labels, self._scheme.names
        rules = {name for name in rule_labels(self._schema, self._scheme) if limit is None or name in limit}
        found = (self._schema.matches(item.sentence) for item in items)
        return [
            (
                spans,
                slots_by_rule((one for one in spans if one[2] in rules or one[2] in learned), rules) if rules else [],
            )
            for spans in found
        ]

    def _decode(self, reading: Reading, intents: list[int]) -> Decoding:
        options, config, scheme = self._options, self._backend.config, self._scheme
        steering = Steering(scheme, self._texts)
        if reading.slot_prior is not None and options.intent is None:
            steering.follow_intents(reading.slot_prior)
        if options.slot_labels is not None:
            steering.limit([options.slot_labels] * len(self._texts))
        if (options.match_intent or options.intent is not None) and config.intent_slots:
            steering.limit([config.intent_slots[config.intents[index]] for index in intents])
        if self._schema.matching:
            steering.leave_to_rules()
            entries = self._schema.entries
            if exact := {name for name in config.patterned_slots if name in entries and not entries[name].values}:
                steering.keep_to_matches(exact)
            untaught = {name for name in scheme.slot_names if match_hint(name) not in self._hints.first_ids}
            if config.format_version > 1 and not untaught.isdisjoint(self._schema.matching):
                steering.favour_matches(untaught)
        for row, text in enumerate(self._texts):
            if text.item.expected_slots and self._declines(text):
                steering.forbid_slots(row, 0, len(text.sentence.words))
        if asked := {label for text in self._texts for label in text.item.expected_slots if label in scheme.slot_names}:
            is_taught = {label: expected_hint(label) in self._hints.first_ids for label in asked}
            unprompted = reading.decode(steering.bias, options.num_beams, 1).best()
            steering.favour_expected(is_taught, unprompted, self._value_in)
        # A model of format 1 takes a schema for values alone.
        if config.format_version > 1 and (typed := [name for name in self._schema.typed if name in scheme.slot_names]):
            self._complete_phrases(steering, typed, reading.decode(steering.bias, options.num_beams, 1).best())
        return reading.decode(steering.bias, options.num_beams, options.n_best or 1)

    def _complete_phrases(self, steering: Steering, typed: list[str], paths: Ints) -> None:
        for row, (text, path) in enumerate(zip(self._texts, paths.tolist(), strict=True)):
            tags = text.all_tags([self._scheme.labels[label] for label in path if label != IGNORED])
            spans, read = spans_of(tags), partial(self._value, text)
            completed = list(completed_phrases(spans, len(tags), typed, read))
            for span in completed:
                steering.favour(row, span)
            for span in () if completed else other_readings(spans, typed, read):
                steering.favour(row, span, LISTED)

    def _declines(self, text: TaggedText) -> bool:
        """Whether a reply gives no value, though one was asked for."""
        is_english = self._schema.language.partition("-")[0] == "en"
        return (
            is_english
            and OUTSIDE in self._scheme.ids
            and is_non_answer(text.sentence.text)
            and not text.matches
            and not any(self._value_in(text, label) for label in self._scheme.slot_names)
        )

    def _value_in(self, text: TaggedText, label: str) -> Span | None:
        """The words that make the whole text a value of the label: of its type, matched, or seen in training."""
        length, whole = len(text.sentence.words), (0, len(text.read_words))
        if label in self._schema.typed and (span := phrase_in_answer(label, length, partial(self._value, text))):
            return span
        is_match = any(one.label == label and text.read_range(one.start, one.end) == whole for one in text.matches)
        is_seen = value_digest(label, " ".join(text.read_words)) in self._backend.seen_values
        return Span(0, length, label) if is_match or is_seen else None

    def _value(self, text: TaggedText, label: str, first: int, last: int) -> Any:
        whole, _, offsets = text.sentence
        return self._schema.value(label, whole[offsets[first][0] : offsets[last - 1][1]], text.item.now or self._now)

    def _read_paths(self) -> None:
        log_probabilities: Floats | None = None
        if self._options.n_best:
            paths, log_probabilities = self._decoding.top_k(self._options.n_best)
        else:
            paths = self._decoding.best()[:, None]
        names, inside = self._scheme.labels, self._scheme.inside_ids
        for row, (text, alternatives) in enumerate(zip(self._texts, paths.tolist(), strict=True)):
            for rank, path in enumerate(alternatives):
                probability = None
                if log_probabilities is not None:
                    if log_probabilities[row, rank] == -np.inf:
                        break
                    probability = float(np.exp(log_probabilities.item(row, rank)))
                tags = text.all_tags([names[label] for label in path if label != IGNORED])
                spans = [Span(at, at + 1, tag) for at, tag in enumerate(tags)] if self._by_word else spans_of(tags)
                scores = [1.0] * len(spans)
                for place, span in enumerate(spans):
                    start, end = text.read_range(span.start, span.end)
                    if start < end and span not in text.by_rule:
                        self._queries.append(
                            (row, start, end, path[start], -1 if self._by_word else inside[path[start]])
                        )
                        self._answers.append((scores, place))
                text.taggings.append(Tagging(tags, spans, scores, probability))

    def _score(self, temperature: float) -> None:
        if self._queries:
            decoding = self._decoding if temperature == 1 else self._decoding.at_temperature(temperature)
            answers = decoding.span_probabilities(np.array(self._queries)).tolist()
            for (scores, place), answer in zip(self._answers, answers, strict=True):
                scores[place] = answer

    def _is_reported(self, label: str) -> bool:
        return not (self._by_word and label == OUTSIDE and self._task == "slot-filling")

    def _slots(self, text: TaggedText, tagging: Tagging, meta_tags: dict[str, str]) -> list[Result]:
        (whole, _, offsets), schema, slots = text.sentence, self._schema, []
        for (first, last, label), score in zip(tagging.spans, tagging.scores, strict=True):
            start, end = offsets[first][0], offsets[last - 1][1]
            words = whole[start:end]
            value = self._value(text, label, first, last) if schema.entries else words
            slot = {"label": label, "text": words, "start": start, "end": end, "score": score, "value": value}
            if not self._by_word:
                slots.append(slot)
            elif self._is_reported(label):
                slots.append({**slot, "meta_tag": meta_tags.get(label)})
        return slots
