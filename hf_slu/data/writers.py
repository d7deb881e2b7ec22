"""Writing utterances as JSON Lines or CoNLL, in forms that the readers take back unchanged."""

import json
import re
from collections.abc import Iterator

from hf_slu.data.formats.grid import is_keyed_comment
from hf_slu.data.utterance import Corpus, Utterance

_UNWRITABLE_CELL = re.compile(r'^$|^ | $|[\t\n\r]|^-DOCSTART-$|^".*"".*"$')


def json_lines(corpus: Corpus) -> Iterator[str]:
    """`slots` repeats the tags as character spans. Where there are several splits, `partition` names each row's."""
    for split, utterances in corpus.items():
        for utterance in utterances:
            record: dict[str, object] = {"text": utterance.text, "tokens": utterance.tokens, "tags": utterance.tags}
            if utterance.intent is not None:
                record["intent"] = utterance.intent
            if (spans := utterance.character_spans()) is not None:
                values = [slot.value for slot in utterance.slots or ()] or [None] * len(spans)
                record["slots"] = [
                    {"label": label, "text": utterance.text[start:end], "start": start, "end": end}
                    | ({} if value is None else {"value": value})
                    for (start, end, label), value in zip(spans, values, strict=True)
                ]
            if utterance.expected_slots:
                record["expected_slots"] = utterance.expected_slots
            if list(corpus) != ["train"]:
                record["partition"] = split
            yield json.dumps(record, ensure_ascii=False) + "\n"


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


def _comment(key: str, value: str) -> str:
    if value == value.strip() and not re.search(r"[\n\r]", value):
        return f"# {key} = {value}\n"
    return f"# {key}_json = {json.dumps(value, ensure_ascii=False)}\n"


def _rows(utterance: Utterance) -> str:
    for cell in (*utterance.tokens, *utterance.tags):
        if _UNWRITABLE_CELL.search(cell) or (" " in cell and is_keyed_comment(cell)):
            raise ValueError(f"CoNLL cannot hold the word or tag {cell!r}, in {utterance.text!r}. Use --to jsonl.")
    return "".join(f"{token}\t{tag}\n" for token, tag in zip(utterance.tokens, utterance.tags, strict=True))


WRITERS = {"jsonl": json_lines, "conll": conll}
