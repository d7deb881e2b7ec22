import json
import re
from datetime import datetime

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from hf_slu import read_value
from hf_slu.assistant.grammar.typed_text import TYPES, TypedSlot, TypedText, examples, in_digits
from hf_slu.core.text.stopping import Abandoned, is_abandoned

NOW = datetime(2024, 5, 15, 10)  # a Wednesday
LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "zh")


def values(marked, language="en"):
    """Slots are written `[text:type]`."""
    text, slots = "", []
    for plain, inside, kind in re.findall(r"([^[]*)(?:\[(.*?):([a-z]+)\])?", marked):
        text += plain + inside
        slots += [TypedSlot(len(text) - len(inside), len(text), kind)] if kind else []
    return TypedText(text, language.split(",")).values(slots, NOW)


def found(text, *types, language="en"):
    return [(text[start:end], kind) for start, end, kind in TypedText(text, language.split(",")).candidates(types)]


@pytest.mark.parametrize(
    ("marked", "meant"),
    [
        ("from [2:time] to [4pm:time]", ["14:00:00", "16:00:00"]),
        ("from [1pm:time] until [5:time]", ["13:00:00", "17:00:00"]),
        ("[3:time]-[5pm:time]", ["15:00:00", "17:00:00"]),
        ("from [11:time] to [1pm:time]", ["11:00:00", "13:00:00"]),
        ("from [10:time] to [6:time]", ["10:00:00", "18:00:00"]),
        ("[friday from 4:datetime] to [6pm:datetime]", ["2024-05-17T16:00:00", "2024-05-17T18:00:00"]),
        ("[4:datetime] to [6pm:datetime] on friday", ["2024-05-17T16:00:00", "2024-05-17T18:00:00"]),
        ("[friday 10pm:datetime] to [2am:datetime]", ["2024-05-17T22:00:00", "2024-05-18T02:00:00"]),
        ("from the [3rd:date] to the [7th of july:date]", ["2024-07-03", "2024-07-07"]),
        ("from [friday:date] to [thursday:date]", ["2024-05-17", "2024-05-23"]),
        ("[5:time] to [8:time]", ["05:00:00", "08:00:00"]),
        ("november [18:date]-[19:date]", ["2024-11-18", "2024-11-19"]),
        ("[2 nights:duration] from [friday:date]", ["P2D", "2024-05-17"]),
        ("[tomorrow:date] after [5pm:time]", ["2024-05-16", "17:00:00"]),
    ],
)
def test_the_ends_of_a_range_are_read_together(marked, meant):
    assert values(marked) == meant


@pytest.mark.parametrize(
    ("marked", "meant"),
    [
        ("move it from [friday:date] to [thursday:date]", ["2024-05-17", "2024-05-16"]),
        ("reschedule my visit from [june 20:date] to [the 10th:date]", ["2024-06-20", "2024-06-10"]),
        ("move my haircut from [5pm:time] to [3:time]", ["17:00:00", "15:00:00"]),
        ("move my [3pm:time] to [5:time]", ["15:00:00", "17:00:00"]),
    ],
)
def test_what_is_moved_may_move_back(marked, meant):
    assert values(marked) == meant


@pytest.mark.parametrize(
    ("language", "marked", "meant"),
    [
        ("en", "[twenty:number] five", 25),
        ("en", "next [friday:date]", "2024-05-24"),
        ("en", "the day after [tomorrow:date]", "2024-05-17"),
        ("en", "today at [3:time]", "15:00:00"),
        ("en", "[six:time] thirty pm", "18:30:00"),
        ("en", "[3-:time]5pm", "15:00:00"),
        ("en", "in two and a [half hours:time]", "12:30:00"),
        ("en", "[two $ 50:money] vouchers", {"amount": 50, "currency": "USD"}),
        ("en", "[tomorrow at 6pm:datetime] CET", None),
        ("en", "3 days from [tomorrow:date]", None),
        ("en", "a table for [3 days from now:date]", "2024-05-18"),
        ("en", "friday the 16th at [7pm:time]", "19:00:00"),
        ("de", "[9 Uhr:time] abends", "21:00:00"),
        ("de", "halb [8:time]", "07:30:00"),
        ("en,de", "viertel vor [7:time]", "06:45:00"),
        ("es", "pasado [mañana a las 14:30:datetime]", "2024-05-17T14:30:00"),
        ("zh", "晚上[八点:time]半", "20:30:00"),
    ],
)
def test_a_part_has_the_value_of_its_phrase_or_none(language, marked, meant):
    assert values(marked, language) == [meant]


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("from 2 to 4pm", "14:00:00", "16:00:00"),
        ("9 to 5", "09:00:00", "17:00:00"),
        ("friday before noon", None, "2024-05-17T12:00:00"),
        ("after friday", "2024-05-18", None),
        ("since monday", "2024-05-13", None),
        ("2 nights from friday", "2024-05-17", "2024-05-19"),
        ("from june to august", "2024-06-01", "2024-08-31"),
        ("this march", "2024-03-01", "2024-03-31"),
        ("the weekend of memorial day", "2024-05-25", "2024-05-26"),
        ("last month", "2024-04-01", "2024-04-30"),
        ("the next 3 days", "2024-05-16", "2024-05-18"),
        ("year to date", "2024-01-01", "2024-05-15"),
    ],
)
def test_a_period_includes_both_its_ends(text, start, end):
    assert read_value(text, "period", now=NOW) == {"from": start, "to": end}


def test_hours_place_a_clock_with_no_am_or_pm():
    read = [read_value(text, "time", now=NOW, hours=[8, 20]) for text in ("3", "9", "3am", "03:00")]
    assert read == ["15:00:00", "09:00:00", "03:00:00", "03:00:00"]
    with pytest.raises(ValueError, match=r"such as \[8, 20\]"):
        read_value("3", "time", hours=[8, 30])


def test_candidates_are_whole_phrases_and_the_ends_of_ranges():
    assert found("hold court two on friday from 4 to 6pm", "number", "date", "time", "period") == [
        ("two", "number"),
        ("friday", "date"),
        ("friday from 4 to 6pm", "period"),
        ("4", "time"),
        ("6pm", "time"),
    ]
    assert found("from 10 to 6", "time") == [("10", "time"), ("6", "time")]
    assert found("at 10 to 6", "time") == [("10 to 6", "time")]
    assert found("2 nights from friday", "date", "duration") == [("2 nights", "duration"), ("friday", "date")]
    assert found("two $ 50 vouchers", "number", "money") == [("two", "number"), ("$ 50", "money")]
    assert found("um halb acht, or noon", "time", language="en,de") == [("halb acht", "time"), ("noon", "time")]


def test_ids_idioms_and_bare_numbers_are_no_values():
    assert found("order PL-1042, which one? one moment", "number") == [("one", "none"), ("one moment", "none")]
    assert found("i sat in the sun, set it to 20 for 5 minutes", "date", "time") == []


def test_cardinals_are_put_in_digits():
    assert in_digits("two and a half kilos, 007, six thirty", "en") == "2.5 kilos, 007, 6 30"


def test_a_long_parse_stops_when_nobody_waits():
    asked = iter([False] * 50)
    token = is_abandoned.set(lambda: next(asked, True))
    try:
        with pytest.raises(Abandoned):
            found("one " * 1000, "number")
    finally:
        is_abandoned.reset(token)


@st.composite
def texts_with_slots(draw):
    languages = draw(st.lists(st.sampled_from([*LANGUAGES, "en-GB", "ru"]), min_size=1, max_size=2, unique=True))
    phrases = [text for kind in TYPES for text in examples(kind, languages[0])]
    words = st.sampled_from([*phrases, *" ".join(phrases).split(), "-", "to", "since", "move", "easter", "after"])
    pieces = words | words | st.text(max_size=4) | st.integers(0, 99_999).map(str)
    text = draw(st.sampled_from([" ", " ", "", "-"])).join(draw(st.lists(pieces, max_size=6)))
    places = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    return text, languages, draw(st.lists(places, max_size=3))


@seed(22)
@settings(max_examples=400, deadline=None, database=None)
@given(texts_with_slots(), st.datetimes(), st.sampled_from(["future", "past"]), st.sampled_from([None, (22, 6)]))
def test_no_text_or_slot_raises(drawn, now, prefer, hours):
    text, languages, places = drawn
    typed = TypedText(text, languages)
    candidates = typed.candidates(TYPES)
    assert all(0 <= start < end <= len(text) for start, end, _ in candidates)
    places += [one[:2] for one in candidates]
    read = typed.values([TypedSlot(*place, kind, prefer, hours) for place in places for kind in TYPES], now)
    assert json.loads(json.dumps(read, allow_nan=False)) == read


@pytest.mark.parametrize(
    ("language", "point", "numeral"), [("en", "point", "twenty five"), ("fr", "virgule", "vingt-cinq")]
)
def test_a_run_of_numerals_has_one_reading(language, point, numeral):
    """If each might also be two numerals, the readings would double with each repeat, and the parser would hang."""
    assert read_value(f"2 {point} {numeral}", "number", language=language) == 2.25
    assert read_value(f"2 {point}" + f" {numeral}" * 4, "number", language=language) == 2.25252525
