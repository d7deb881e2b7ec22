"""One batch through its candidates, the network and one decode, and the results that come of it."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from hf_slu.assistant.calls.tools import Tool
from hf_slu.assistant.constants import Constants
from hf_slu.assistant.intents.scoring import IntentScorer
from hf_slu.assistant.intents.stretches import CommandScores
from hf_slu.assistant.tagging.answers import Answers
from hf_slu.assistant.tagging.batch_calls import BatchCalls
from hf_slu.assistant.tagging.batch_intents import BatchIntents
from hf_slu.assistant.tagging.slot_completion import SlotCompletion
from hf_slu.assistant.tagging.steering import Steering
from hf_slu.assistant.values.hints import match_hint
from hf_slu.assistant.values.replies import opening_words
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.tagging.backend import Backend, NetworkOutput
from hf_slu.core.tagging.inputs import Item
from hf_slu.core.tagging.options import Options
from hf_slu.core.tagging.preprocessor import Preprocessor
from hf_slu.core.tagging.tagged_text import Result, TaggedText, Tagging
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.labels import IGNORED, OUTSIDE, LabelScheme, Span, spans_of
from hf_slu.core.text.semtags import META_TAGS, are_semtags

_COMPARED = 50  # the best alternatives, which a later one must not repeat once its withdrawn values are gone


class Parts(NamedTuple):
    """What every batch of one Tagger shares."""

    backend: Backend
    preprocessor: Preprocessor
    scorer: IntentScorer
    constants: Constants
    tools: dict[str, Tool]


def rule_labels(schema: Schema, scheme: LabelScheme) -> list[str]:
    """The labels that have no examples, and are found by their matches alone."""
    return [name for name, entry in schema.entries.items() if not entry.feature_only and name not in scheme.names]


class TaggedBatch:
    def __init__(self, parts: Parts, items: list[Item], options: Options, task: str) -> None:
        backend, preprocessor, scorer, constants, _ = self.parts = parts
        self.options, self._task, self.now = options, task, options.now or datetime.now()
        self._scheme, self.schema = backend.scheme, options.schema or preprocessor.schema
        self._by_word = task == "semantic-tagging" or not self._scheme.has_spans
        self._is_limited = bool((options.match_intent or options.intent is not None) and backend.config.intent_slots)
        rules = [] if self._is_limited else rule_labels(self.schema, self._scheme)  # no intent was seen with them
        rules = [name for name in rules if options.slot_labels is None or name in options.slot_labels]
        self._texts = texts = [
            TaggedText(
                item,
                preprocessor.words,
                self.schema.candidates(item.sentence, item.language),
                rules,
                self._scheme.names,
            )
            for item in items
        ]
        for text in (text for text in texts if text.by_rule):  # `can you` holds no container
            opening = opening_words(text.sentence.words, self.schema.languages_of(text.item.language))
            text.by_rule = [span for span in text.by_rule if not opening.issuperset(range(span.start, span.end))]
        sentences, expected = (
            [item.sentence for item in items],
            [[*item.expected_slots, *item.previous.expected_labels()] for item in items],
        )
        output = backend.read(preprocessor.encode(sentences, expected, [text.candidates for text in texts]))
        self.intents = (
            BatchIntents(backend, scorer, preprocessor.words, output, texts) if backend.config.intents else None
        )
        self._commands = output.commands
        self._replies = Answers(preprocessor, self.schema, self._scheme, backend, constants)
        for row, text in enumerate(texts):
            if self.intents and text.item.previous:
                self.intents.follow(
                    row,
                    self._replies.free_text(text, text.item.previous.expected_labels()),
                    self.schema.languages_of(text.item.language),
                )
        self._decoding = output.decode(self._bias(output), options.num_beams, options.n_best or 1)
        self._queries: list[tuple[int, int, int, int, int]] = []
        self._answers: list[tuple[list[float], int]] = []  # where the answer to each query goes
        self._read_paths()
        self._score(1.0)
        if self.intents and backend.config.commands:
            self.intents.see_slots()

    def results(self) -> list[Result]:
        meta_tags = META_TAGS if self._by_word and are_semtags(self._scheme.labels) else {}
        results: list[Result] = []
        for text in self._texts:
            best, (whole, words, _) = text.taggings[0], text.sentence
            slots = self._slots(text, best, meta_tags)
            results.append({"text": whole, "words": words, "tags": best.tags, "intent": None, "slots": slots})
            if best.probability is not None:
                results[-1]["alternatives"] = [
                    {"tags": list(one.tags), "slots": self._slots(text, one, meta_tags), "score": one.probability}
                    for one in text.taggings
                ]
        if self.intents:
            self.intents.describe(results, self.options)
            if self.parts.tools and not self._by_word:
                self._add_calls(self.intents, results)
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

    def _add_calls(self, intents: BatchIntents, results: list[Result]) -> None:
        outside, least = (
            np.ones((len(results), max(len(text.read_words) for text in self._texts))),
            self.options.threshold,
        )
        places = [
            (row, at)
            for row, path in enumerate(self._paths.tolist())
            for at, label in enumerate(path)
            if label == self._scheme.ids[OUTSIDE]
        ]
        if places:
            queries = np.array([(row, at, at + 1, self._scheme.ids[OUTSIDE], -1) for row, at in places])
            outside[queries[:, 0], queries[:, 1]] = self._decoding.span_probabilities(queries)
        names: list[str | None] = [
            self.parts.backend.config.intents[index] if intents.is_request(at, self.options) else None
            for at, index in enumerate(intents.chosen(self.options))
        ]
        maker = BatchCalls(
            self.parts.tools, intents, names, self.options.intent, self.schema, self.parts.constants, self.now
        )
        for row, (text, result) in enumerate(zip(self._texts, results, strict=True)):
            calls = maker.of(row, text, result["commands"], outside[row])
            result["calls"] = [call for call in calls if not least or call["score"] >= least]

    def _bias(self, output: NetworkOutput) -> Floats | None:
        (backend, _, scorer, constants, _), options, intents = self.parts, self.options, self.intents
        config, steering = backend.config, Steering(self._scheme, constants, self._texts)
        if options.slot_labels is not None:
            steering.limit([options.slot_labels] * len(self._texts))
        if intents:
            if config.intent_prior and options.intent is None:
                steering.follow_intents(scorer.slot_prior(intents.logits), intents.stretches)
            if self._is_limited:
                allowed = [config.intent_slots[config.intents[index]] for index in intents.chosen(options)]
                steering.limit(allowed, intents.stretches)
            for before, stretch in zip(intents.stretches, intents.stretches[1:], strict=False):
                if before.row == stretch.row:
                    steering.cut(stretch.row, stretch.start)
        if self.schema.entries:
            self._add_candidates(steering)
        for row, text in enumerate(self._texts):
            if text.expected:
                intent = config.intents[intents.logits[row].argmax()] if intents and not config.commands else ""
                self._replies.favour(steering, row, text, config.intent_slots.get(intent, self._scheme.names))
        if constants.completed_phrase and (self.schema.typed or steering.whole_spans):
            best_paths = output.decode(steering.bias, options.num_beams, 1).best()
            SlotCompletion(self._scheme, self.schema, constants, self.now).favour(steering, self._texts, best_paths)
        return steering.bias

    def _add_candidates(self, steering: Steering) -> None:
        schema, config, hints = self.schema, self.parts.backend.config, self.parts.preprocessor.hints
        exact = {name for name in config.patterned_slots if name in schema.entries and not schema.entries[name].values}
        untaught = {name for name in schema.matching if match_hint(name) not in hints.first_ids}
        for row, text in enumerate(self._texts):
            for start, end, _ in text.by_rule:
                steering.against_slots(row, start, end, np.inf)
            if self.parts.constants.schema_biases and text.candidates.matches:
                steering.keep_to_matches(row, exact)
                steering.favour_matches(row, untaught)
            if self.parts.constants.schema_biases and text.candidates.phrases:
                steering.favour_phrases(row, schema.labels_by_type)

    def _read_paths(self) -> None:
        log_probabilities: Floats | None = None
        if self.options.n_best:
            paths, log_probabilities = self._decoding.top_k(self.options.n_best)
        else:
            paths = self._decoding.best()[:, None]
        self._paths = paths[:, 0]
        names, inside = self._scheme.labels, self._scheme.inside_ids
        for row, (text, alternatives) in enumerate(zip(self._texts, paths.tolist(), strict=True)):
            by_rule = set(text.by_rule)
            for rank, path in enumerate(alternatives):
                probability = None
                if log_probabilities is not None:
                    if log_probabilities[row, rank] == -np.inf:
                        break
                    probability = float(np.exp(log_probabilities.item(row, rank)))
                tags = text.all_tags([names[label] for label in path if label != IGNORED])
                if self._commands is not None and text.dictated is None:
                    self._drop_withdrawn(self._commands, row, tags, rank == 0)
                    if any(one.tags == tags for one in text.taggings[:_COMPARED]):
                        continue
                spans = [Span(at, at + 1, tag) for at, tag in enumerate(tags)] if self._by_word else spans_of(tags)
                scores = [1.0] * len(spans)
                for place, span in enumerate(spans):
                    start, end = text.read_range(span.start, span.end)
                    if start < end and span not in by_rule:
                        self._queries.append(
                            (row, start, end, path[start], -1 if self._by_word else inside[path[start]])
                        )
                        self._answers.append((scores, place))
                text.taggings.append(Tagging(tags, spans, scores, probability))

    def _drop_withdrawn(self, scores: CommandScores, row: int, tags: list[str], is_best: bool) -> None:
        text = self._texts[row]
        for start, end, _ in spans_of(tags):
            probability = scores.withdrawn(row, *text.read_range(start, end))
            tags[start:end] = [OUTSIDE] * (end - start) if probability > 0.5 else tags[start:end]
            text.doubts += [(start, min(probability, 1 - probability))] * is_best

    def _score(self, temperature: float) -> None:
        if self._queries:
            decoding = self._decoding if temperature == 1 else self._decoding.at_temperature(temperature)
            answers = decoding.span_probabilities(np.array(self._queries)).tolist()
            for (scores, place), answer in zip(self._answers, answers, strict=True):
                scores[place] = answer

    def _is_reported(self, label: str) -> bool:
        return not (self._by_word and label == OUTSIDE and self._task == "slot-filling")

    def _slots(self, text: TaggedText, tagging: Tagging, meta_tags: dict[str, str]) -> list[Result]:
        (whole, _, offsets), slots = text.sentence, []
        spans = [Span(offsets[first][0], offsets[last - 1][1], label) for first, last, label in tagging.spans]
        values = self.schema.values(whole, spans, text.item.now or self.now, text.item.language, text.candidates.typed)
        for (start, end, label), score, (value, corrected) in zip(spans, tagging.scores, values, strict=True):
            for guess in text.item.guesses:
                if guess.overlaps(start, end):
                    score *= guess.probability
            slot = {
                "label": label,
                "text": whole[start:end],
                "start": start,
                "end": end,
                "score": score,
                "value": value,
            }
            if corrected:
                slot["corrected"] = True
            if not self._by_word:
                slots.append(slot)
            elif self._is_reported(label):
                slots.append({**slot, "meta_tag": meta_tags.get(label)})
        return slots
