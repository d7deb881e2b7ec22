"""What the texts of a batch ask for: the intent of each, or in a model with commands, of each command."""

from bisect import bisect_right
from collections.abc import Container, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hf_slu.assistant.calls.reply_purpose import opening_cue
from hf_slu.assistant.intents.negation import NegationDetector
from hf_slu.assistant.intents.ngrams import Ngrams
from hf_slu.assistant.intents.scoring import IntentScorer
from hf_slu.assistant.intents.stretches import AGAIN, Stretch, found_stretches, pooled, summary
from hf_slu.assistant.values.replies import small_words
from hf_slu.core.tagging.backend import Backend, NetworkOutput
from hf_slu.core.tagging.options import Options
from hf_slu.core.tagging.tagged_text import Result, TaggedText
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.word_encoder import WordEncoder

A_REQUEST, _UNMISTAKABLE = 0.5, 0.93
_CERTAIN = 12.0  # as a logit


class BatchIntents:
    """`logits` has a row for each of `stretches`."""

    def __init__(
        self,
        backend: Backend,
        scorer: IntentScorer,
        words: WordEncoder,
        output: NetworkOutput,
        texts: Sequence[TaggedText],
    ) -> None:
        self._backend, self._scorer, self._words, self._output, self._texts = backend, scorer, words, output, texts
        if output.commands is None:
            self.stretches = [Stretch(row, 0, len(text.read_words)) for row, text in enumerate(texts)]
        else:
            self.stretches = found_stretches(*output.commands[:2])
        self._leads: dict[int, range] = {}  # the words that an elided command borrows
        self._group()
        self.logits = self._logits(self.stretches, [range(0)] * len(self.stretches))
        for at in self._elided():  # until the slots show which words it borrows
            self.logits[at] = self.logits[at - 1]
        if backend.kernel and backend.kernel.negation:
            self._weigh_negation(backend.kernel.negation)

    def _weigh_negation(self, detector: NegationDetector) -> None:
        """In a model without commands, where each text is one stretch."""
        intents = self._backend.config.intents
        for row, best in enumerate(self.logits.argmax(-1).tolist()):
            if negated := detector.probability(self._words.spelled(self._texts[row].sentence.words), intents[best]):
                self.stretches[row] = self.stretches[row]._replace(meant=1 - negated)

    def _group(self) -> None:
        self.places = [[at for at, _ in own] for _, own in groupby(enumerate(self.stretches), lambda one: one[1].row)]
        self._starts = {  # the character at which each command but the first begins
            row: [text.sentence.offsets[text.word_at(self.stretches[at].start)][0] for at in places[1:]]
            for row, (text, places) in enumerate(zip(self._texts, self.places, strict=True))
            if len(places) > 1
        }

    def follow(self, row: int, dictated: str | None, languages: tuple[str, ...]) -> None:
        """A text after a call is a reply to it, if it leaves out the request, or is none and something was missing.

        All of it is, for a slot that is `dictated`. An unmistakable request for another tool changes the topic.
        """
        text, (at, *rest), kernel = self._texts[row], self.places[row], self._backend.kernel
        tool, missing = text.item.previous.addressed[0].tool, text.item.previous.addressed[0].missing
        is_previous = np.array(self._backend.config.intents) == tool.name
        # Neither `make that` says what the text is about, nor the head, which was told of the previous call.
        first = self.stretches[at]
        cue_end = text.read_range(0, opening_cue(text.sentence.words, languages))[1]
        if first.start < cue_end < first.end:
            first = first._replace(start=cue_end)
        own = (
            self._scorer.logits(kernel, *self._kernel_inputs([first], [range(0)]), None)
            if kernel
            else self.logits[[at]]
        )
        probabilities = self._scorer.probabilities(own[0])
        is_a_value = _is_only_values(text, cue_end, tool.arguments, small_words(languages))
        if (probabilities * ~is_previous).max() >= _UNMISTAKABLE and not is_a_value:
            self.logits[at] = own[0]
            return
        if dictated is not None:
            text.dictated = dictated
            self.stretches[at : at + 1 + len(rest)] = [Stretch(row, 0, len(text.read_words), AGAIN)]
            self.logits = np.delete(self.logits, rest, 0)
            self._group()
        text.continues = self.stretches[at].kind == AGAIN or bool(
            missing and (is_a_value or probabilities.max() < A_REQUEST)
        )
        if text.continues:
            text.expected = (*text.expected, *text.item.previous.expected_labels())
            self.logits[at] = _CERTAIN * (2 * is_previous - 1)

    def choices(self, at: int) -> Floats:
        """The logits of all that a command's words outside its slots may imply of its tool's arguments."""
        kernel, stretch = self._backend.kernel, self.stretches[at]
        if kernel is None or kernel.tables.choices is None:  # while the network is trained
            return np.zeros(0)
        text, sums = self._texts[stretch.row], self._output.state_sums
        free = [
            word for word in _words_of([stretch], [self._leads.get(at, range(0))])[0][1] if word not in text.slot_words
        ]
        words = Ngrams.of([self._words.spelled([text.read_words[word] for word in free])])
        return np.asarray(
            kernel.choose(words, None if sums is None else summary(sums, stretch.row, free, False)[None])[0]
        )

    def is_word_of(self, intent: str, word: str) -> bool:
        """Whether the intent's examples have the word."""
        kernel = self._backend.kernel
        ngrams = Ngrams.of([self._words.spelled([word])])
        return kernel is not None and kernel.has_word(ngrams, self._backend.config.intents.index(intent))

    def chosen(self, options: Options) -> list[int]:
        if options.intent is None:
            return list(self.logits.argmax(-1).tolist())
        return [self._backend.config.intents.index(options.intent)] * len(self.logits)

    def see_slots(self) -> None:
        """Once the slots are decoded, they bear on their commands' intents."""
        owned: list[list[int]] = [[] for _ in self.stretches]
        for row, text in enumerate(self._texts):
            for place, span in enumerate(text.taggings[0].spans):
                owned[self._owner(row, text.sentence.offsets[span.start][0])].append(place)
        leads = self._leads  # the words before the first slot: `send` in `send ferns to Leeds and one to Bath`
        for at in self._elided():
            before, text = self.stretches[at - 1], self._texts[self.stretches[at].row]
            starts = [text.read_range(*text.taggings[0].spans[place][:2])[0] for place in owned[at - 1]]
            leads[at] = leads.get(at - 1, range(before.start, min([before.end, *starts])))
            self.stretches[at] = self.stretches[at]._replace(meant=self.stretches[at].meant * before.meant)
        if leads:
            self.logits[list(leads)] = self._logits([self.stretches[at] for at in leads], list(leads.values()))
        for row, text in enumerate(self._texts):
            for start, doubt in text.doubts:
                at = self._owner(row, text.sentence.offsets[start][0])
                self.stretches[at] = self.stretches[at]._replace(whole=self.stretches[at].whole * (1 - doubt))
        for at, places in enumerate(owned):
            _, spans, scores, _ = self._texts[self.stretches[at].row].taggings[0]
            slots = [(spans[place].label, scores[place]) for place in places]
            self.logits[at] = self._scorer.given_slots(self.logits[at], slots)

    def probabilities(self, temperature: float | None = None) -> Floats:
        """(stretches, intents)"""
        found = self._scorer.probabilities(self.logits, temperature)
        return found * np.array([stretch.meant * stretch.whole for stretch in self.stretches])[:, None]

    def is_request(self, at: int, options: Options) -> bool:
        """Whether a stretch is more likely one than not."""
        is_known = 1.0 if options.intent else self._scorer.probabilities(self.logits[at]).sum()
        return bool(is_known * self.stretches[at].meant >= A_REQUEST)

    def first_scores(self, temperature: float) -> Floats:
        """The best score of each text's first stretch."""
        return np.asarray(self.probabilities(temperature).max(-1)[[places[0] for places in self.places]])

    def describe(self, results: Sequence[Result], options: Options) -> None:
        """Put the intents, and any commands, into the texts' results."""
        names, probabilities = self._backend.config.intents, self.probabilities()
        least: Any = options.threshold if options.threshold and options.intent is None else 0
        intents = [
            {"label": names[index] if (score := row.item(index)) >= least else None, "score": score}
            for index, row in zip(self.chosen(options), probabilities, strict=True)
        ]
        for result, places in zip(results, self.places, strict=True):
            first = next((at for at in places if intents[at]["label"] is not None), places[0])
            result["intent"] = dict(intents[first])
            if options.top_k:
                ranked = np.argsort(-probabilities[first], kind="stable")[: options.top_k].tolist()
                result["intent_ranking"] = [
                    {"label": names[at], "score": probabilities.item(first, at)} for at in ranked
                ]
            if self._output.commands is not None:
                owned: dict[int, list[Result]] = {at: [] for at in places}
                for slot in result["slots"]:
                    owned[self._owner(self.stretches[first].row, slot["start"])].append(slot)
                result["commands"] = [self._command(at, intents[at], owned[at]) for at in places if result["words"]]

    def _command(self, at: int, intent: Result, own: list[Result]) -> Result:
        row, start, end, *_ = self.stretches[at]
        text = self._texts[row]
        offsets = text.sentence.offsets
        first, last = (text.word_at(start), text.word_at(end - 1)) if start < end else (0, -1)
        return {
            "start": min([offsets[first][0], *(one["start"] for one in own)]),
            "end": max([offsets[last][1], *(one["end"] for one in own)]),
            "intent": intent,
            "slots": own,
        }

    def _owner(self, row: int, character: int) -> int:
        """A slot between two commands belongs to the earlier."""
        return self.places[row][bisect_right(self._starts.get(row, ()), character)]

    def _elided(self) -> list[int]:
        return [at for places in self.places for at in places[1:] if self.stretches[at].kind == AGAIN]

    def _logits(self, stretches: Sequence[Stretch], leads: Sequence[range]) -> Floats:
        """Each stretch is read after the words of its lead."""
        kernel, (_, head, _, commands) = self._backend.kernel, self._output
        if head is not None and commands is not None:
            head = np.stack([pooled(head, row, words) for row, words in _words_of(stretches, leads)])
        words, sums = ([], None) if kernel is None else self._kernel_inputs(stretches, leads)
        return self._scorer.logits(kernel, words, sums, head)

    def _kernel_inputs(self, stretches: Sequence[Stretch], leads: Sequence[range]) -> tuple[list[Any], Floats | None]:
        sums = self._output.state_sums
        words = [
            [*self._texts[one.row].words_in(lead.start, lead.stop), *self._texts[one.row].words_in(one.start, one.end)]
            if lead
            else self._texts[one.row].words_in(one.start, one.end)
            for one, lead in zip(stretches, leads, strict=True)
        ]
        if sums is not None:
            chosen = _words_of(stretches, leads)
            sums = np.stack([summary(sums, row, own, len(self.places[row]) == 1) for row, own in chosen])
        return list(map(self._words.spelled, words)), sums


def _is_only_values(text: TaggedText, start: int, labels: Container[str], small: Container[str]) -> bool:
    """Whether the words from `start` on are typed phrases or listed values of these labels, with only small words."""
    matches = [span for span in text.candidates.matches if span.label in labels]
    in_values = {word for span in (*matches, *text.candidates.phrases) for word in range(*text.read_range(*span[:2]))}
    others = (word for position, word in enumerate(text.read_words) if position >= start and position not in in_values)
    return bool(in_values) and all(word.lower() in small or not word.isalnum() for word in others)


def _words_of(stretches: Sequence[Stretch], leads: Sequence[range]) -> list[tuple[int, list[int]]]:
    return [(one.row, [*lead, *range(one.start, one.end)]) for one, lead in zip(stretches, leads, strict=True)]
