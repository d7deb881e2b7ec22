"""What users' texts and patterns can make a process keep."""

import copy
import sys
import tracemalloc

import pytest

from hf_slu.assistant.values.entries import SchemaError, parse_entries
from hf_slu.assistant.values.pattern_bounds import compiled
from hf_slu.assistant.values.schema import Schema
from hf_slu.assistant.values.spoken_forms import SpokenForms
from hf_slu.core.text.word_encoder import WordEncoder
from hf_slu.core.text.word_learning import empty_vocabulary
from hf_slu.core.text.word_settings import WordSettings
from hf_slu.core.text.words import Sentence


def test_long_distinct_words_leave_a_bounded_trace():
    encoder, forms = WordEncoder(empty_vocabulary(False, False), WordSettings(), 0, 1), SpokenForms("en")
    schema = Schema(parse_entries({"x": {"values": ["fern"]}}))
    tracemalloc.start()
    for number in range(50):  # 10 MB for each cache that kept them all
        for use in (lambda word: encoder.encode([[word]]), lambda word: schema.matches(Sentence.joined([word]))):
            use(f"w{number}".ljust(200_000, "a"))
        forms.spelled(f"w{number}".ljust(200_000, "a"))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 14_000_000
    assert copy.deepcopy(schema).matches(Sentence.joined(["a", "Fern"])) == [(1, 2, "x")]


@pytest.mark.parametrize(
    "pattern",
    [
        *("a{0000000001000000}", "(?x)a{ 1000000}", "(?x)a{1000#\n000}", "(?xV1)a{\xa01000000}", "(a{999}){999}"),
        *("(?:" * 20 + "a" + ")+" * 20, "(?:a{999})(?#){999}", r"(?V1)[\x00-\uffff]{9000}", "(?=(){999999})"),
        *("(?R)", "a(b|(?1))", "(a?(?2))(b*(?1))", "(?P<n>(?&n)a)", "a(?<=(?R))", "(?r)a(?R)", "(?:a(?R)){d}"),
        *("(?V0V1)a", "(?au)a", r"\L<list>", "(" * 3000),
    ],
    ids=lambda pattern: pattern[:20],
)
def test_a_pattern_that_would_take_unbounded_memory_is_refused(pattern):
    with pytest.raises(SchemaError, match="the pattern"):
        parse_entries({"x": {"pattern": pattern}})


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("(a){40}(b){40}", "a" * 40 + "b" * 40),
        (r"(?<!x)(?=\w*\d)(\w)\1\p{Lu}{2}\d", "aaBC1"),
        (r"(\d{3})-(?1)", "123-456"),
        (r"(?<!x)\((?:[^()]|(?R))*\)", "(a(b))"),
        (r"(?x) \d{1,1000000} \{9999999\} [{9999999}]", "1{9999999}9"),
        (r"(?:colour){e<=1}", "color"),
    ],
    ids=range(6),
)
def test_other_patterns_keep_all_of_the_syntax(pattern, text):
    assert compiled(pattern).fullmatch(text) and sys.getsizeof(compiled(pattern)) < 100_000
