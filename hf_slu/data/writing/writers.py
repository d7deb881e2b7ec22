"""Writing what was read in a form that the readers take back unchanged, and naming what that form cannot hold."""

import json
import logging
import re
from collections.abc import Iterator

from hf_slu.data.files import Contents, counted
from hf_slu.data.formats.grid import is_keyed_comment
from hf_slu.data.utterance import Corpus, Utterance
from hf_slu.data.writing.rasa_writer import rasa_yaml

logger = logging.getLogger(__name__)
_RAW_IN_JSON = re.compile("[\x7f-\x9f\ud800-\udfff]")
_UNWRITABLE_CELL = re.compile(r'^$|^ | $|[\t\n\r]|^-DOCSTART-$|^".*"".*"$')


def written(contents: Contents, target: str) -> str:
    """The whole file. What the target cannot hold is logged."""
    if target == "rasa":
        text, notes = rasa_yaml(contents)
    else:
        text = "".join(WRITERS[target](contents.corpus))
        notes = [f"{target} cannot hold {part}" for part in _left_out(contents, target)]
    if target != "jsonl" and (fields := {name: None for one in contents.utterances for name in one.request()}):
        notes.append(f"{target} cannot hold the rows' {', '.join(fields)}; --to jsonl keeps them")
    if count := sum(bool(one.template) for one in contents.utterances):
        notes.append(f"{target} cannot hold templates, so {counted(count, 'template is', 'templates are')} filled once")
    for note in notes:
        logger.warning(f"Note: {note}.")
    return text


def _left_out(contents: Contents, target: str) -> Iterator[str]:
    if contents.declarations.entities and (names := ", ".join(contents.schema())):
        yield f"the lists, synonyms, patterns and types of {names}; --to rasa keeps them"
    if contents.language:
        yield f"the language, {contents.language}; give `train` --language"
    if target == "conll":
        if any(slot.value is not None for one in contents.utterances for slot in one.slots or ()):
            yield "the values of slots; --to jsonl keeps them"
        if any(one.expected_slots for one in contents.utterances):
            yield "expected slots; --to jsonl keeps them"


def json_lines(corpus: Corpus) -> Iterator[str]:
    """`slots` repeats the tags as character spans. Where there are several splits, `partition` names each row's."""
    for split, utterances in corpus.items():
        for utterance in utterances:
            record: dict[str, object] = {"text": utterance.text, "tokens": utterance.tokens, "tags": utterance.tags}
            if utterance.intent is not None:
                record["intent"] = utterance.intent
            if (slots := utterance.character_slots()) is not None:
                record["slots"] = [
                    {"label": label, "text": utterance.text[start:end], "start": start, "end": end}
                    | ({} if value is None else {"value": value})
                    for start, end, label, value in slots
                ]
            if utterance.expected_slots:
                record["expected_slots"] = utterance.expected_slots
            record |= utterance.request()
            if list(corpus) != ["train"]:
                record["partition"] = split
            yield _json(record) + "\n"


def conll(corpus: Corpus) -> Iterator[str]:
    """A word, a tab and a tag on each line, under comments for the text, intent and partition."""
    for split, utterances in corpus.items():
        for utterance in utterances:
            metadata = {
                "text": utterance.text,
                "intent": utterance.intent,
                "partition": None if list(corpus) == ["train"] else split,
            }
            comments = [_comment(key, value) for key, value in metadata.items() if value is not None]
            yield "".join(comments) + _rows(utterance) + "\n"


def _json(value: object) -> str:
    """With the control codes and half characters escaped that `json` leaves raw."""
    return _RAW_IN_JSON.sub(lambda raw: f"\\u{ord(raw[0]):04x}", json.dumps(value, ensure_ascii=False))


def _comment(key: str, value: str) -> str:
    if value == value.strip() and not re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", value):
        return f"# {key} = {value}\n"
    return f"# {key}_json = {_json(value)}\n"


def _rows(utterance: Utterance) -> str:
    for cell in (*utterance.tokens, *utterance.tags):
        if _UNWRITABLE_CELL.search(cell) or (" " in cell and is_keyed_comment(cell)):
            raise ValueError(f"CoNLL cannot hold the word or tag {cell!r}, in {utterance.text!r}. Use --to jsonl.")
    return "".join(f"{token}\t{tag}\n" for token, tag in zip(utterance.tokens, utterance.tags, strict=True))


WRITERS = {"jsonl": json_lines, "conll": conll}
TARGETS = (*WRITERS, "rasa")
