"""Values and matches through `hf_slu.load`, and the matcher's parts against enumeration."""

import functools
import itertools
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hf_slu
from hf_slu.assistant.values import entries, patterns
from hf_slu.assistant.values.entries import parse_entries
from hf_slu.assistant.values.lexicon import Lexicon
from hf_slu.assistant.values.misspelling import within
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.text.words import WordSplitter

SHOES = {
    "Chuck Taylor": ["chucks", "converse"],
    **dict.fromkeys(["Ultraboost", "Pegasus 41", "Air Max", "AB-12345", "ABCDE", "Louis VIII", "sixty", "5", "1.5"]),
    **dict.fromkeys(["Marta", "Maria", "US", "us", "北京第一医院"]),
}


def value(text, **entry):
    return Schema(parse_entries({"x": entry})).value("x", text, datetime(2022, 3, 15, 9))


def matched(text, **entry):
    sentence = WordSplitter().sentence(text)
    spans = Schema(parse_entries({"x": entry})).matches(sentence)
    return [text[sentence.offsets[first][0] : sentence.offsets[end - 1][1]] for first, end, _ in spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CHUCKS", "Chuck Taylor"),
        ("chuck  taylor", "Chuck Taylor"),
        ("Chuk Tailor", "Chuck Taylor"),
        ("convrese", "Chuck Taylor"),
        ("ultra bost", "Ultraboost"),
        ("airmax", "Air Max"),
        ("Pegasos 41", "Pegasus 41"),
        ("ab-12345", "AB-12345"),
        ("US", "US"),
        ("us", "us"),
    ],
)
def test_a_synonym_or_a_slip_gives_the_listed_value(text, expected):
    assert value(text, values=SHOES) == value(text, values=SHOES, closed=True) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("AB-12346", "AC-12345", "Pegasus 40", "Pegasus 4 1", "Air Mac", "Air Max S", "ABCDF", "Louis VII", "sixth"),
        *("-5", "1-5", "Marva", "北京第二医院", "Vaporfly"),
    ],
)
def test_short_words_numbers_ids_and_ties_are_never_corrected(text):
    assert (value(text, values=SHOES), value(text, values=SHOES, closed=True)) == (text, None)


def test_a_sign_after_a_value_belongs_to_it():
    assert [value(text, values=["B-", "B+"], closed=True) for text in ("b -", "B+", "B")] == ["B-", "B+", None]


def test_a_type_reads_the_listed_value_and_a_pattern_opens_a_closed_list():
    assert value("a brace", type="number", values={2: ["a brace"]}) == 2
    assert [value("friday", type="date", **more) for more in ({}, {"prefer": "past"})] == ["2022-03-18", "2022-03-11"]
    assert [value(text, values=["any"], pattern=r"\d+", closed=True) for text in ("12", "12x")] == ["12", None]


@given(st.lists(st.text("abcdefgh", min_size=6, max_size=8), min_size=1, max_size=5), st.integers(1, 5))
def test_one_slip_is_found_anywhere_in_a_long_list(words, place):
    crowd = ["a" + "".join(letters) for letters in itertools.product("bcd", repeat=4)]
    listed = [f"a{word}xyz" for word in words[:1]]
    typed = listed[0][:place] + "q" + listed[0][place + 1 :]
    assert Lexicon({"x": dict.fromkeys(crowd + listed, ())}).corrected("x", typed) == listed[0]


@given(st.text("abc", max_size=5), st.text("abc", max_size=5), st.integers(0, 2))
def test_slips_are_counted_as_the_edit_distance_with_swaps(first, second, slips):
    @functools.cache
    def distance(i, j):
        if not i or not j:
            return i + j
        steps = [
            distance(i - 1, j) + 1,
            distance(i, j - 1) + 1,
            distance(i - 1, j - 1) + (first[i - 1] != second[j - 1]),
        ]
        is_swap = min(i, j) > 1 and first[i - 2 : i] == second[j - 2 : j][::-1]
        return min(steps + ([distance(i - 2, j - 2) + 1] if is_swap else []))

    assert within(first, second, slips) == (distance(len(first), len(second)) <= slips)


word = st.sampled_from(["a", "B", "ab", "北", "京"])


@given(st.lists(word, max_size=7), st.lists(st.lists(word, min_size=1, max_size=3), max_size=5))
def test_the_search_finds_every_listed_run_of_words(words, listed):
    keys = {"".join(one).lower() for one in listed}
    runs = itertools.combinations(range(len(words) + 1), 2)
    found = Lexicon({"x": {" ".join(one): () for one in listed}}).search(words)
    assert sorted(found) == [(first, end, "x") for first, end in runs if "".join(words[first:end]).lower() in keys]


def test_matches_ignore_case_and_cover_whole_words():
    assert matched("去北京吧, T SHIRT, tshirts, 1 2", values=["北京", "t-shirt", "12"]) == ["北京", "T SHIRT"]
    assert matched("ab-12345, XAB-12345, AB-123456", pattern=r"[A-Z]{2}-\d{5}") == ["ab-12345"]
    assert matched("a catalog cat", pattern=["cat|catalog", "x*"]) == ["catalog", "cat"]


def test_a_pattern_that_backtracks_without_end_names_itself(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.02)
    with pytest.raises(ValueError, match=r"pattern of 'x', '\(a\|aa\)\+\$', passed the time limit"):
        matched("a" * 60 + "b", pattern="(a|aa)+$")


def test_lists_have_a_limit(monkeypatch):
    assert entries.MAX_VALUES > 1_000_000
    monkeypatch.setattr(entries, "MAX_VALUES", 2)
    with pytest.raises(ValueError, match="3 values and synonyms, over the limit of 2"):
        parse_entries({"x": {"values": {"a": ["b", "c"]}}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("to:\n  values: [a]\nplaec:\n  type: date\n", r":3: .*'plaec'.*Did you mean place\?"),
        ("day:\n\n  type: dat\n", r":3: .*no type 'dat'. Did you mean date"),
        ("day:\n  vaules: [a]\n", r":2: .*Did you mean values\?"),
        ("day:\n  pattern:\n  - a\n  - '('\n", r":4: .*the pattern '\(' is not valid"),
        ("day:\n  pattern: '((a{999}){999}){999}'\n", r":2: .*repeats"),
        ("day:\n  values:\n  - a\n  - b: c\n", r":4: .*expected a text"),
        ("day:\n  closed: maybe\n  values: [a]\n", r":2: .*true or false"),
        ("day: {closed: true}\n", r":1: .*needs values or a pattern"),
        ("day: {type: number, prefer: past}\n", r":1: .*goes with the type date"),
        ("day: {}\nday: {}\n", r":2: the key 'day' is repeated"),
        ("- day\n", r":1: .*expected a mapping"),
        ("day: [\n", r":2: not valid YAML"),
    ],
    ids=range(12),
)
def test_a_malformed_schema_names_its_file_line_and_cause(content, message, trained, tmp_path):
    (tmp_path / "slots.yml").write_text(content)
    with pytest.raises(ValueError, match=rf"slots\.yml{message}"):
        hf_slu.load(trained("lstm-crf"), schema=tmp_path / "slots.yml")


def test_values_in_a_file_stay_as_they_were_written(trained, tmp_path):
    (tmp_path / "slots.yml").write_text("to:\n  closed: yes\n  values:\n    no: [oslo]\n    007: lima\n    Rome:\n")
    results = hf_slu.load(trained("lstm-crf"), schema=tmp_path / "slots.yml")(["to oslo", "to lima", "to boston"])
    assert [result["slots"][0]["value"] for result in results] == ["no", "007", None]
