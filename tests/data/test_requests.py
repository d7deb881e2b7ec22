"""Rows with commands, calls, a time and a language; and chat logs."""

import csv
import json

import pytest

from hf_slu.assistant.data.corpus import read_contents
from hf_slu.assistant.data.files import read_path
from hf_slu.assistant.data.inspection import inspect_contents
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.writing.writers import written
from hf_slu.core.data.dataset_rows import to_utterances
from hf_slu.core.data.loading import load_corpus
from hf_slu.core.data.utterance import Call, Command

ROWS = [
    {
        "text": "no fan, lamp on",
        "commands": [{"start": 0, "end": 6, "intent": None}, {"start": 8, "end": 15, "intent": "on"}],
    },
    {"text": "nice day", "commands": []},
    {"text": "lamp on fan off", "intents": ["on", "off"], "language": "en-GB"},
    {"text": "note [to : do]", "calls": [{"name": "note", "arguments": {"a": [1]}}], "now": "2026-03-09T14:00"},
    {"text": "dim it", "calls": [{"name": "dim", "arguments": '{"by": 2, "room": null}'}]},
    {"text": "hello", "calls": []},
]


def read(tmp_path, rows, **options):
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_path(path, ReadOptions(**options))


def test_rows_keep_what_they_ask_for(tmp_path):
    contents = read(tmp_path, ROWS)
    rows = contents.utterances
    assert [one.intent for one in rows] == ["on", None, "on#off", "note", "dim", None]
    assert [one.commands for one in rows[:3]] == [(Command(0, 6, None), Command(8, 15, "on")), (), None]
    assert (rows[2].intents, rows[2].language, rows[3].now) == (("on", "off"), "en-GB", "2026-03-09T14:00")
    assert [one.calls for one in rows[3:]] == [(Call("note", {"a": [1]}),), (Call("dim", {"by": 2}),), ()]
    assert (rows[3].text, rows[3].slots, contents.notes) == ("note [to : do]", [], [])
    assert inspect_contents(contents)["commands"] == {"count": 3, "utterances": 3, "several": 1, "none": 1}


def test_they_survive_datasets_tables_and_convert(tmp_path, caplog):
    contents = read(tmp_path, ROWS)
    dataset = load_corpus(tmp_path / "rows.jsonl")["train"]
    (tmp_path / "out.jsonl").write_text(written(contents, "jsonl"))
    with (tmp_path / "out.csv").open("w") as file:
        table = csv.DictWriter(file, ["text", "commands", "intents", "calls", "now", "language"])
        table.writeheader()
        table.writerows({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()} for row in ROWS)
    assert to_utterances(dataset) == contents.utterances
    for name in (dataset, tmp_path / "out.jsonl", tmp_path / "out.csv"):
        again = read_contents(name, None, None, ReadOptions())
        assert (again.utterances, again.notes) == (contents.utterances, [])
    written(contents, "conll")
    assert "cannot hold the rows' commands, intents, language, calls, now" in caplog.text


def test_columns_of_the_same_names_with_other_content_are_left_alone(tmp_path):
    row = {"text": "[a](b)", "intent": "x", "language": "Python", "now": "yes", "commands": ["ls"], "calls": 3}
    contents = read(tmp_path, [row])
    assert (contents.utterances[0].request(), contents.utterances[0].text, len(contents.notes)) == ({}, "a", 4)
    assert read(tmp_path, [{"text": "hallo", "language": "de"}], intent_column="language").utterances[0].intent == "de"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"commands": [{"start": 0, "end": 9, "intent": "a"}]}, "outside a text of 3"),
        ({"commands": [{"start": 2, "end": 3, "intent": "a"}, {"start": 0, "end": 1, "intent": "a"}]}, "order"),
        ({"commands": [{"start": 0, "intent": "a"}]}, "whole-number"),
        ({"calls": [{"arguments": {}}]}, "needs a name"),
        ({"calls": [{"name": "a", "arguments": "{oops"}]}, "JSON object"),
        ({"calls": [], "now": "monday"}, "now must be"),
    ],
)
def test_a_faulty_row_is_a_problem_of_its_line(tmp_path, fields, cause):
    contents = read(tmp_path, [ROWS[0], {"text": "a b", **fields}])
    assert (len(contents.utterances), contents.problems[0].line) == (1, 2)
    assert cause in contents.problems[0].message


def user(content):
    return {"role": "user", "content": content}


def says(content):
    return {"role": "assistant", "content": content}


def calls(name, **arguments):
    return {
        "role": "assistant",
        "tool_calls": [{"type": "function", "function": {"name": name, "arguments": arguments}}],
    }


def test_each_turn_that_stands_alone_is_a_row(tmp_path):
    use = says([{"type": "text", "text": "ok"}, {"type": "tool_use", "name": "play", "input": {"song": "Help"}}])
    chats = [
        {"messages": [user("hi"), says("How can I help?"), user("warm the hall up"), calls("heat", room="hall")]},
        {"messages": [user([{"type": "text", "text": "put on Help"}]), use, user([{"type": "tool_result"}]), says("")]},
        {"prompt": [{"role": "system", "content": "x"}, user("stop")], "completion": [calls("halt")], "language": "en"},
        {"messages": [user("a table please"), says("For how many?"), user("we are four"), calls("book_table", n=4)]},
        {"messages": [user("dim hall"), calls("dim", room="hall"), user("dim more"), calls("dim", room="hall")]},
    ]
    contents = read(tmp_path, chats)
    assert [(one.text, one.calls) for one in contents.utterances] == [
        ("hi", ()),
        ("warm the hall up", (Call("heat", {"room": "hall"}),)),
        ("put on Help", (Call("play", {"song": "Help"}),)),
        ("stop", (Call("halt", {}),)),
        ("dim hall", (Call("dim", {"room": "hall"}),)),
    ]
    assert contents.utterances[3].language == "en"
    assert [note.split("; ")[-1] for note in contents.notes] == ["the first is on line 4"] * 2
