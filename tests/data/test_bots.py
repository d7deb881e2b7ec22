import csv
import json
import re
import zipfile

import pytest
from data.bot_files import (
    BOTS,
    BYE,
    INTENT_FILES,
    RENT,
    UTTERANCES,
    VALUES,
    alexa,
    dumped,
    marked,
    phrase,
    read,
    write,
    zipped,
)
from data.corpus_files import VARIANTS
from tiny import SHARED, needs_shared

from hf_slu.assistant.data.templates.filling import with_fillings


def schema(contents):
    return {name: entry.to_json() for name, entry in contents.schema().items()}


def noted(contents, part):
    return any(part in note for note in contents.notes)


@pytest.mark.parametrize("name", BOTS)
def test_every_export_gives_the_same_bot_however_it_was_saved(name, load, tmp_path):
    windows = {f"export/{file}".replace("/", "\\"): text for file, text in BOTS[name].items()}
    readings = [load({file: change(text) for file, text in BOTS[name].items()}) for change in VARIANTS.values()]
    readings.append(read(zipped(tmp_path / "no-suffix", {**BOTS[name], "__MACOSX/._a.json": b"\xff"})))
    readings.append(read(zipped(tmp_path / "windows.zip", windows)))
    for contents in readings:
        assert [(text.replace("twin", "tandem"), intent) for text, intent in marked(contents.utterances)] == UTTERANCES
        assert {label: entry.values for label, entry in contents.schema().items()} == {"bike": VALUES}
        assert (contents.formats, contents.problems) == ([name.split()[0]], [])


@pytest.mark.parametrize("name", INTENT_FILES)
def test_lists_of_texts_for_intents_are_read_in_every_spelling(name, load):
    for change in VARIANTS.values():
        contents = load(change(INTENT_FILES[name]))
        assert (marked(contents.utterances), contents.problems) == ([(RENT, "rent"), (BYE, "bye")], [])


def test_what_an_intents_file_loses_is_named(load):
    assert noted(load(INTENT_FILES["usual.json"]), "'responses' is not used")
    assert noted(load(INTENT_FILES["pairs.json"]), "'oos_train' is not used")
    assert noted(load('{"a": ["x y"],\n"a": ["z"]}'), "'a' is repeated on line 2")
    (problem,) = load('{"intents": [{"tag": "a", "patterns": [\n"hi",\n7]}]}').problems
    assert (problem.line, problem.message) == (3, "expected a text under 'patterns'; got 7")


def test_dialogflow_is_read_in_its_own_language_or_the_chosen_one(load):
    files = {
        "agent.json": dumped({"language": "de"}),
        **{f"intents/a_usersays_{code}.json": dumped([phrase(code)]) for code in ("de", "en", "en-au", "pt-br")},
    }
    for chosen, texts in ((None, ["de"]), ("en", ["en"]), ("en_AU", ["en", "en-au"]), ("pt", ["pt-br"])):
        assert [one.text for one in load(files, language=chosen).utterances] == texts
    assert noted(load(files), "--language chooses another: en, en-au, pt-br")
    with pytest.raises(ValueError, match=r"no language 'fr'\. Choose one with --language: de, en, en-au, pt-br"):
        load(files, language="fr")


def test_one_of_a_skills_locales_is_read(load):
    files = {f"models/{code}.json": alexa([code], {}) for code in ("de-DE", "en-GB", "en-US")}
    assert [load(files, language=code).utterances[0].text for code in (None, "de")] == ["en-US", "de-DE"]
    assert len(load(files).utterances) == 1


def test_only_rasas_markup_marks_slots_in_an_intents_file(load):
    texts = ["is a[1: 3] a copy", "to [Ghent](city)"]
    assert [
        text for text, _ in marked(load(dumped({"intents": [{"tag": "a", "patterns": texts}]})).utterances)
    ] == texts


def test_slots_and_intents_that_no_example_teaches_are_named(load):
    assert noted(load(alexa(["for {n}"], {"n": "AMAZON.NUMBER", "day": "AMAZON.DATE"})), "no example marks day;")
    head = {"name": "a", "responses": [{"parameters": [{"name": "day", "required": True}, {"name": "constant"}]}]}
    agent = {"intents/a.json": dumped(head), "intents/a_usersays_en.json": dumped([phrase("book")])}
    assert noted(load(agent), "no example marks day;")
    watson = {"intents": [{"intent": "a", "examples": [{"text": "hi"}]}, {"intent": "b", "examples": []}]}
    luis = {"luis_schema_version": "7.0.0", "intents": [{"name": "b"}], "utterances": [{"text": "hi", "intent": "a"}]}
    assert all(noted(load(dumped(one)), "'b' has no examples") for one in (watson, luis))


def test_a_luis_composite_of_one_entity_has_its_list(load):
    app = {
        "luis_schema_version": "3.2.0",
        "closedLists": [{"name": "city", "subLists": [{"canonicalForm": "Ghent", "list": ["gent"]}]}],
        "composites": [{"name": "to", "children": ["city"]}],
        "utterances": [{"text": "gent", "intent": "go", "entities": [{"entity": "to", "startPos": 0, "endPos": 3}]}],
    }
    assert schema(load(dumped(app)))["to"]["values"] == {"Ghent": ("gent",)}


def test_annotated_values_are_kept_whatever_they_look_like_and_serve_other_roles(load):
    examples = ["[premium](plan:P1)", "[sms](way:SMS)", "[nyc](city.to:New York)", "[nyc](city.from)"]
    contents = load("## intent:a\n---\n**bold**\n" + "".join(f"- {one}\n" for one in examples))
    assert len(contents.utterances) == 4 and noted(contents, "no list item")
    assert {label: entry["values"] for label, entry in schema(contents).items()} == {
        "plan": {"P1": ("premium",)},
        "way": {"SMS": ("sms",)},
        "city.to": {"New York": ("nyc",)},
        "city.from": {"New York": ("nyc",)},
    }


def test_dialogflows_types_patterns_and_templates(load):
    said = [phrase(("K-12", "code", "@Code"), " ", ("ten", "n", "@sys.number"), " ", ("red", "paint", "@Paint"))]
    contents = load(
        {
            "entities/Code.json": dumped({"name": "Code", "isRegexp": True, "automatedExpansion": False}),
            "entities/Code_entries_en.json": dumped([{"value": r"K-\d+"}]),
            "entities/Paint.json": dumped({"name": "Paint", "automatedExpansion": False}),
            "entities/Paint_entries_en.json": dumped([{"value": "red"}]),
            "entities/Mix_entries_en.json": dumped([{"value": "@Paint:a and @Paint:b"}]),
            "intents/a_usersays_en.json": dumped([*said, phrase("in @Paint:paint please", isTemplate=True)]),
            "extra.csv": "text,intent\nhi,greet\n",
        }
    )
    assert marked(contents.utterances)[1] == ("in [red](paint) please", "a")
    assert schema(contents) == {
        "code": {"pattern": [r"K-\d+"]},
        "n": {"type": "number"},
        "paint": {"values": ["red"], "closed": True},
    }
    assert noted(contents, "'Mix' that are made of other entities") and noted(contents, "extra.csv: not read")


def test_luis_lists_roles_children_and_patterns(load):
    def span(name, start, end, **more):
        return {"entity": name, "startPos": start, "endPos": end, **more}

    app = {
        "luis_schema_version": "7.0.0",
        "closedLists": [{"name": "bike", "subLists": [{"canonicalForm": one} for one in ("bike", "cargo bike")]}],
        "regex_entities": [{"name": "lock", "regexPattern": r"L\d\d"}],
        "prebuiltEntities": [{"name": "number"}, {"name": "money"}],
        "phraselists": [{"name": "hire", "words": "rent, borrow"}],
        "utterances": [
            {"text": "a cargo bike with L42", "intent": "rent"},
            {"text": "to Ghent", "intent": "go", "entities": [span("trip", 0, 7, children=[span("city", 3, 7)])]},
            {"text": "for 3", "intent": "rent", "entities": [span("number", 4, 4, role="days")]},
        ],
        "patterns": [{"pattern": r"^[please] (open|free) {lock} \(now\)", "intent": "unlock"}],
    }
    contents = load(dumped(app))
    texts = [text for text, _ in marked(with_fillings(contents.utterances))]
    assert texts[:3] == ["a [cargo bike](bike) with [L42](lock)", "to [Ghent](trip.city)", "for [3](number.days)"]
    openings = {re.fullmatch(r"(.*) \[L\d\d\]\(lock\) \(now\)", text)[1] for text in texts[3:]}
    assert len(openings) > 2 and openings <= {"please open", "please free", "open", "free"}
    assert schema(contents)["number.days"] == {"type": "number"} and schema(contents)["hire"]["feature_only"]
    assert noted(contents, "no example marks the prebuilt money;")
    app["patterns"][0]["pattern"] = "(open {lock}"
    assert [problem.message for problem in load(dumped(app)).problems] == ["the pattern lacks a )"]


def test_watsons_mentions_and_references(load):
    examples = [
        {"text": "to Ghent by Lille", "mentions": [{"entity": "city", "location": [3, 8]}]},
        {"text": "a @bike or @bike:(e bike) @home"},
    ]
    entities = [{"entity": name, "values": [{"value": one}]} for name, one in (("city", "Lille"), ("bike", "BMX"))]
    contents = load(dumped({"intents": [{"intent": "go", "examples": examples}], "entities": entities}))
    texts = [text for text, _ in marked(contents.utterances)]
    assert texts == ["to [Ghent](city) by Lille", "a [BMX](bike) or [e bike](bike) @home"]


def test_wits_roles_types_and_old_exports(load):
    spans = [
        {"entity": "wit$datetime:pickup", "start": 0, "end": 5, "body": "today"},
        {"entity": "wit$number:number", "start": 6, "end": 8, "body": "2"},
    ]
    contents = load(dumped({"utterances": [{"text": "today 2 bikes", "entities": spans}]}))
    assert marked(contents.utterances) == [("[today](datetime.pickup) [2](number) bikes", None)]
    assert schema(contents) == {"datetime.pickup": {"type": "datetime"}, "number": {"type": "number"}}
    spans = [{"entity": "intent", "value": '"go"'}, {"entity": "city", "value": '"Ghent"', "start": 3, "end": 7}]
    contents = load(dumped({"data": [{"text": "to Gent", "entities": spans}]}))
    assert marked(contents.utterances) == [("to [Gent](city)", "go")]
    assert schema(contents) == {"city": {"values": {"Ghent": ("Gent",)}}}


def test_snips_takes_values_from_another_file(load):
    contents = load(
        {
            "a.yaml": "type: intent\nname: go\nutterances:\n- to [city] for [n:snips/number](two)\n- just [n]\n",
            "b.yaml": "type: entity\nname: city\nautomatically_extensible: no\nvalues:\n- Ghent\n",
        }
    )
    assert marked(contents.utterances)[0] == ("to [Ghent](city) for [two](n)", "go")
    assert schema(contents) == {"city": {"values": ["Ghent"], "closed": True}, "n": {"type": "number"}}


def test_a_slot_with_two_types_takes_both_lists_and_answers_expect_it(load):
    def intent(name, kind, **more):
        return {"name": name, "sampleUtterances": ["get {x}"], "slots": [{"name": "x", "slotType": kind, **more}]}

    kinds = [{"name": one, "enumerationValues": [{"value": one}]} for one in ("lamp", "bell")]
    intents = [intent("a", "lamp"), intent("b", "bell", sampleUtterances=["just {x}"]), intent("c", "AMAZON.DATE")]
    contents = load(dumped({"resource": {"intents": intents, "slotTypes": kinds}}))
    assert [(one.text, one.expected_slots) for one in contents.utterances[:3]] == [
        ("get lamp", ()),
        ("get bell", ()),
        ("just bell", ("x",)),
    ]
    assert contents.schema()["x"].type is None and noted(contents, "'x' has several types")


@pytest.mark.parametrize(("sample", "message"), [("a {bkie}", "has no slot 'bkie'"), ("a {bike", "stray {")])
def test_a_faulty_template_is_a_problem_on_its_own_line(sample, message, load):
    text = alexa(["a {bike}", sample], {"bike": "B"})
    (problem,) = load(text).problems
    assert message in problem.message and f'"{sample}"' in text.split("\n")[problem.line - 1]


def test_a_rasa_lookup_may_be_a_file_of_the_project(load, tmp_path):
    (tmp_path / "outside.txt").write_text("private\n")
    nlu = "## intent:rent\n- a [BMX](bike)\n## lookup:bike\n  data/bikes.txt\n## lookup:x\n../../outside.txt\n"
    contents = load({"data/nlu.md": nlu, "data/bikes.txt": "cargo bike\nroad bike\n"})
    assert schema(contents) == {"bike": {"values": ["cargo bike", "road bike", "BMX"]}}
    assert len(contents.utterances) == len(contents.notes) == 1 and noted(contents, "outside.txt")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "# Rent\n- rent a {@bike=tandem}\n"}, r"\.lu format\. Export the app as JSON"),
        ({"sentences.ini": "[Go]\ngo (on | off){state}\n", "slots/a": "b c\n"}, "Rhasspy"),
        ({"a.ini": "[Go]\ngo (on | off){state}\n"}, "Rhasspy"),
        ({"a.md": "## happy path\n* greet\n  - utter_greet\n"}, "Rasa's stories"),
        ({"a_usersays_en.json": dumped([phrase("hi")])}, "Give the exported zip"),
        ({"intents/a.json": '{"contexts": [], "utterances": ["hi"]}', "entities/b.json": "{}"}, "Botpress"),
    ],
)
def test_what_is_not_read_is_refused_by_name(files, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(write(tmp_path, files))


def test_a_zip_is_refused_in_one_message(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="Save it as CSV"):
        read(zipped(tmp_path / "a.xlsx", {"[Content_Types].xml": ""}))
    path = zipped(tmp_path / "a.zip", {"a.csv": "text,intent\n" + "hello there,greet\n" * 100})
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:60])
    with pytest.raises(ValueError, match=r"cut\.zip is not a whole zip file"):
        read(tmp_path / "cut.zip")
    monkeypatch.setattr("hf_slu.assistant.data.parsing.archives.MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(ValueError, match="unpacks to 1,812 bytes, over the limit of 1,000"):
        read(path)


@needs_shared
def test_the_shared_samples_have_their_known_counts(cli):
    folder = SHARED / "formats" / "more"
    with (folder / "expected.tsv").open(encoding="utf-8") as file:
        for expected in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            status, output, error = cli("inspect", folder / expected["file"], "--json")
            if expected["file"].endswith(".lu"):
                assert status == 2 and "Export" in error
                continue
            found = json.loads(output)
            assert found["problems"] == []
            for name in ("utterances", "intents", "slots"):
                assert expected[name] in ("-", str(found[name])), expected["file"]


@needs_shared
@pytest.mark.parametrize("name", ["dialogflow.zip", "lex.zip", "luis.json"])
def test_the_real_exports_of_one_bot_agree(name):
    contents = read(SHARED / "data" / "coffee" / name)
    labels = {label for one in contents.utterances for _, label, _ in one.slot_texts()}
    assert labels == contents.schema().keys() and len(labels) == 6 and not contents.problems
