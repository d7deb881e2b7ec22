"""A language's phrases for joining, negating and correcting commands. `languages/en.toml` explains them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from hf_slu.data.utterance import Utterance
from hf_slu.languages.language_files import language_data
from hf_slu.text.labels import OUTSIDE
from hf_slu.values.replies import small_words

Texts = tuple[str, ...]


@dataclass(frozen=True)
class Phrasebook:
    joiners: Texts = (",", ".", ";")
    contrasts: Texts = ()
    openers: Texts = ()
    closers: Texts = ()
    harmless: Texts = ()
    negated: Texts = ()
    mentioned: Texts = ()
    withdrawn: Texts = ()
    corrections: Texts = ()
    exclusions: Texts = ()
    lists: Texts = ()
    additions: Texts = ()
    articles: Texts = ()
    answers: Texts = ()
    follow_ups: Texts = ()

    @classmethod
    def of(cls, language: str) -> "Phrasebook":
        written = language_data(language).get("commands", {})
        return cls(**{name: tuple(map(str.strip, texts.split("|"))) for name, texts in written.items()})

    def texts(self) -> list[str]:
        return [text for one in fields(self) for text in getattr(self, one.name)]

    def joining_words(self) -> set[str]:
        return {text.replace(",", "").strip() or text for text in self.joiners} - {""}

    def between_joiners(self, utterance: Utterance) -> list[tuple[int, int]]:
        """The characters between the runs of joining words outside slots."""
        joiners = self.joining_words()
        stretches, is_open = list[tuple[int, int]](), False
        for word, tag, (start, end) in zip(utterance.tokens, utterance.tags, utterance.sentence().offsets, strict=True):
            is_joiner = tag == OUTSIDE and word.lower() in joiners
            if not is_joiner:
                stretches.append((stretches.pop()[0] if is_open else start, end))
            is_open = not is_joiner
        return stretches


class Phrasebooks:
    """Those of a model's languages."""

    def __init__(self, languages: Sequence[str]) -> None:
        self.by_language = {code.partition("-")[0]: Phrasebook.of(code) for code in languages}

    def language_of(self, utterance: Utterance) -> str:
        """A row that does not say is taken for the language of which it has most small words."""
        if (given := (utterance.language or "").partition("-")[0]) in self.by_language:
            return given
        return max(
            self.by_language, key=lambda code: sum(word.lower() in small_words((code,)) for word in utterance.tokens)
        )

    def of(self, utterance: Utterance) -> Phrasebook:
        return self.by_language[self.language_of(utterance)]
