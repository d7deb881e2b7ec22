import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from tiny import ARCHITECTURES, row
from transformers import pipeline

import hf_slu
from hf_slu import SluTokenizer


@pytest.mark.parametrize(
    ("training", "text", "words"),
    [
        ("a", "Boston,Denver (7:30) $1,200.", "Boston , Denver ( 7:30 ) $ 1,200 ."),
        ("st. o'clock", "(St. Louis) O’Hare's", "( St. Louis ) O’Hare's"),
        ("do n't 's .", "Tom's dog can't.", "Tom 's dog ca n't ."),
        ("lo-fi", "k-pop AC/DC", "k-pop AC / DC"),
        ("今天 会", "今天会下雨abc", "今天 会 下 雨 abc"),
        ("no . no . no.", "no.", "no ."),
        ("a", "नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
    ],
)
def test_text_is_split_as_the_training_data_was(training, text, words):
    assert SluTokenizer.from_words([training.split()], ["O"]).preprocessor.words.split(text).words == words.split()


@given(st.text() | st.text("an't. -今\u0301\u200d\u00a0"))
def test_every_character_but_white_space_is_in_one_word(text):
    _, words, offsets = SluTokenizer.from_words([["n't", "a.", "a-a"]], ["O"]).preprocessor.words.split(text)
    assert "".join(words) == "".join(text.split()) and all(words)
    assert [text[start:end] for start, end in offsets] == words


def test_case_and_digits_are_normalised_only_on_request():
    def ids(**options):
        return SluTokenizer.from_words([["Gate", "12"]], ["O"], **options)("gate 34 567")["input_ids"]

    assert ids(lowercase=False) == [1, 1, 1]
    assert ids(lowercase=True, normalize_digits=True) == [3, 2, 1]


def fit(rows, task, flags, folder):
    hf_slu.train(
        dataset=Dataset.from_list(rows * 16),
        output_dir=folder,
        num_train_epochs=12,
        validation_fraction=0,
        save_strategy="no",
        **flags,
    )
    return pipeline(task, model=str(folder))


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_neighbouring_slots_stay_apart_and_chinese_has_slots_inside_a_sentence(kind, tiny_flags, tmp_path):
    nlu = fit([row("with ham:top olives:top"), row("去 北京:city 吧")], "slot-filling", tiny_flags[kind], tmp_path)
    pizza, trip = nlu(["with ham olives", "去北京吧"])
    assert [slot["text"] for slot in pizza["slots"] + trip["slots"]] == ["ham", "olives", "北京"]
    assert pizza["intent"] is None


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_plain_tags_are_never_spans(kind, tiny_flags, tmp_path):
    tags = ["IST", "IST", "CON", "APX"]
    tagger = fit(
        [{"tokens": ["big", "old", "dogs", "."], "tags": tags}], "semantic-tagging", tiny_flags[kind], tmp_path
    )
    slots = tagger("big old dogs.")["slots"]
    assert [(slot["label"], slot["meta_tag"]) for slot in slots] == list(
        zip(tags, ["ATT", "ATT", "UNE", None], strict=True)
    )
