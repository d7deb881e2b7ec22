import json

import pytest
from data.bot_files import dumped, marked

NLU = "nlu:\n- intent: go\n  examples: |\n    - to [Ghent](city)\n"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def texts(contents):
    assert contents.problems == []
    return [text for text, _ in marked(contents.utterances)]


def notes(contents):
    return "\n".join(contents.notes)


def test_short_markdown_is_not_conll_and_conll_comments_are_not_markdown(load):
    assert marked(load("## intent:yes\n- ok\n- sure\n").utterances) == [("ok", "yes"), ("sure", "yes")]
    assert load("## intent: sum\n-\tO\n3\tB-n\n").utterances[0].tokens == ["-", "3"]


def test_one_word_texts_are_utterances_and_words_with_tags_are_not(load):
    contents = load("text,label\nok,yes\nsure,yes\nnope,no\n")
    assert marked(contents.utterances) == [("ok", "yes"), ("sure", "yes"), ("nope", "no")]
    assert "--format conll" in notes(contents)
    assert len(load("text,label\nok,yes\nsure,yes\n\nnope,no\n").utterances) == 3
    for sentences in (
        "Le Havre\tcity\nsleeps\tverb\n\nit\tpronoun\ndoes\tverb\n",
        "text,label\nto,O\nGhent,B-city\n",
        "text,label\nthe,DT\ndog,NN\n",
        "text,label\nthe,det\ndog,noun\n\na,det\ncat,noun\n",
        "id,text,label\n1,the,det\n1,dog,noun\n2,a,det\n2,cat,noun\n",
        "word,label\nthe,det\ndog,noun\n",
    ):
        assert len(load(sentences).utterances[0].tokens) == 2


def test_an_ambiguous_table_names_the_flag(load):
    with pytest.raises(ValueError, match="--format csv or --format conll"):
        load("ok,yes\nnope,no\n")
    assert [len(load("ok,yes\nnope,no\n", format=name).utterances) for name in ("csv", "conll")] == [2, 1]
    assert "--format csv" in notes(load("ok\tyes\nnope\tno\n"))
    with pytest.raises(ValueError, match="--text_column"):
        load("ask,kind\nrent a bike,rent\nhire a bike,rent\n")


def test_a_category_is_the_intent_only_where_there_is_no_other_label(load):
    assert marked(load("text,category\nto [Ghent](city),go\n").utterances) == [("to [Ghent](city)", "go")]
    assert load("text,category,intent\nhi there,talk,greet\n").utterances[0].intent == "greet"
    assert load(lines({"text": "hi", "label": [[0, 2, "x"]], "category": "talk"})).utterances[0].intent is None


def test_a_repeated_header_is_no_utterance(load):
    assert texts(load("text,intent\nhi there,a\n\ufeffText,Intent\nbye now,b\n")) == ["hi there", "bye now"]
    assert [one.tokens for one in load("word\ttag\na\tB-x\nword\ttag\nb\tO\n").utterances] == [["a"], ["b"]]
    with pytest.raises(ValueError, match=r":3: the header is repeated with its columns in another order"):
        load("text,intent\nhi there,a\nintent,text\nb,bye now\n")


@pytest.mark.parametrize(("start", "end"), [(6, 11), (8, 13), (8.0, 13.0)])
def test_offsets_after_an_emoji_are_read_in_the_unit_that_fits(start, end, load):
    for span in ([start, end, "city"], {"start": start, "end": end, "entity": "city", "value": "ghent"}):
        assert texts(load(lines({"text": "🚲🚲 to Ghent or so", "entities": [span]}))) == [
            "🚲🚲 to [Ghent](city) or so"
        ]


def test_unclear_offsets_follow_the_rest_of_the_file_or_the_flag(load):
    unclear = {"text": "🚲去根特吧", "label": [[3, 5, "city"]]}
    assert texts(load(lines(unclear))) == ["🚲去根[特吧](city)"] and "--offsets utf16" in notes(load(lines(unclear)))
    assert texts(load(lines(unclear), offsets="utf16")) == ["🚲去[根特](city)吧"]
    assert texts(load(lines(unclear, {"text": "🚲 Ghent", "label": [[3, 8, "city"]]})))[0] == "🚲去[根特](city)吧"
    assert texts(load(lines({"text": "🚲 5kg", "label": [[2, 3, "n"]]}))) == ["🚲 [5](n)kg"]


def test_label_studios_line_breaks_and_regions(load):
    region = {"start": 3, "end": 11, "text": "Le\\nHavre"}
    results = [{**region, "labels": ["city"]}, {**region, "choices": ["port"]}, {"choices": ["go"]}]
    task = {"data": {"text": "to Le\nHavre"}, "annotations": [{"result": [{"value": one} for one in results]}]}
    assert marked(load(dumped([task])).utterances) == [("to [Le\nHavre](city)", "go")]


@pytest.mark.parametrize(
    ("cats", "intent"),
    [
        ({"a": 0.1, "b": 0.9}, "b"),
        ({"a": 0.3, "b": 0.4, "c": 0.3}, "b"),
        ({"a": 0.1, "b": 0.2}, None),
        ({"name": 1, "label": True, "c": 0}, "name#label"),
    ],
)
def test_spacys_categories_are_scores(cats, intent, load):
    assert load(lines({"text": "hi", "cats": cats})).utterances[0].intent == intent


def test_spans_in_groups_and_under_their_labels(load):
    city, trip = {"start": 3, "end": 8, "label": "city"}, {"start": 0, "end": 8, "label": "trip"}
    shapes = (
        {"ents": [city], "spans": {"sc": [trip]}},
        {"ents": [], "spans": {"sc": [city]}},
        {"slots": {"city": {"text": "Ghent", "span": [3, 8], "value": {"id": 4}}}},
        {"entities": [{"start": 3, "end": 8, "entity": name} for name in ("city", "stop")]},
    )
    contents = load(lines(*({"text": "to Ghent", **shape} for shape in shapes)))
    assert texts(contents) == ["to [Ghent](city)"] * 4 and contents.utterances[2].slots[0].value == {"id": 4}
    assert "`spans` are not used" in notes(contents) and "the first is kept" in notes(contents)


def test_a_taggers_results_are_raw_text(load):
    slot = {"label": "city", "text": "St. Malo", "start": 3, "end": 11, "score": 0.9, "value": "Saint-Malo"}
    result = {"text": "to St. Malo", "words": ["to", "St.", "Malo"], "tags": ["O", "B-city", "I-city"], "slots": [slot]}
    intents = ({"intent": {"label": "go", "score": 0.8}}, {"intent": {"label": None, "score": 0.2}}, {})
    contents = load(lines(*({**result, **intent} for intent in intents), {**result, **intents[0], "slots": []}))
    assert texts(contents) == [*["to [St. Malo](city)"] * 3, "to St. Malo"]
    assert [one.intent for one in contents.utterances] == ["go", None, None, "go"]
    assert contents.utterances[0].slots[0].value == "Saint-Malo" and contents.utterances[3].slots == []
    assert "disagree, its slots are used; the first is on line 4" in notes(contents)


@pytest.mark.parametrize(
    ("examples", "expected", "note"),
    [
        (
            ">\n    - to [Ghent](city)\n      by bike\n\n    - home\nversion: x",
            ["to [Ghent](city) by bike", "home"],
            ">",
        ),
        ("\n    - née à gate #12 please\n    - '#1'", ["née à gate #12 please", "#1"], "# before a digit"),
        ("\n    - home # why", ["home"], "cuts an unquoted text"),
        ("|\n    - [a](\"x\") [b]('y':'B')", ["[a](x) [b](y)"], "quotes"),
        ('|\n    - [a][{"entity": "x"}, {"entity": "y"}]', ["[a](x)"], "the first is kept"),
    ],
)
def test_rasa_yaml_is_read_as_it_was_meant_and_says_so(examples, expected, note, load):
    contents = load(f"nlu:\n- intent: go\n  examples: {examples}")
    assert texts(contents) == expected and note in notes(contents)


def test_only_a_projects_training_data_is_read(load):
    others = {
        "tests/test_nlu.yml": NLU,
        "data/stops.json": dumped([{"name": "Ghent"}]),
        "data/stops.jsonl": lines({"name": "Ghent"}, {"name": "Lille"}),
        "data/towns.json": dumped({"north": ["Ghent", "Lille"]}),
        "data/shops.json": dumped([{"name": "Spoke", "keywords": ["bikes"]}]),
        "data/stop.json": dumped({"words": ["the", "a"]}),
        "guide.md": "Write:\n```\n## intent:x\n- y\n```\n",
        "data/towns.csv": "Le Havre,fr\nGhent,be\nSt Malo,fr\n",
        "data/towns.txt": "Le Havre\nSt Malo\n",
        "data/wide.csv": "name,lat,lon\nGhent,51,3\n",
        "data/stories.md": "## path\n* go\n  - utter_go\n",
    }
    contents = load({"domain.yml": "intents:\n- go\n", "config.yml": "language: nl\n", "data/nlu.yml": NLU, **others})
    assert texts(contents) == ["to [Ghent](city)"] and contents.language == "nl"
    assert notes(contents).count(": not read, because") == len(others)
    with pytest.raises(ValueError, match=r"more\.json:1: not valid JSON"):
        load({"nlu.yml": NLU, "more.json": '[{"text": "cut'})


def test_a_chosen_format_leaves_a_folders_markdown_alone(load):
    files = {"nlu.yml": NLU, "old.md": "## intent:go\n- home\n"}
    assert [len(load(files, format=name).utterances) for name in (None, "rasa")] == [2, 1]


def test_records_are_not_taken_for_lists_of_examples(load):
    record = {"id": "a", "utterance": "hi there", "intent": "greet", "keywords": ["hi"]}
    for document in ([record], {"data": [record], "legend": [{"name": "greet", "examples": ["hello"]}]}):
        assert marked(load(dumped(document)).utterances) == [("hi there", "greet")]
    assert load(dumped([{"intent": "go", "text": ["to", "Ghent"], "labels": ["O", "B-city"]}])).utterances == []


@pytest.mark.parametrize(
    ("text", "cause"), [("```csv\ntext,intent\n```", "code block"), ('// x\n[{"a": 1}]', "comment")]
)
def test_what_was_pasted_with_a_file_is_named(text, cause, load):
    with pytest.raises(ValueError, match=f"line 1 .*{cause}"):
        load(text)


def test_a_file_that_fails_as_a_whole_gets_one_message(load, caplog):
    wrong = lines(*[{"text": "a", "label": [[4, 9, "x"]]}] * 1000)
    with pytest.raises(ValueError, match=r"data\.txt:1: the span 4-9 .* none of its 1,000 utterances") as caught:
        load(wrong)
    assert "\n" not in str(caught.value)
    contents = load({"nlu.yml": NLU, "wrong.jsonl": wrong})
    assert len(contents.problems) == len(contents.accepted(skip_invalid=True)["train"]) == 1
    assert "Skipped 1,000 utterances" in caplog.text
    with pytest.raises(ValueError, match="among the fields body; use --text_column"):
        load(dumped([{"body": "hi"}] * 1000))


@pytest.mark.parametrize("greet", ["NaN", "null", '"0"', "-1", '0.1, "bye": null'])
def test_a_category_with_no_score_does_not_count(load, greet):
    contents = load(f'{{"text": "to Oslo", "cats": {{"fly": 0.9, "greet": {greet}}}}}', "a.jsonl")
    assert contents.utterances[0].intent == "fly"


def misnamed_exports(wrong):
    """For each key, an export that has `wrong` there in place of a name."""
    chunk = {"text": "Ghent", "slot_name": "to", "entity": "city"}
    span = {"entity": "city", "start": 0, "end": 5, "body": "Ghent"}
    lex = {"BotLocale.json": {}, "Intents/Go/Intent.json": {"name": "Go", "sampleUtterances": [{"utterance": "{to}"}]}}
    lex_slot = "Intents/Go/Slots/to/Slot.json"
    subslots = {"expression": wrong, "slotSpecifications": {"city": {"slotTypeId": "AMAZON.City"}}}
    return [
        ("entity", {"snips.json": {"go": [{"data": [chunk | {"entity": wrong}]}]}}),
        ("slot_name", {"snips.json": {"go": [{"data": [chunk | {"slot_name": wrong}]}]}}),
        ("role", {"wit.json": {"utterances": [{"text": "Ghent", "entities": [span | {"role": wrong}]}]}}),
        ("role", {"rasa.json": [{"text": "Ghent", "entities": [span | {"role": wrong}]}]}),
        ("slotTypeName", lex | {lex_slot: {"name": "to", "slotTypeName": wrong}}),
        ("expression", lex | {lex_slot: {"name": "to", "subSlotSetting": subslots}}),
    ]


@pytest.mark.parametrize(("key", "export"), misnamed_exports(["city"]) + misnamed_exports({"name": "city"}))
def test_a_list_or_an_object_in_place_of_a_name_is_refused_with_its_line(load, key, export):
    with pytest.raises(ValueError, match=rf"\.json:\d+: expected a (name|text) under '{key}'; got [\[{{]"):
        load({name: dumped(content) for name, content in export.items()}).accepted(skip_invalid=False)
