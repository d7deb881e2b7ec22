import json

from hypothesis import given, settings
from hypothesis import strategies as st

from hf_slu.assistant.data.files import read_path
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.writing.writers import WRITERS

ALPHABET = "ab7 .,;:#=\"'[]\t\n\u00a0\u2028é北"
pieces = st.tuples(st.text(ALPHABET, min_size=1, max_size=6), st.sampled_from([None, "x", "a-b c"]))
utterances = st.lists(pieces, min_size=1, max_size=4).filter(lambda parts: any(text.strip() for text, _ in parts))


def record(parts, intent):
    text, spans = "", []
    for piece, label in parts:
        piece = piece.strip() if label else piece
        spans += [[len(text), len(text) + len(piece), label]] if label and piece else []
        text += piece
    return {"text": text, "label": spans, "intent": intent}


@settings(max_examples=300)
@given(st.lists(st.builds(record, utterances, st.sampled_from([None, "no", "a#b = c"])), min_size=1, max_size=3))
def test_spans_survive_every_writer_and_reader(tmp_path, records):
    path = tmp_path / "data.jsonl"
    path.write_text("".join(json.dumps(one) + "\n" for one in records))
    corpus = read_path(path, ReadOptions()).accepted(False)
    for one, utterance in zip(records, corpus["train"], strict=True):
        assert (utterance.text, list(map(list, utterance.character_spans()))) == (one["text"], one["label"])
    for name, writer in WRITERS.items():
        (tmp_path / name).write_bytes("".join(writer(corpus)).encode())
        assert read_path(tmp_path / name, ReadOptions()).accepted(False) == corpus
