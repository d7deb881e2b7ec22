import json
import re

import pytest
from tiny import write_jsonl

import hf_slu
from hf_slu.assistant.data.tools.tool_file import read_tools

ROOM = {"type": "object", "properties": {"room": {"type": "string", "enum": ["hall", "gym"]}}, "required": ["room"]}
ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "amount": {"type": "integer"}}}


def tool(**properties):
    return [{"name": "act", "parameters": {"type": "object", "properties": properties, "$defs": {"Item": ITEM}}}]


@pytest.mark.parametrize(
    "declared",
    [
        [{"type": "function", "function": {"name": "dim", "parameters": ROOM}}],
        [{"type": "function", "name": "dim", "parameters": ROOM}],
        [{"name": "dim", "input_schema": ROOM}],
        {"tools": [{"name": "dim", "inputSchema": ROOM}]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "dim", "inputSchema": ROOM}]}},
        {"name": "dim", "parameters": ROOM},
    ],
)
def test_every_way_to_declare_a_tool_is_read(declared, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps(declared))
    assert {name: one.parameters for name, one in read_tools(tmp_path / "tools.json").items()} == {"dim": ROOM}


@pytest.mark.parametrize(
    ("schema", "fits", "does_not"),
    [
        ({"anyOf": [{"type": "integer", "maximum": 5}, {"type": "null"}]}, 5, 6),
        ({"type": ["integer", "null"]}, 5, "5"),
        ({"type": "integer", "nullable": True}, 5, 5.5),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "b", "c"),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "a", True),
        ({"type": "array", "items": {"$ref": "#/$defs/Item"}}, [{"amount": 2}], [{"amount": "two"}]),
        ({"allOf": [{"$ref": "#/$defs/Item"}]}, {"name": "a"}, {"name": 1}),
    ],
)
def test_the_schemas_that_libraries_write_keep_their_meaning(schema, fits, does_not):
    act = read_tools(tool(value=schema))["act"]
    assert act.fault("value", fits) is None and act.fault("value", does_not)


def test_a_required_argument_that_may_be_null_is_null_and_not_missing():
    strict = {"type": "object", "properties": {"note": {"type": ["string", "null"]}}, "required": ["note"]}
    act = read_tools([{"name": "act", "parameters": strict}])["act"]
    assert act.call({}, 1.0) == {"name": "act", "arguments": {"note": None}, "score": 1.0, "missing": []}
    assert act.call({"note": None}, 1.0) == {"name": "act", "arguments": {}, "score": 1.0, "missing": ["note"]}


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (tool(a={"type": "object", "properties": {"b": ITEM}}), "'a.b' is an object inside an object"),
        (tool(a={"type": "array", "items": {"type": "array"}}), "'a' is an array of arrays"),
        (tool(a={"type": "object"}), "'a' is an object with no properties"),
        (tool(a={"anyOf": [ITEM, {"type": "string"}]}), "'a' uses anyOf"),
        (tool(a={"$ref": "https://tools.invalid/a.json"}), "only references such as"),
        (tool(a={"$ref": "#/$defs/Other"}), "which is not there"),
        (tool(a={"$ref": "#/properties/a"}), "refers to itself"),
        (tool(a={"type": "text"}), "properties.a.type is not JSON Schema"),
        ([{"name": "act", "parameters": {**ROOM, "if": {}}}], "uses if"),
        ([{"name": "act", "parameters": {**ROOM, "required": ["door"]}}], "requires 'door'"),
        ([{"name": "act"}, {"name": "act"}], "two tools are named 'act'"),
        ([{"description": "Acts."}], "tool 1 needs a name"),
        ({"tools": [{"name": "act"}], "nextCursor": "2"}, "one page of a longer list"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name_before_training(declared, message, tmp_path):
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"text": "go", "calls": [{"name": "act", "arguments": {}}]}])
    with pytest.raises(ValueError, match=re.escape(message)):
        hf_slu.train(train_file=rows, tools=declared, output_dir=tmp_path / "model")
    assert not list(tmp_path.glob("model/*"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"name": "dimm", "arguments": {}}, "rows.jsonl:2: there is no tool 'dimm'. Did you mean dim?"),
        ({"name": "dim", "arguments": {"rooms": "gym"}}, "rows.jsonl:2: in dim, 'rooms' does not fit"),
        ({"name": "dim", "arguments": {"room": "attic"}}, "'attic' is not one of"),
    ],
)
def test_a_call_that_does_not_fit_its_tool_is_named_with_its_line(call, message, tmp_path):
    good = {"text": "dim the gym", "calls": [{"name": "dim", "arguments": {"room": "gym"}}]}
    rows = write_jsonl(tmp_path / "rows.jsonl", [good, {"text": "dim it", "calls": [call]}])
    with pytest.raises(ValueError, match=re.escape(message)):
        hf_slu.train(train_file=rows, tools=[{"name": "dim", "parameters": ROOM}], output_dir=tmp_path / "model")
