"""The intent kernel, the `few-shot` recipe, and what a run does with little data."""

import json
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import labelled, rasa_file, travel_corpus, weights, write_jsonl
from transformers import EarlyStoppingCallback

import hf_slu
from hf_slu.assistant.intents import fitting
from hf_slu.assistant.intents.ngrams import BLOCK, NgramIndex, Ngrams
from hf_slu.assistant.intents.ridge import fit_ridge
from hf_slu.assistant.training.encoder_tuning import tuning_targets
from hf_slu.assistant.training.intent_fitting import name_examples
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.models.layers.word_prior import WordPrior

BOT = {
    "check_balance": ["how much money do i have", "what is my balance", "show my account"],
    "greet": ["hello", "good morning", "hi there"],
    "agree": ["yes please", "👍"],
    "disagree": ["no thanks", "👎"],
}


def intents(nlu, *texts):
    return [result["intent"]["label"] for result in nlu(texts, threshold="auto")]


@given(st.lists(st.lists(st.text("aAb", min_size=1, max_size=5) | st.just("?"), max_size=3), min_size=1, max_size=3))
def test_each_distinct_ngram_and_word_pair_has_one_bucket(sentences):
    for size, sentence in zip(Ngrams.of(sentences).sizes, sentences, strict=True):
        words = [word.lower() for word in sentence if word != "?"]
        ngrams = {f" {word} "[at : at + n] for word in words for n in (2, 3, 4) for at in range(len(word) + 3 - n)}
        pairs = set(zip(["", *words], [*words, ""], strict=True)) if words else set()
        assert size == len(ngrams) + len(pairs)


@given(st.integers(0, 999), st.integers(2, 6))
def test_left_out_outputs_equal_those_of_refitting_without_the_row(seed, num_centres):
    dice = np.random.default_rng(seed)
    points, targets = dice.normal(size=(7, 9)), dice.random((7, 2))
    similarities, centres = points @ points[:num_centres].T, list(range(num_centres))
    with patch("hf_slu.assistant.intents.ridge._ROWS_AT_ONCE", 3):
        _, left_out = fit_ridge(similarities, centres, targets, 7)
    coefficients, _ = fit_ridge(similarities[:-1], centres, targets[:-1], 0)
    np.testing.assert_allclose(left_out[-1], similarities[-1] @ coefficients, atol=1e-6, rtol=1e-6)


@given(st.lists(st.lists(st.text("tofly İ?北🙏", min_size=1, max_size=25), max_size=4), min_size=1, max_size=3))
def test_the_index_gives_the_cosines_of_plain_vectors(sentences):
    """With 90 centres, some n-grams are common and some are rare, and the index keeps the two apart."""
    centres, texts = Ngrams.of(travel_corpus()["train"]["tokens"]), Ngrams.of([*sentences, ["fly", "to", "oslo"]])
    importance, shares = np.random.default_rng(0).uniform(1, 2, 2 * BLOCK).astype(np.float32), np.array([0.8, 0.2])
    used = np.union1d(centres.buckets, texts.buckets)

    def vectors(ngrams):
        plain = np.zeros((len(ngrams.sizes), len(used)))
        plain[ngrams.rows, used.searchsorted(ngrams.buckets)] = importance[ngrams.buckets]
        blocks = zip(np.hsplit(plain, [used.searchsorted(BLOCK)]), np.sqrt(shares), strict=True)
        return np.hstack(
            [block * size / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-9) for block, size in blocks]
        )

    index = NgramIndex(centres, importance, shares)
    np.testing.assert_allclose(
        index.cosines(texts, index.weights(texts)), vectors(texts) @ vectors(centres).T, atol=1e-5
    )


def test_the_word_prior_favours_open_labels_for_new_words_and_what_followed_a_word():
    prior = WordPrior(hf_slu.LstmCrfConfig(vocab_size=9, id2label=dict(enumerate("abc")), word_prior=1.0))
    unknown, to, on, monday, (a, city, day) = 1, 2, 3, 4, range(3)
    words = torch.tensor([to, 5, to, 6, to, 7, on, monday, on, monday, on, monday])
    prior.count(words, torch.arange(12) % 2 == 0, torch.tensor([a, city] * 3 + [a, day] * 3))
    new, known = prior.of_words(torch.tensor([unknown, monday]))
    assert new[city] > new[day] and known.argmax() == day
    in_context = prior(torch.tensor([[unknown, to, unknown, on, unknown]]))[0, ::2]
    assert (in_context - new).argmax(1).tolist() == [a, city, day]


def test_a_small_file_is_all_trained_on_and_an_encoder_is_suggested(cli, tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", [*travel_corpus()["train"]] * 2)
    _, _, log = cli("train", "--train_file", data, "--output_dir", tmp_path / "out", "--max_steps", 1)
    assert "on 180 utterances" in log and log.count("--recipe small") == 1
    for name, more in {"flag": {"eval_steps": 1}, "callback": {"callbacks": [EarlyStoppingCallback()]}}.items():
        trainer = hf_slu.train(train_file=data, output_dir=tmp_path / name, max_steps=1, **more)
        assert trainer.record.scores["validation"]["utterances"] == 18


def test_capitals_that_a_file_has_only_in_names_do_not_make_slots(tmp_path):
    names = ["Ann", "Bob", "Eve", "Sam", "Kim", "Lou", "Max", "Ida"]
    calls = [f"{verb} now" for verb in ("call", "ring")] + [f"[{name}](name) please" for name in names[:4]]
    data = rasa_file(tmp_path / "nlu.yml", call=[*calls, *(f"call [{name}](name) now" for name in names[4:])])
    hf_slu.train(train_file=data, output_dir=tmp_path / "model", save_strategy="no")
    results = hf_slu.load(tmp_path / "model")(["Call Zoe now", "Ring now", "call zoe now", "CALL ZOE NOW"])
    assert list(map(labelled, results)) == [[("name", "Zoe")], [], [("name", "zoe")], [("name", "ZOE")]]


def test_off_topic_examples_are_used_and_scored(cli, tmp_path):
    data, other = rasa_file(tmp_path / "nlu.yml", **BOT), tmp_path / "other.txt"
    other.write_text("what is my name\nshow my photos\nhow much sugar do i have\n")
    scores = {}
    for name, flags in {"plain": (), "taught": ("--off_topic_file", other)}.items():
        assert cli("train", "--train_file", data, "--output_dir", tmp_path / name, *flags)[0] == 0
        output = cli("evaluate", tmp_path / name, "--test_file", data, "--off_topic_file", other, "--json")[1]
        scores[name] = json.loads(output)["off_topic"]
    assert scores["plain"]["recall"] < scores["taught"]["recall"] == scores["taught"]["auroc"] == 1
    nlu = hf_slu.load(tmp_path / "taught")
    assert intents(nlu, "check balanse", "👍", "👎", "good mornign") == ["check_balance", "agree", "disagree", "greet"]


def test_continued_training_keeps_the_intents_that_the_new_data_lacks(tmp_path):
    hf_slu.train(train_file=rasa_file(tmp_path / "a.yml", **BOT), output_dir=tmp_path / "old")
    more = rasa_file(tmp_path / "b.yml", leave=["goodbye", "see you later", "hi there"])
    hf_slu.train(model_name_or_path=tmp_path / "old", train_file=more, output_dir=tmp_path / "new")
    nlu = hf_slu.load(tmp_path / "new")
    assert intents(nlu, "what is my balance", "see you", "hi there") == ["check_balance", "leave", "leave"]


def test_a_large_corpus_gets_a_bounded_number_of_centres(monkeypatch, tiny_flags, tmp_path):
    monkeypatch.setattr(fitting, "_MOST_CENTRES", 30)
    trainer = hf_slu.train(dataset=travel_corpus(), output_dir=tmp_path, max_steps=1, **tiny_flags["lstm-crf"])
    assert trainer.model.config.num_intent_centres == 30
    assert intents(hf_slu.load(tmp_path), "fly to lima", "weather in oslo today", "") == ["flight", "weather", None]


def test_expected_slots_are_learned_where_the_data_has_them(tiny_flags, tmp_path):
    rows = [
        {"text": f"make it {size}", "slots": [[8, 9, label]], "expected_slots": [label]}
        for size in range(2, 8)
        for label in ("people", "time")
    ]
    rows += [{"text": "never mind", "slots": [], "expected_slots": [label]} for label in ("people", "time")]
    data = write_jsonl(tmp_path / "train.jsonl", rows)
    hf_slu.train(
        train_file=data, output_dir=tmp_path, num_train_epochs=30, save_strategy="no", **tiny_flags["lstm-crf"]
    )
    nlu = hf_slu.load(tmp_path)
    for label in ("people", "time"):
        assert list(map(labelled, nlu(["make it 9", "9"], expected_slots=[label]))) == [[(label, "9")]] * 2
    assert hf_slu.evaluate_model(nlu, hf_slu.load_corpus(data)["train"])["sentence_accuracy"] == 1
    hf_slu.train(train_file=data, output_dir=tmp_path / "barely", max_steps=1, **tiny_flags["lstm-crf"])
    for label in ("people", "time"):  # a bare number does not wait for the lesson
        assert labelled(hf_slu.load(tmp_path / "barely")("19", expected_slots=[label])) == [(label, "19")]


def test_tuning_draws_each_command_of_a_sentence_to_its_own_intent(encoders, tmp_path):
    commands = [{"start": 0, "end": 11, "intent": "flight"}, {"start": 16, "end": 31, "intent": "weather"}]
    rows = [{"text": "fly to lima and weather in oslo", "commands": commands}, {"text": "oslo", "intent": "weather"}]
    flags = {"encoder": encoders["bert"], "hidden_size": 8, "projection_size": 8, "max_steps": 1, "made_up_rows": 4}
    trainer = hf_slu.train("small", train_file=write_jsonl(tmp_path / "a.jsonl", rows), output_dir=tmp_path, **flags)
    utterances = [*trainer.train_dataset.utterances, *name_examples(["flight"])]
    inputs = trainer.data_collator([utterance.split_by(DEFAULT_SPLITTER) for utterance in utterances])
    targets = tuning_targets(utterances, inputs, 1)
    assert [
        (trainer.processing_class.decode(inputs["input_ids"][row][mask > 0]), name) for row, mask, name in targets
    ] == [
        ("fly to lima", "flight"),
        ("weather in oslo", "weather"),
        ("[CLS] oslo [SEP]", "weather"),
        ("[CLS] flight [SEP]", "flight"),
    ]


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_few_shot_tunes_the_top_of_its_encoder_and_tags_the_same_once_saved(kind, encoders, tmp_path):
    flags = {"encoder": encoders[kind], "hidden_size": 24, "projection_size": 24, "learning_rate": 0.02}
    trainer = hf_slu.train("few-shot", dataset=travel_corpus(), output_dir=tmp_path, num_train_epochs=12, **flags)
    before = {name.partition(".")[2]: tensor for name, tensor in weights(encoders[kind]).items()}
    after = trainer.model.encoder.state_dict()
    changed = {name for name, tensor in after.items() if not torch.equal(tensor, before[name])}
    assert changed and all(".layer." in name for name in changed)
    nlu = hf_slu.load(tmp_path)
    scores = hf_slu.evaluate_model(nlu, travel_corpus()["validation"])
    assert "chose the checkpoint" in scores.pop("caveat") and scores == trainer.record.scores["validation"]
    assert trainer.record.scores["validation"]["sentence_accuracy"] > 0.8
    assert len(nlu("please " * 90 + "fly to lima")["tags"]) == 93
