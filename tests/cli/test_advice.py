"""Scores that can be trusted, and what to fix next."""

import itertools
import json
import shlex
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import as_flags, rasa_file, row, travel_corpus, write_jsonl

import hf_slu
from hf_slu.core.data.utterance import Call, Utterance
from hf_slu.training import cross_validation
from hf_slu.training.folds import assign_folds

OPENINGS = ("please", "now", "can you", "i want to", "go and", "do")
BOT = {
    "play": [f"{opening} play some music" for opening in OPENINGS] + ["just turn the lights <b>on</b>"],
    "lights": [f"{opening} turn the lights on" for opening in OPENINGS],
    "rare": ["what time is it"],
}


@pytest.fixture
def bot(tmp_path):
    return rasa_file(tmp_path / "nlu.yml", **BOT)


def test_a_run_with_no_test_data_gives_a_command_in_place_of_a_score(cli, bot, tmp_path, monkeypatch):
    status, output, _ = cli("train", "--train_file", bot, "--validation_file", bot, "--output_dir", tmp_path / "out")
    card = (tmp_path / "out" / "README.md").read_text()
    assert status == 0 and "accuracy" not in output + card and "--cross_validate" in card
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    command = next(line for line in output.splitlines() if "--cross_validate" in line)
    status, output, log = cli(*shlex.split(command)[1:], "--report", tmp_path / "report.html")
    assert status == 0 and "Fold 5 of 5" in log and "fewer examples than folds" in log and "'rare'" in log
    assert "intent accuracy" in output and "95% interval" in output and "slot f1" not in output
    assert "play taken for lights (1)" in output and "nlu.yml:10: just turn" in output
    page = (tmp_path / "report.html").read_text()
    assert "automatic threshold" in page and "&lt;b&gt;on" in page and "<b>on" not in page and "slot f1" not in page
    assert not list((tmp_path / "scratch").glob("hf-slu*"))


def test_scores_on_data_that_the_model_has_met_say_so(cli, tmp_path):
    _, output, _ = cli("train", "--output_dir", tmp_path, "--max_steps", 1)
    assert "optimistic" in output.splitlines()[0] and "optimistic" in (tmp_path / "README.md").read_text()
    caveats = [
        json.loads(cli("evaluate", tmp_path, "--dataset", "demo", "--split", split, "--json")[1]).get("caveat", "")
        for split in ("train", "validation", "test")
    ]
    assert "trained on" in caveats[0] and "optimistic" in caveats[1] and not caveats[2]


def test_no_fold_learns_from_its_own_test(tiny_flags, tmp_path, monkeypatch):
    cities = [f"town{letter}" for letter in "abcdefghijkl"]
    frames = itertools.product(OPENINGS, ("fly", "go"))
    examples = [
        f'{opening} {verb} to [{city}]{{"entity": "to", "value": "{city.upper()}!"}}'
        for (opening, verb), city in zip(frames, cities, strict=True)
    ]
    data, seen = rasa_file(tmp_path / "nlu.yml", go=examples), []
    build_trainer = cross_validation.build_trainer

    def spy(plan, settings, data):
        made = build_trainer(plan, settings, data)
        tokenizer, own = made.processing_class, " ".join(one.text for one in data.corpus["train"])
        known = json.dumps([tokenizer.get_vocab(), tokenizer.preprocessor.schema.entries["to"].to_json()])
        seen.append([(city in own, city in known) for city in cities])
        return made

    monkeypatch.setattr(cross_validation, "build_trainer", spy)
    hf_slu.cross_validate(2, train_file=data, num_train_epochs=1, **tiny_flags["lstm-crf"])
    assert [set(fold) for fold in seen] == [{(True, True), (False, False)}] * 2


def test_a_frozen_encoder_reads_each_text_once_over_all_folds(tiny_flags, tmp_path, monkeypatch):
    from hf_slu.core.models.layers import encoder_words

    texts, encode = [], encoder_words.encode

    def spy(encoder, input_ids, lengths, *rest):
        texts.extend(tuple(ids[:length]) for ids, length in zip(input_ids.tolist(), lengths.tolist(), strict=True))
        return encode(encoder, input_ids, lengths, *rest)

    monkeypatch.setattr(encoder_words, "encode", spy)
    data = write_jsonl(tmp_path / "a.jsonl", [row(f"{opening} fly to oslo:to", "go") for opening in OPENINGS])
    flags = {**tiny_flags["bert"], "freeze_encoder": True, "slot_swap_probability": 0, "num_train_epochs": 2}
    hf_slu.cross_validate(3, train_file=data, **flags)
    assert len(OPENINGS) < len(texts) == len(set(texts))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9), st.booleans()), max_size=40), st.integers(0, 9))
def test_folds_are_stratified_and_keep_near_repeats_together(draws, seed):
    draws += [("a", frame, False) for frame in range(3)]
    utterances = [
        Utterance(
            "",
            [f"{intent}{frame}".upper() if loud else f"{intent}{frame}", f"v{at}", "!" * loud],
            ["O", "B-x", "O"],
            intent,
        )
        for at, (intent, frame, loud) in enumerate(draws)
    ]
    folds = assign_folds(utterances, 3, seed)
    placed = {(intent, frame, fold) for (intent, frame, _), fold in zip(draws, folds, strict=True)}
    assert len(placed) == len({draw[:2] for draw in draws}) and folds == assign_folds(utterances, 3, seed)
    for intent in "abc":
        own = [fold for name, _, fold in placed if name == intent]
        assert len(set(own)) == min(3, len(own))


def test_calls_that_differ_only_in_their_values_share_a_fold():
    frames, notes = ("note that {}", "write down {}"), ("Salt", "O'Hare is shut", "room 1.20")
    rows = [
        Utterance(text := frame.format(note), text.split(), ["O"] * len(text.split()), "note", calls=(call,))
        for frame in frames
        for note in notes
        for call in [Call("note", {"lines": [note.lower()]})]
    ]
    folds = assign_folds(rows, 2, 0)
    assert {*folds[:3]} ^ {*folds[3:]} == {0, 1}


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_suggestions_are_unsure_and_distinct_and_can_be_trained_on(flags, cli, trained, tmp_path):
    unsure = ["is oslo cold or shall i fly", "qwzx vbnk"]
    pool = [*(" ".join(one["tokens"]) for one in travel_corpus()["validation"]), "", *unsure, "QWZX, vbnk!"]
    (tmp_path / "in.txt").write_text("\n".join(pool * 30))
    status, output, log = cli("suggest", trained("lstm-crf"), "--input_file", tmp_path / "in.txt", "--count", 3, *flags)
    assert status == 0 and "model" in output.splitlines()[0] and "model's own guesses" in log
    (tmp_path / "picked").write_text(output)
    picked = hf_slu.load_corpus(tmp_path / "picked")["train"]
    assert len(picked) == 3 and set(unsure) < set(picked["text"]) and "QWZX, vbnk!" not in picked["text"]
    assert set(picked["intent"]) <= {"flight", "weather"} and any(picked["slots"])


def test_messages_without_letters_are_suggested_too(cli, trained, tmp_path):
    (tmp_path / "in.txt").write_text("👍👍\n👍\n😡\n???\n", encoding="utf-8")
    output = cli("suggest", trained("lstm-crf"), "--input_file", tmp_path / "in.txt", "--json")[1]
    assert {json.loads(line)["text"] for line in output.splitlines()} == {"👍👍", "😡", "???"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"cross_validate": 1}, "at least 2"), ({"cross_validate": 99}, "data has 14"), ({"output_dir": "x"}, "keeps no")],
)
def test_a_bad_request_for_folds_gets_one_message(flags, message, cli, bot):
    status, _, error = cli("evaluate", *as_flags({"cross_validate": 2, "train_file": bot, **flags}))
    assert status == 2 and message in error
