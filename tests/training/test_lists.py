"""Lists, synonyms and patterns, from a user's file to a saved model."""

import json
import shutil

import pytest
from tiny import ARCHITECTURES, is_valid, labelled, rasa_file, write_jsonl
from transformers import AutoTokenizer, pipeline

import hf_slu

DISHES = ["ramen", "pad thai", "paella", "fish and chips", "gnocchi", "may", "borscht", "laksa", "tom yum", "falafel"]
DRINKS = ["cider", "iced tea", "kefir", "mate", "ginger beer", "horchata", "lassi", "cold brew", "kvass", "ayran"]
ORDERS = [
    *(f"{opening} [{dish}](dish)" for opening in ("bring me", "one") for dish in DISHES[:3]),
    *(f"{opening} [{drink}](drink)" for opening in ("bring me", "one") for drink in DRINKS[:3]),
    *(f"a bowl of [{dish}](dish) please" for dish in DISHES[:3]),
    'bring me [noodles]{"entity": "dish", "value": "ramen"}',
    "a table for [two](people)",
]
SECTIONS = {"lookup dish": DISHES, "lookup drink": DRINKS, "synonym iced tea": ["ice tea"], "regex polite": ["please"]}
SCHEMA = {"people": {"type": "number"}, "voucher": {"pattern": r"V-\d{3}"}}


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    chat = ["you can go now", "we can pay now", "i will pay later", "hello there"]
    return rasa_file(tmp_path_factory.mktemp("bot") / "nlu.yml", SECTIONS, order=ORDERS, chat=chat)


@pytest.fixture(scope="module")
def folders(bot, tiny_flags, tmp_path_factory):
    made = {}

    def folder(kind):
        if kind not in made:
            made[kind] = tmp_path_factory.mktemp("lists")
            flags = {**tiny_flags[kind], "num_train_epochs": 60, "slot_swap_probability": 0.5, "save_strategy": "no"}
            hf_slu.train(train_file=bot, schema=SCHEMA, output_dir=made[kind], validation_fraction=0, **flags)
        return made[kind]

    return folder


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_list_decides_where_the_context_cannot_and_can_be_replaced_at_a_call(kind, folders):
    nlu = hf_slu.load(folders(kind))
    assert list(map(labelled, nlu(["one laksa", "one kvass"]))) == [[("dish", "laksa")], [("drink", "kvass")]]
    for label in ("dish", "drink"):
        assert labelled(nlu("one sahlep", schema={label: {"values": ["Sahlep"]}})) == [(label, "sahlep")]


def test_context_still_decides(folders):
    nlu = hf_slu.load(folders("lstm-crf"))
    assert labelled(nlu("you may go now")) == [] and labelled(nlu("a bowl of udon please")) == [("dish", "udon")]


def test_values_come_from_annotations_synonyms_and_types(folders):
    results = hf_slu.load(folders("lstm-crf"))(["bring me NOODLES", "one ice tea", "a table for two"])
    assert [result["slots"][0]["value"] for result in results] == ["ramen", "iced tea", 2]


def test_a_typed_slot_covers_its_whole_phrase_and_no_more(folders):
    nlu = hf_slu.load(folders("lstm-crf"))
    answers = [{"text": text, "expected_slots": ["people"]} for text in ("twenty five", "we can go 4")]
    results = nlu(["a table for twenty two", *answers])
    assert [[slot["value"] for slot in result["slots"]] for result in results] == [[22], [25], [4]]


def test_a_type_teaches_forms_that_the_data_lacks_and_its_reader_sways_the_label(tiny_flags, tmp_path):
    slots = ["[June 5th](day)", "[tomorrow](day)", "[noon](hour)", "[9 am](hour)"]
    data = rasa_file(tmp_path / "nlu.yml", book=[f"{verb} {slot}" for verb in ("book", "come") for slot in slots])
    schema, flags = {"day": {"type": "date"}, "hour": {"type": "time"}}, tiny_flags["lstm-crf"]
    flags = {**flags, "num_train_epochs": 250, "slot_swap_probability": 0.8, "save_strategy": "no"}
    hf_slu.train(train_file=data, schema=schema, output_dir=tmp_path / "model", **flags)
    nlu = hf_slu.load(tmp_path / "model", now="2022-03-15")
    results = nlu(["book the second of july", "come half past eight", "come 12 october"])
    values = [[slot["value"] for slot in result["slots"]] for result in results]
    assert values == [["2022-07-02"], ["08:30:00"], ["2022-10-12"]]
    exchanged = {"day": schema["hour"], "hour": schema["day"]}
    paths = (nlu("come 9 am", n_best=25, schema=choice)["alternatives"] for choice in (schema, exchanged))
    before, after = (next(path["score"] for path in found if labelled(path) == [("day", "9 am")]) for found in paths)
    assert after > 10 * before


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_label_with_no_example_is_found_by_its_matches(kind, folders):
    nlu = hf_slu.load(folders(kind))
    result = nlu("bring me v-123 please", n_best=3)
    for path in (result, *result["alternatives"]):
        assert ("voucher", "v-123") in labelled(path) and is_valid(path["tags"])
    assert "polite" not in dict(labelled(result)) and "voucher" not in dict(
        labelled(nlu("v-123", slot_labels=["dish"]))
    )


@pytest.mark.parametrize(("example", "runs_on"), [("17", False), ("17 kg", True)])
def test_a_slot_stops_at_the_edges_of_its_pattern_if_every_example_did(example, runs_on, tiny_flags, tmp_path):
    data = rasa_file(tmp_path / "nlu.yml", {"regex code": [r"\d+"]}, ask=[f"take [{example}](code)", "take [5](code)"])
    hf_slu.train(train_file=data, output_dir=tmp_path / "model", max_steps=1, **tiny_flags["lstm-crf"])
    paths = hf_slu.load(tmp_path / "model")("take 42 kg", n_best=30)["alternatives"]
    found = {text for path in paths for _, text in labelled(path)}
    assert found - {"take", "42", "kg"} == ({"take 42", "42 kg", "take 42 kg"} if runs_on else set())
    assert "42" in found and sum(path["score"] for path in paths) == pytest.approx(1)


def test_an_entry_serves_its_roles_unless_they_have_their_own(tiny_flags, tmp_path):
    data = rasa_file(tmp_path / "nlu.yml", go=["in [rome](city) from [rome](city.from) to [rome](city.to)"])
    schema = {"city.to": {"values": {"CIA": ["rome"]}}, "city": {"values": {"FCO": ["rome"]}}}
    flags = {**tiny_flags["lstm-crf"], "max_steps": 30}
    for folder, in_training, at_the_call in ((tmp_path / "a", schema, None), (tmp_path / "b", None, schema)):
        hf_slu.train(train_file=data, schema=in_training, output_dir=folder, **flags)
        slots = hf_slu.load(folder)("in rome from rome to rome", schema=at_the_call)["slots"]
        assert [slot["value"] for slot in slots] == ["FCO", "FCO", "CIA"]


def test_annotated_numbers_ask_for_a_type(cli, tmp_path):
    data = rasa_file(tmp_path / "nlu.yml", book=['for [two]{"entity": "people", "value": 2}'])
    log = cli("train", "--train_file", data, "--output_dir", tmp_path / "model", "--max_steps", 1)[2]
    assert "values of 'people'. Give each a type" in log


def test_train_and_inspect_name_the_values_that_their_type_cannot_read(cli, tmp_path):
    data = rasa_file(tmp_path / "nlu.yml", book=["um [halb acht](time.from)", "um [die Ecke](time.from)"])
    (tmp_path / "slots.yml").write_text("time: {type: time}")
    flags = "--schema", tmp_path / "slots.yml", "--language", "de"
    log = cli("train", "--train_file", data, "--output_dir", tmp_path / "model", "--max_steps", 1, *flags)[2]
    for said in (log, cli("inspect", data, *flags)[1]):
        assert "nlu.yml:5: 'die Ecke' is no time that can be read in de" in said and "nlu.yml:4" not in said
    assert len(json.loads(cli("inspect", data, "--json", *flags[:2])[1])["unreadable_values"]) == 2


def test_the_tokenizer_carries_the_matches_to_the_stock_pipeline(folders):
    stock = pipeline("token-classification", model=str(folders("bert")), aggregation_strategy="simple")
    found = stock(["one laksa", "bring me ginger beer"], batch_size=2)
    assert [[entity["entity_group"] for entity in entities] for entities in found] == [["dish"], ["drink"]]


def test_inspect_shows_the_schema_and_a_faulty_pattern_is_named_with_its_line(cli, bot, tmp_path):
    schema = json.loads(cli("inspect", bot, "--json")[1])["schema"]
    assert (schema["dish"]["values"], schema["dish"]["synonyms"], schema["polite"]["feature_only"]) == (10, 1, True)
    assert "pattern please" in cli("inspect", bot)[1]
    faulty = rasa_file(tmp_path / "nlu.yml", {"regex zip": ["[0-9"]}, ask=["hi"])
    assert "nlu.yml:7: not used: the pattern '[0-9' is not valid" in cli("inspect", faulty)[1]


def test_lists_survive_continued_training_and_a_push_which_says_so(folders, cli, hub, tmp_path):
    more = rasa_file(tmp_path / "more.yml", {"lookup dish": ["udon"]}, order=["one [pho](dish)"])
    hf_slu.train(model_name_or_path=folders("lstm-crf"), train_file=more, output_dir=tmp_path / "out", max_steps=1)
    status, _, log = cli("push", tmp_path / "out", "owner/lists", "--hub_token", "hf_test")
    assert status == 0 and "carries its lists" in log
    results = hf_slu.load("owner/lists")(["bring me noodles", "one UDON", "V-100", "a table for two"])
    assert [result["slots"][0]["value"] for result in results] == ["ramen", "udon", "V-100", 2]


def test_a_model_without_its_schema_file_is_refused(folders, tmp_path):
    (shutil.copytree(folders("lstm-crf"), tmp_path / "model") / "schema.json").unlink()
    with pytest.raises(ValueError, match=r"lacks its schema\.json"):
        AutoTokenizer.from_pretrained(tmp_path / "model")


def test_evaluate_scores_values_where_the_data_has_them(folders, cli, tmp_path):
    slots = [{"start": 12, "end": 15, "label": "people", "value": value} for value in (2, "2", 3, None)]
    data = write_jsonl(tmp_path / "test.jsonl", [{"text": "a table for two", "slots": [slot]} for slot in slots])
    scores = json.loads(cli("evaluate", folders("lstm-crf"), "--test_file", data, "--json")[1])
    assert (scores["slot_f1"], scores["value_accuracy"]) == (1, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"schema": {"poeple": {"type": "number"}}}, "Did you mean people"), ({"language": "english"}, "english")],
)
def test_an_unknown_label_or_language_is_refused_before_training(flags, message, bot, tmp_path):
    with pytest.raises(ValueError, match=message):
        hf_slu.train(train_file=bot, output_dir=tmp_path, **flags)
