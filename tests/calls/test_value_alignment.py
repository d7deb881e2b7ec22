"""What `inspect` finds in a log, with no training."""

import json

from hypothesis import given
from hypothesis import strategies as st
from tiny import write_jsonl


def learned(cli, folder, tools, rows):
    declared = [{"name": name, "parameters": {"type": "object", "properties": own}} for name, own in tools.items()]
    (folder / "tools.json").write_text(json.dumps(declared))
    log = write_jsonl(
        folder / "log.jsonl", [{"text": text, "calls": [{"name": name, "arguments": own}]} for text, name, own in rows]
    )
    status, output, error = cli("inspect", log, "--tools", folder / "tools.json", "--now", "2026-03-09T10:00")
    assert status == 0, error
    return output


def test_a_name_is_the_word_that_keeps_to_its_value(cli, tmp_path):
    names = {
        "lounge": "living_room",
        "gym": "gym",
        "loo": "bathroom",
        "study": "study",
        "den": "office",
        "loft": "attic",
    }
    rows = [
        (f"{verb} the {name} now", "clean", {"room": room})
        for verb in ("clean", "sweep", "mop")
        for name, room in names.items()
    ]
    output = learned(cli, tmp_path, {"clean": {"room": {"enum": list(names.values())}}}, rows)
    assert all(f"{name!r} for {room!r}" in output for name, room in names.items() if name != room)
    assert output.count("' for '") == 4


def test_a_range_of_hours_is_no_time_with_an_offset(cli, tmp_path):
    rows = [(f"a desk from {hour}:00 to 18:00", "desk", {"hours": f"{hour}:00-18:00"}) for hour in (13, 14, 15)]
    assert (
        "a time" not in learned(cli, tmp_path, {"desk": {"hours": {"type": "string"}}}, rows).partition("desk.hours")[2]
    )


def test_a_value_whose_shape_the_schema_leaves_open_is_a_problem(cli, tmp_path):
    output = learned(
        cli,
        tmp_path,
        {"paint": {"colour": {}}},
        [("paint it", "paint", {"colour": {"r": 1}}), ("paint it red", "paint", {"colour": "red"})],
    )
    assert "log.jsonl:1" in output and "must give the items or properties" in output


def test_a_value_that_a_rows_own_spans_leave_out_is_implied_though_a_word_spells_it(cli, tmp_path):
    rows = [
        {
            "text": f"turn on the light in the {area}",
            "slots": [{"start": 25, "end": 25 + len(area), "label": "area"}],
            "calls": [{"name": "on", "arguments": {"area": area, "domain": "light"}}],
        }
        for area in ("hall", "gym")
    ]
    properties = {"area": {"type": "string"}, "domain": {"type": "string"}}
    (tmp_path / "tools.json").write_text(json.dumps({"name": "on", "parameters": {"properties": properties}}))
    output = cli("inspect", write_jsonl(tmp_path / "log.jsonl", rows), "--tools", tmp_path / "tools.json")[1]
    assert "implied: 'light'" in output


SAID = {"up": "up", "louder": "up", "by ten": -10, "by 5": 5, "by 0": 0, "to 7": "7", "a half": 0.5, "on": True}
SAID |= {"tomorrow": "2026-03-10", "at 3pm": "15:00", "for an hour": "PT1H", "for 2 hours": 120, "a bit": ""}


@given(st.lists(st.tuples(st.sampled_from([*SAID]), st.sampled_from([None, *SAID.values()])), min_size=1, max_size=8))
def test_an_argument_of_any_mixed_types_is_learned_or_listed(cli, tmp_path_factory, pairs):
    values = [(words, SAID[words] if other is None else other) for words, other in [*pairs, ("by ten", None)]]
    rows = [(f"turn it {words}", "turn", {"step": value}) for words, value in values]
    tools = {"turn": {"step": {"type": ["string", "number", "boolean"]}}}
    assert "a number" in learned(cli, tmp_path_factory.mktemp("mixed"), tools, rows).partition("turn.step")[2]
