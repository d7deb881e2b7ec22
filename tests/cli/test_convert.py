import json
import os
import stat
import sys

import pytest
import yaml
from data.bot_files import BOTS, alexa, read, write
from hypothesis import given
from hypothesis import strategies as st
from tiny import SHARED, needs_shared

from hf_slu.assistant.data.writing.replacing import replace_file
from hf_slu.assistant.data.writing.writers import written

SHOP = """nlu:
- intent: 'yes'
  examples: |
    - two [twins]{"entity": "bike", "value": "tandem"} to [Ghent]{"entity": "city", "role": "to"} #1: now
    - lock [L42](lock)
- synonym: tandem
  examples: |
    - twin
- synonym: 'no: thanks'
  examples: |
    - nope
- lookup: city
  examples: |
    - Le Havre
- lookup: unused
  examples: |
    - '007
- regex: lock
  examples: |
    - L\\d{2}
"""


def summary(contents):
    splits = {
        split: sorted(repr((one.text, one.tokens, one.intent, one.slots, one.expected_slots)) for one in utterances)
        for split, utterances in contents.corpus.items()
    }
    return splits, contents.schema(), contents.language


def check_way_back(path, cli, tmp_path):
    status, _, notes = cli("convert", path, "--to", "rasa", "--output_file", tmp_path / "back.yml")
    assert status == 0 and summary(read(tmp_path / "back.yml")) == summary(read(path))
    return yaml.safe_load((tmp_path / "back.yml").read_bytes()), notes


def write_records(folder, *records):
    return write(folder, {"a.jsonl": "".join(json.dumps(record) + "\n" for record in records)})


@pytest.mark.parametrize("name", BOTS)
def test_every_bot_survives_rasa_yaml(name, cli, tmp_path):
    check_way_back(write(tmp_path / "bot", BOTS[name]), cli, tmp_path)


@needs_shared
@pytest.mark.parametrize("name", ["data/coffee/lex.zip", "formats/rasa-banking.yml", "formats/snips-nlu.json"])
def test_real_bots_survive_rasa_yaml(name, cli, tmp_path):
    check_way_back(SHARED / name, cli, tmp_path)


def test_rasa_yaml_has_rasas_own_sections(cli, tmp_path):
    document, notes = check_way_back(write(tmp_path, {"a.yml": SHOP}), cli, tmp_path)
    sections = {next(iter(item.items())): item["examples"] for item in document["nlu"]}
    assert sections["intent", "yes"] == yaml.safe_load(SHOP)["nlu"][0]["examples"] and notes == ""
    assert (sections["synonym", "tandem"], sections["regex", "lock"]) == ("- twins\n- twin\n", "- L\\d{2}\n")
    assert sections["lookup", "city.to"] == "- Le Havre\n- Ghent\n"


def test_what_rasa_cannot_hold_is_named(cli, tmp_path):
    path = write(tmp_path, {"a.json": alexa(["for {days}"], {"days": "AMAZON.DURATION"})})
    notes = check_way_back(path, cli, tmp_path)[1]
    assert "cannot hold types" in notes and "1 template is filled once" in notes
    path = write_records(tmp_path, {"text": "4\nor 5", "expected_slots": ["n"]}, {"text": "hi", "split": "test"})
    notes = check_way_back(path, cli, tmp_path)[1]
    assert all(part in notes for part in ("no intent", "expected slots", "the test split"))

    slot = {"start": 0, "end": 4, "label": "time", "value": {"hour": 12}}
    path = write_records(tmp_path, {"text": "noon", "slots": [slot]}, {"text": "a [b](c)", "slots": []})
    _, output, notes = cli("convert", path, "--to", "rasa")
    assert output.endswith("|\n    - [noon](time)\n") and "values other than texts" in notes
    assert f"left out: 1 utterance, the first at {path}:2" in notes
    assert "plain tags" in cli("convert", write(tmp_path, {"b.txt": "dog CON\n"}), "--to", "rasa")[2]


@given(st.lists(st.text("a7 #:-'\"\\{}[]()\n\t\x85\u2028🚲", min_size=1, max_size=5), min_size=5, max_size=5))
def test_any_text_comes_back_from_rasa_yaml_or_is_named(tmp_path, caplog, parts):
    before, slot, label, value, intent = (f"a{part}a" for part in parts)
    span = {"start": len(before) + 1, "end": len(before + slot) + 1, "label": label, "value": value}
    contents = read(write_records(tmp_path, {"text": f"{before} {slot}", "slots": [span], "intent": intent}))
    caplog.clear()
    text = written(contents, "rasa")
    if "left out" in caplog.text:
        assert {"[", "]"} & set(before + slot)
    else:
        assert summary(read(write(tmp_path, {"back.yml": text}))) == summary(contents)


def test_json_lines_keep_values_and_expected_slots_and_conll_names_them(cli, tmp_path):
    slot = {"label": "n", "text": "two", "start": 0, "end": 3, "value": 2}
    path = write_records(tmp_path, {"text": "two!", "slots": [slot], "expected_slots": ["n"]})
    assert cli("convert", path, "--to", "jsonl", "--output_file", tmp_path / "b.jsonl") == (0, "", "")
    assert summary(read(tmp_path / "b.jsonl")) == summary(read(path))
    notes = cli("convert", path, "--to", "conll")[2]
    assert "the values of slots" in notes and "expected slots" in notes
    assert "patterns and types of bike" in cli("convert", write(tmp_path, {"a.yml": SHOP}), "--to", "jsonl")[2]


def test_a_failed_write_leaves_the_old_file(cli, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write(tmp_path, {"a.yml": SHOP, "out": "old"})
    monkeypatch.setattr(os, "fsync", full)
    status, _, error = cli("convert", tmp_path / "a.yml", "--to", "rasa", "--output_file", tmp_path / "out")
    assert status == 2 and f"No space left on device: '{tmp_path / 'out'}'" in error
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.yml": SHOP, "out": "old"}


@pytest.mark.skipif(os.name != "posix", reason="modes and links are POSIX's")
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode_and_links(tmp_path):
    path, link, before = tmp_path / "a", tmp_path / "link", os.umask(0o027)
    try:
        replace_file(path, b"one")
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o600)
    link.symlink_to(path)
    replace_file(link, b"two")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == (b"two", 0o600, True)


def test_control_codes_reach_no_terminal_and_break_no_yaml(cli, tmp_path, monkeypatch):
    odd = "a\x1b[31m\x9b\x7f\x85\U0001f600"
    record = {"text": odd, "tokens": [odd], "tags": ["O"], "intent": odd, "expected_slots": [odd]}
    path = write_records(tmp_path, record)
    assert yaml.safe_load(cli("convert", path, "--to", "rasa")[1])["nlu"][0]["metadata"]["hf_slu"] == {
        "expected_slots": [odd]
    }
    assert f"{odd}\tO" in cli("convert", path, "--to", "conll")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for target in ("conll", "jsonl", "rasa"):
        assert set(cli("convert", path, "--to", target)[1]).isdisjoint("\x1b\x9b\x7f\x85")
