"""A language's phrases for joining, negating and correcting commands. `languages/en.toml` explains them."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

from hf_slu.assistant.augmentation.clauses import Word, framed, lower_texts, words_of
from hf_slu.assistant.languages.language_files import language_data
from hf_slu.assistant.values.replies import small_words
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.labels import OUTSIDE

Texts = tuple[str, ...]
_KEEPS_COMMAS = 0.6  # speech has no commas, and neither has much that is typed


@dataclass(frozen=True)
class Phrasebook:
    joiners: Texts = (",", ".", ";")
    contrasts: Texts = ()
    openers: Texts = ()
    closers: Texts = ()
    harmless: Texts = ()
    asides: Texts = ()
    negated: Texts = ()
    negators: Texts = ()
    mentioned: Texts = ()
    withdrawn: Texts = ()
    asked: Texts = ()
    conditional: Texts = ()
    delayed: Texts = ()
    repeated: Texts = ()
    undone: Texts = ()
    situations: Texts = ()
    corrections: Texts = ()
    exclusions: Texts = ()
    lists: Texts = ()
    additions: Texts = ()
    articles: Texts = ()
    answers: Texts = ()
    follow_ups: Texts = ()
    times: Texts = ()
    durations: Texts = ()
    cues: Mapping[str, Texts] = field(default_factory=dict)  # for each kind of frame that a user's intents may serve

    @classmethod
    def of(cls, language: str) -> "Phrasebook":
        tables = language_data(language)
        if "commands" not in tables:
            return cls()
        examples = _split(tables["examples"])
        return cls(
            **_split(tables["commands"]),
            times=examples["time"],
            durations=examples["duration"],
            cues=_split(tables.get("cues", {})),
        )

    def framed(self, frame: str, words: Sequence[Word], dice: random.Random) -> list[Word]:
        """The words in the frame, whose other blanks are filled at random."""
        for blank, texts in self._fillers.items():
            if blank in frame:
                frame = frame.replace(blank, dice.choice(texts))
        return framed(punctuated(frame, dice), words, self.articles)

    def vocabulary(self) -> list[str]:
        """Every phrase, without its blanks."""
        lists = (getattr(self, declared.name) for declared in fields(self) if declared.name != "cues")
        phrases = []
        for frame in (frame for frames in lists for frame in frames):
            for blank in self._fillers:
                frame = frame.replace(blank, "")
            phrases.append(" ".join(word.text for word in framed(frame, [])))
        return [phrase for phrase in dict.fromkeys(phrases) if phrase]

    def without_opener(self, words: list[Word]) -> list[Word]:
        """Without any `please` or `can you` at the start."""
        texts = lower_texts(words)
        for opener in self._openers_longest_first:
            if texts[: len(opener)] == opener and len(opener) < len(words):
                return self.without_opener(words[len(opener) :])
        return words

    def joining_words(self) -> set[str]:
        return {text.replace(",", "").strip() or text for text in self.joiners} - {""}

    def between_joiners(self, utterance: Utterance) -> list[tuple[int, int]]:
        """The characters between the runs of joining words outside slots."""
        joiners = self.joining_words()
        spans: list[tuple[int, int]] = []
        is_open = False
        for word, tag, (start, end) in zip(utterance.tokens, utterance.tags, utterance.sentence().offsets, strict=True):
            if tag == OUTSIDE and word.lower() in joiners:
                is_open = False
            elif is_open:
                spans[-1] = (spans[-1][0], end)
            else:
                spans.append((start, end))
                is_open = True
        return spans

    @property
    def _fillers(self) -> dict[str, Texts]:
        return {"{situation}": self.situations, "{time}": self.times, "{duration}": self.durations}

    @cached_property
    def _openers_longest_first(self) -> list[tuple[str, ...]]:
        return sorted((lower_texts(words_of(text)) for text in self.openers), key=len, reverse=True)


class Phrasebooks:
    """Those of a model's languages."""

    def __init__(self, languages: Sequence[str]) -> None:
        self.by_language = {code.partition("-")[0]: Phrasebook.of(code) for code in languages}

    def language_of(self, utterance: Utterance) -> str:
        """A row that does not say is taken for the language of which it has most small words."""
        stated = (utterance.language or "").partition("-")[0]
        if stated in self.by_language:
            return stated
        words = [word.lower() for word in utterance.tokens]
        return max(self.by_language, key=lambda code: sum(word in small_words((code,)) for word in words))

    def of(self, utterance: Utterance) -> Phrasebook:
        return self.by_language[self.language_of(utterance)]


def punctuated(phrase: str, dice: random.Random) -> str:
    """With its commas, or at random without them."""
    return phrase if dice.random() < _KEEPS_COMMAS else phrase.replace(",", " ").replace("，", " ")


def _split(table: Mapping[str, str]) -> dict[str, Texts]:
    return {name: tuple(text.strip() for text in texts.split("|")) for name, texts in table.items()}
