"""The one type that every reader produces, and its form as a `datasets.Dataset`."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from hf_slu.assistant.data.parsing.cells import language_of, moment_of
from hf_slu.core.text.alignment import character_spans, find_words, word_tags
from hf_slu.core.text.labels import Span, is_bio, sorted_labels, spans_of
from hf_slu.core.text.words import Sentence, WordSplitter

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict, Features

SPLITS = ("train", "validation", "test")


class Slot(NamedTuple):
    """A labelled stretch of a text's characters, with its value if the data gives one."""

    start: int
    end: int
    label: str
    value: Any = None


class Command(NamedTuple):
    """The characters of a text that ask for one thing. With no intent, they ask for nothing, as a negated one does."""

    start: int
    end: int
    intent: str | None


class Call(NamedTuple):
    """A tool's name and its arguments, as values with no spans."""

    name: str
    arguments: dict[str, Any]


class Piece(NamedTuple):
    """A stretch of text, which is a slot if it has a label."""

    text: str
    label: str | None = None
    value: Any = None


class Blank(NamedTuple):
    """A template's slot, to be filled with one of an entity's texts."""

    label: str
    entity: str
    texts: tuple[tuple[str, Any], ...] = ()  # each with its value, or None


class Choice(NamedTuple):
    """One of some options, or else all of them in any order."""

    options: tuple[tuple["Part", ...], ...]
    takes_all: bool = False


class Implied(NamedTuple):
    """As a template's first part: its fillings are calls, with these arguments beside those of their slots."""

    arguments: dict[str, Any]


Part = Piece | Blank | Choice | Implied


def joined(pieces: Iterable[Piece]) -> tuple[str, list[Slot]]:
    """The one span builder: the text of some pieces, and its slots."""
    texts, slots, end = [], [], 0
    for text, label, value in pieces:
        texts.append(text)
        end += len(text)
        if label is not None:
            slots.append(Slot(end - len(text), end, label, value))
    return "".join(texts), slots


def pieces_of(text: str, slots: Iterable[Slot]) -> list[Piece]:
    """The reverse of `joined`, for slots that are in order."""
    pieces, done = [], 0
    for start, end, label, value in slots:
        pieces += [Piece(text[done:start]), Piece(text[start:end], label, value)]
        done = end
    return [*pieces, Piece(text[done:])]


@dataclass(slots=True)
class Utterance:
    """Words with one tag each: IOB2 for slots, or plain tags.

    Where the data has raw text with spans, `slots` holds them, and they are the truth: the words are only one way to
    split that text. Where it comes as words, `slots` is None.
    """

    text: str
    tokens: list[str]
    tags: list[str]
    intent: str | None = None
    slots: list[Slot] | None = field(default=None, compare=False)
    expected_slots: tuple[str, ...] = ()
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)  # or the row's number, in files that have no lines
    template: tuple[Part, ...] = field(default=(), compare=False, repr=False)  # if the text is one filling of it
    commands: tuple[Command, ...] | None = None  # in order; `intent` is then the first one's that has any
    intents: tuple[str, ...] | None = None  # a list of commands with no spans; `intent` is them joined by `#`
    calls: tuple[Call, ...] | None = None  # none at all is a text that must call nothing
    now: str | None = None  # in ISO 8601: what its `tomorrow` counts from
    language: str | None = None
    system: str | None = field(default=None, repr=False)  # the system prompt under which its calls were made
    is_filling: bool = field(default=False, compare=False, repr=False)  # of a template, whose author chose its values

    def spans(self) -> list[Span]:
        """Slots over words. Plain tags have none."""
        return spans_of(self.tags) if is_bio(self.tags) else []

    def words_of(self, span: Span) -> str:
        return " ".join(self.tokens[span.start : span.end])

    def sentence(self) -> Sentence:
        """The words, with their offsets in the raw text if there is one."""
        offsets = None if self.slots is None else find_words(self.text, self.tokens)
        return Sentence.joined(self.tokens) if offsets is None else Sentence(self.text, self.tokens, offsets)

    def character_spans(self) -> list[Span] | None:
        """Slots over the characters of `text`, or None if the words do not occur in it in order."""
        if self.slots is not None:
            return [Span(*slot[:3]) for slot in self.slots]
        offsets = find_words(self.text, self.tokens)
        return None if offsets is None else character_spans(self.tags, offsets) if is_bio(self.tags) else []

    def character_slots(self) -> list[Slot] | None:
        """As `character_spans`, with their values."""
        if self.slots is not None:
            return self.slots
        return None if (spans := self.character_spans()) is None else [Slot(*span) for span in spans]

    def slot_texts(self) -> list[tuple[str, str, Any]]:
        """The text, label and value of each slot."""
        if self.slots is None:
            return [(self.words_of(span), span.label, None) for span in self.spans()]
        return [(self.text[start:end], label, value) for start, end, label, value in self.slots]

    def split_by(self, splitter: WordSplitter) -> "Utterance":
        """Raw text as a model will see it. A slot that begins or ends inside a word is tagged on all of that word."""
        if self.slots is None:
            return self
        _, words, offsets = splitter.sentence(self.text)
        return replace(self, tokens=words, tags=word_tags(self.character_spans() or [], offsets))

    @property
    def lacks_intent(self) -> bool:
        """Whether the data leaves open what it asks for, as against saying that it asks for nothing."""
        return self.intent is None and self.commands is None and self.calls is None and self.intents is None

    def request(self) -> dict[str, Any]:
        """Its commands, intents, calls, time, language and system prompt, if any, as a record writes them."""
        fields = {
            "commands": self.commands and [command._asdict() for command in self.commands],
            "intents": self.intents,
            "calls": self.calls and [call._asdict() for call in self.calls],
            "now": self.now,
            "language": self.language,
            "system": self.system,
        }
        return {name: value for name, value in fields.items() if value is not None}

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else repr(self.text[:60])


Corpus = dict[str, list[Utterance]]


def labels_of(utterances: Iterable[Utterance]) -> list[str]:
    return sorted_labels(chain.from_iterable(utterance.tags for utterance in utterances))


def intents_of(utterances: Iterable[Utterance], of_commands: bool = False) -> list[str]:
    every = ([one.intent, *(command.intent for command in one.commands or () if of_commands)] for one in utterances)
    return sorted({intent for own in every for intent in own if intent is not None})


def features_of(corpus: Mapping[str, Sequence[Utterance]]) -> "Features":
    from datasets import ClassLabel, Features, List, Value

    utterances, text = list(chain(*corpus.values())), Value("string")
    features = Features(text=text, tokens=List(text), tags=List(ClassLabel(names=labels_of(utterances))))
    if intents_of(utterances):
        features["intent"] = text
    if any(one.slots is not None for one in utterances):
        features["slots"] = List({"start": Value("int64"), "end": Value("int64"), "label": text, "value_json": text})
    if any(one.expected_slots for one in utterances):
        features["expected_slots"] = List(text)
    optional = {
        "commands": List({"start": Value("int64"), "end": Value("int64"), "intent": text}),
        "intents": List(text),
        "calls": List({"name": text, "arguments": text}),
        "now": text,
        "language": text,
        "system": text,
    }
    present = {name for one in utterances for name in one.request()}
    features.update({name: feature for name, feature in optional.items() if name in present})
    return features


def columns_of(utterances: Sequence[Utterance], features: "Features") -> dict[str, list[Any]]:
    ids = {name: index for index, name in enumerate(features["tags"].feature.names)}
    columns = {name: [getattr(utterance, name) for utterance in utterances] for name in features}
    columns["tags"] = [[ids[tag] for tag in tags] for tags in columns["tags"]]
    cells: dict[str, Callable[[Any], Any]] = {"slots": _slot_cell, "commands": Command._asdict, "calls": _call_cell}
    for name in cells.keys() & columns.keys():
        columns[name] = [items and list(map(cells[name], items)) for items in columns[name]]
    return columns


def _call_cell(call: Call) -> dict[str, Any]:
    return {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def _slot_cell(slot: Slot) -> dict[str, Any]:
    value = None if slot.value is None else json.dumps(slot.value, ensure_ascii=False)  # values have no one type
    return {"start": slot.start, "end": slot.end, "label": slot.label, "value_json": value}


def to_datasets(corpus: Corpus) -> "DatasetDict":
    """In memory, so that no cache can outlive an edit of the file."""
    from datasets import Dataset, DatasetDict, DatasetInfo
    from pyarrow import table

    features = features_of(corpus)
    tables = {split: table(columns_of(rows, features), features.arrow_schema) for split, rows in corpus.items()}
    return DatasetDict(
        {split: Dataset(rows, DatasetInfo(features=features.copy()), split) for split, rows in tables.items()}
    )


def named_columns(dataset: "Dataset") -> dict[str, list[Any]]:
    """A dataset's columns, with the numbers of every `ClassLabel` turned into their names."""
    columns: dict[str, list[Any]] = dataset.to_dict()

    def name(names: list[str], index: int | None) -> str | None:
        return names[index] if index is not None and 0 <= index < len(names) else None

    for column, feature in dataset.features.items():
        if names := getattr(feature, "names", None):
            columns[column] = [name(names, index) for index in columns[column]]
        elif names := getattr(getattr(feature, "feature", None), "names", None):
            columns[column] = [row and [name(names, index) for index in row] for row in columns[column]]
    return columns


def to_utterances(dataset: "Dataset | Iterable[Utterance]") -> list[Utterance]:
    """The rows of a split from `load_corpus`."""
    if not hasattr(dataset, "features"):
        utterances = list(dataset)
        if not all(isinstance(one, Utterance) for one in utterances):
            raise TypeError(f'Expected one split, such as load_corpus("demo")["test"]; got {type(dataset).__name__}.')
        return utterances
    columns = named_columns(dataset)
    if not {"tokens", "tags"} <= columns.keys():
        raise ValueError(f"Expected the columns `tokens` and `tags`, as from load_corpus; got {', '.join(columns)}.")
    return [row_utterance(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def row_utterance(row: Mapping[str, Any]) -> Utterance:
    """A row of `load_corpus`, with its tags named. Its tags are the truth, in case they were edited since."""
    tokens, tags, cells = list(row["tokens"]), list(row["tags"]), row.get("slots")
    utterance = Utterance(row.get("text") or " ".join(tokens), tokens, tags, row.get("intent"))
    utterance.expected_slots = tuple(row.get("expected_slots") or ())
    if (commands := _cells(row, "commands", Command._fields)) is not None:
        utterance.commands = tuple(Command(**one) for one in commands)
    if (calls := _cells(row, "calls", Call._fields)) is not None:
        utterance.calls = tuple(Call(one["name"], _arguments(one["arguments"])) for one in calls)
        utterance.system = system if isinstance(system := row.get("system"), str) else None
    if isinstance(intents := row.get("intents"), list):
        utterance.intents = tuple(intents)
    utterance.now, utterance.language = moment_of(row.get("now")), language_of(row.get("language"))
    is_raw = isinstance(cells, list) and all(isinstance(one, Mapping) and "value_json" in one for one in cells)
    if is_raw and is_bio(tags) and "".join(tokens) == "".join(utterance.text.split()):
        values = {(one["start"], one["end"]): json.loads(one["value_json"] or "null") for one in cells or ()}
        utterance.slots = [Slot(*span, values.get(span[:2])) for span in utterance.character_spans() or ()]
    return utterance


def _cells(row: Mapping[str, Any], name: str, keys: Sequence[str]) -> list[Any] | None:
    """A column's objects, unless it is one of the user's own with the same name."""
    cells = row.get(name)
    fits = isinstance(cells, list) and all(isinstance(one, Mapping) and one.keys() == set(keys) for one in cells)
    return cells if fits else None


def _arguments(cell: str | Mapping[str, Any] | None) -> dict[str, Any]:
    arguments = json.loads(cell) if isinstance(cell, str) else cell or {}
    return {name: value for name, value in arguments.items() if value is not None}
