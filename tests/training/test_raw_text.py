"""Raw text is trained on as tagging splits it, and scored as users get it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import labelled, rasa_file, write_jsonl

import hf_slu
from hf_slu.core.text.word_learning import learn_cuts
from hf_slu.core.text.word_settings import WordSettings
from hf_slu.core.text.words import SIGNS, WordSplitter

EXAMPLES = [
    *(f"add [{size}](qty)[{unit}](unit) of flour" for size in (2, 40, 500) for unit in ("kg", "ml")),
    *(f"cool it to [{size}](temp) degrees" for size in (4, 7, 18, 21)),
    *(f"[{city}](city){ending} 가요" for city in ("서울", "대구", "인천") for ending in ("에", "에서")),
    *(f"bilet [{city}](city){ending} lütfen" for city, ending in (("İzmir", "'den"), ("Van", "'a"), ("okul", "dan"))),
    *(f"الطقس ب[{city}](city) اليوم" for city in ("دبي", "عمان", "تونس")),
    *(f"من [{thing}](thing)\u200cها را دارم" for thing in ("کتاب", "قلم", "میز")),
    *(f"fly to [{city}](city)" for city in ("oslo", "lima", "san remo", "new york")),
    "thanks 🙏",
]


@pytest.fixture(scope="module")
def nlu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    hf_slu.train(train_file=rasa_file(folder / "nlu.yml", any=EXAMPLES), output_dir=folder / "out", save_strategy="no")
    return hf_slu.load(folder / "out")


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("add 75ml of flour", [("qty", "75"), ("unit", "ml")]),
        ("cool it to -18 degrees", [("temp", "-18")]),
        ("cool it to −4degrees", [("temp", "−4")]),
        ("부산에서 가요", [("city", "부산")]),
        ("bilet Bursa'dan lütfen", [("city", "Bursa")]),
        ("الطقس بالرياض اليوم", [("city", "الرياض")]),
        ("من دفتر\u200cها را دارم", [("thing", "دفتر")]),
        ("fly to oslo🙏", [("city", "oslo")]),
        ("fly to \u200flima\u200f", [("city", "lima")]),
    ],
)
def test_slots_begin_and_end_inside_words_also_for_unseen_stems(nlu, text, slots):
    assert labelled(nlu(text)) == slots


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("09-17 3-5 AB-12 5%-9%", "09 - 17 3 - 5 AB - 12 5 % - 9 %"),
        ("-1.5 (+3) t=-2 .5 -$4 so...5", "-1.5 ( +3 ) t = -2 .5 -$ 4 so . . . 5"),
        ("到-18度 3点-5点", "到 -18 度 3 点 - 5 点"),
    ],
)
def test_a_sign_joins_its_number_and_a_hyphen_does_not(text, words):
    assert WordSplitter(signs=SIGNS).sentence(text).words == words.split()


@given(st.text("ab'5-.에 \u0301\u200c", max_size=12), st.data())
def test_cuts_lose_no_character(text, data):
    edges = [at for at, character in enumerate(text) if character != " "]
    slots = [(start, start + 1) for start in data.draw(st.lists(st.sampled_from(edges), max_size=3))] if edges else []
    cuts = learn_cuts([(text, slots)], WordSplitter(signs=SIGNS))
    words = (
        WordSplitter(signs=SIGNS, cuts=WordSettings.from_json(WordSettings(cuts=cuts).to_json()).cuts)
        .sentence(text)
        .words
    )
    assert "".join(words) == text.replace(" ", "") and all(words)


def test_a_slot_that_cannot_be_expressed_is_reported_and_scored_as_a_miss(cli, tmp_path):
    data = rasa_file(tmp_path / "nlu.yml", book=["room [12](room)", "room [7](room)", "room [12](room)34"])
    flags = "--train_file", data, "--validation_file", data, "--test_file", data, "--output_dir", tmp_path / "out"
    status, _, log = cli("train", *flags, "--num_train_epochs", 30, "--save_strategy", "no")
    assert status == 0 and "cannot express 1 training slot" in log and "nlu.yml:6: '12' ('room')" in log
    assert labelled(hf_slu.load(tmp_path / "out")("room 1234")) == [("room", "1234")]
    assert "eval_slot_f1 0.6667" in log and "eval_slot_f1 1.0" not in log
    assert "| slot_f1 | 0.6667 (" in (tmp_path / "out" / "README.md").read_text()
    converted = tmp_path / "nlu.jsonl"
    cli("convert", data, "--to", "jsonl", "--output_file", converted)
    for source in (data, converted):
        scores = json.loads(cli("evaluate", tmp_path / "out", "--test_file", source, "--json")[1])
        assert scores == hf_slu.evaluate_model(tmp_path / "out", hf_slu.load_corpus(source)["train"])
        assert scores["slot_f1"] == scores["sentence_accuracy"] == pytest.approx(2 / 3)
    words = write_jsonl(tmp_path / "words.jsonl", [{"tokens": ["room", "12"], "tags": ["O", "B-room"]}])
    assert json.loads(cli("evaluate", tmp_path / "out", "--test_file", words, "--json")[1])["slot_f1"] == 1


def test_one_slip_in_an_annotation_cuts_no_other_word():
    plurals = [(f"two {word}", [(4, 4 + len(word))]) for word in ("cats", "dogs", "hens", "pigs")]
    assert not learn_cuts([*plurals, ("two tickets", [(4, 10)])], WordSplitter())
