import json

import pytest

from hf_slu.assistant.data.schemas.schema_file import schema_option


def read(tmp_path, text):
    (tmp_path / "slots").write_text(text)
    with schema_option(tmp_path / "slots") as written:
        return written


@pytest.mark.parametrize("style", [{}, {"ensure_ascii": False}, {"indent": "\t"}, {"separators": (",", ":")}])
def test_any_json_is_read_as_json_reads_it(tmp_path, style):
    schema = {"😀": {"values": ["a 😀", "\\ud83d\\ude00", "b\x7f\x85\u2028c", "null", "x #1"]}}
    assert read(tmp_path, json.dumps(schema, **style)) == schema


def test_a_hash_is_kept_or_its_cut_is_named(tmp_path, caplog):
    text = "a:\n  pattern: order #\\d+\nb:\n  pattern: #[0-9]+\nc:\n  values:\n  - x # why\n  - C #sharp\n"
    assert read(tmp_path, text) == {
        "a": {"pattern": "order #\\d+"},
        "b": {"pattern": "#[0-9]+"},
        "c": {"values": ["x", "C"]},
    }
    assert "quote the text to keep it; the first is on line 8" in caplog.text


@pytest.mark.parametrize("text", ['{"a":\n {"values": ["x", null]}}', "a:\n  values: {x: [~]}"])
def test_a_null_in_a_list_is_refused(tmp_path, text):
    with pytest.raises(ValueError, match=r"slots:2: a list holds"):
        read(tmp_path, text)
