"""The annotated slots that their type cannot read. A model learns to find them, and then gives them no value."""

from collections.abc import Iterable
from datetime import datetime

from hf_slu.data.source import Problem
from hf_slu.data.utterance import Utterance
from hf_slu.values.schema import Schema


def unreadable_values(utterances: Iterable[Utterance], schema: Schema) -> list[Problem]:
    found, typed, today = [], set(schema.typed), datetime.now()
    for one in utterances if typed else ():
        spans = [span for span in one.character_spans() or () if span.label in typed]
        now = datetime.fromisoformat(one.now) if one.now else today
        for (start, end, label), read in zip(spans, schema.values(one.text, spans, now, one.language), strict=True):
            if read.value is None:
                kind, language = schema.entries[label].type, one.language or schema.language
                said = f"{one.text[start:end]!r:.80} is no {kind} that can be read in {language}, so {label!r} is None"
                found.append(Problem(one.file, one.line, said))
    return list(dict.fromkeys(found))
