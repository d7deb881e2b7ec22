"""The annotated slots that their type cannot read. A model learns to find them, and then gives them no value."""

from collections.abc import Iterable
from datetime import datetime

from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.corpus_file import Problem
from hf_slu.core.data.utterance import Utterance


def unreadable_values(utterances: Iterable[Utterance], schema: Schema) -> list[Problem]:
    """List a problem for each slot that has a type, and whose text is no value of that type."""
    typed_labels = set(schema.typed)
    if not typed_labels:
        return []
    today = datetime.now()
    problems = []
    for utterance in utterances:
        spans = [span for span in utterance.character_spans() or () if span.label in typed_labels]
        now = datetime.fromisoformat(utterance.now) if utterance.now else today
        readings = schema.values(utterance.text, spans, now, utterance.language)
        for span, reading in zip(spans, readings, strict=True):
            if reading.value is not None:
                continue
            text = utterance.text[span.start : span.end]
            type_name = schema.entries[span.label].type
            language = utterance.language or schema.language
            message = f"{text!r:.80} is no {type_name} that can be read in {language}, so {span.label!r} is None"
            problems.append(Problem(utterance.file, utterance.line, message))
    return list(dict.fromkeys(problems))
