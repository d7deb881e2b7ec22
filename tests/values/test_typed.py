import json
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from hf_slu import read_value
from hf_slu.assistant.grammar.typed_text import TYPES
from hf_slu.assistant.languages.language_conventions import check_language
from hf_slu.assistant.languages.typed_libraries import library

NOW = datetime(2024, 5, 15, 10, 30)  # a Wednesday


def read(kind, text, language="en", *, now=NOW, prefer_past=False):
    return read_value(text, kind, now=now, language=language, prefer="past" if prefer_past else "future")


def money(amount, currency):
    return {"amount": amount, "currency": currency}


# Spans with the same value are joined by "|".
READABLE = {
    "number": [
        ("2|two|TWO|2 people|a couple|table for two|２|٢|two of us|twice|x2|2.|about 2|2 months", 2),
        ("-18|−18|minus eighteen|negative 18|-18°C|eighteen below zero|minus 18 degrees", -18),
        ("twenty one|Twenty-One|twenty one guests", 21),
        ("a dozen|dozen|one dozen eggs", 12),
        ("half a dozen|a half dozen", 6),
        ("1,200.50|1 200.5|1.200,50|one thousand two hundred point five", 1200.5),
        ("two and a half|2½|2 1/2|two point five|2.5kg", 2.5),
        ("half|.5|point five|1/2|½", 0.5),
        ("a hundred and five|1 hundred and 5", 105),
        ("1.5 million|one and a half million|one point five million|1 million 500 thousand|15,00,000", 1_500_000),
        ("two thousand and five", 2005),
        ("zero|0|none", 0),
    ],
    "ordinal": [
        ("3rd|third|the third one|3|number three|3rd floor", 3),
        ("second|the second one", 2),
        ("twenty-first|21ST", 21),
        ("one hundred and first", 101),
    ],
    "money": [
        (
            "$80|around $80|80$|eighty bucks|USD 80|80 US dollars|$80 a month|for 80 dollars|$80 dollars",
            money(80, "USD"),
        ),
        ("120 quid|£120|a hundred and twenty pounds|120gbp", money(120, "GBP")),
        ("£5k|five thousand pounds|£5,000|5k pounds", money(5000, "GBP")),
        (
            "ten dollars fifty|10 dollars and 50 cents|$10.50|$10 and 50 cents|ten and a half dollars",
            money(10.5, "USD"),
        ),
        ("€1.5m|1.5 million euros", money(1_500_000, "EUR")),
        ("12,50 €", money(12.5, "EUR")),
        ("50p|fifty pence", money(0.5, "GBP")),
        ("a dollar|a $1 bill", money(1, "USD")),
        ("a tenner|a ten pound note", money(10, "GBP")),
        ("-$5|$-5|minus five dollars", money(-5, "USD")),
        ("20 Canadian dollars|$20 CAD|CA$20|C$20|$20 canadian", money(20, "CAD")),
        ("two grand|2000|2000 pesos", money(2000, None)),
    ],
    "date": [
        ("today|tonight|this morning|now|the 15th|May 15|this wednesday|in 20 minutes", "2024-05-15"),
        ("tomorrow|tomorrow at 6pm|tomorrow evening|Thursday|by tmrw", "2024-05-16"),
        ("on friday|FRI.|this friday|this coming Friday|the day after tomorrow|Friday the 17th", "2024-05-17"),
        ("in 3 days|three days from now|in three days' time|2 days after tomorrow", "2024-05-18"),
        (
            "next friday|friday next week|next week on Friday|a week on Friday|friday week|Friday in a week",
            "2024-05-24",
        ),
        ("wednesday|in a week|in a week on Wednesday|a week today", "2024-05-22"),
        ("next monday|monday", "2024-05-20"),
        ("yesterday|yesterday's|last night|last tuesday|a day ago", "2024-05-14"),
        ("March 3rd|3 march|the third of March|mar. 3|3/3|March 3, 2025|2025-03-03|3-Mar-25", "2025-03-03"),
        ("Monday, March 3rd|march third twenty twenty five|March 3rd next year|first Monday in March", "2025-03-03"),
        (
            "the 5th|on the 5|5 th|next month on the 5th|the fifth of next month|06/05|6/5/24|on the 5th day of June",
            "2024-06-05",
        ),
        ("june|in June|next month|the start of June|first of June", "2024-06-01"),
        ("the end of the month|last day of May|the last Friday of this month|the thirty-first", "2024-05-31"),
        ("25/12/2024|12/25|christmas|Christmas Day", "2024-12-25"),
        ("29 February", "2028-02-29"),
        ("last march", "2024-03-01"),
        ("July 4th, nineteen ninety nine|7/4/99", "1999-07-04"),
    ],
    "time": [
        ("at 7pm|7 P.M.|19:00|seven in the evening|7 o'clock at night|tonight at 7|1900 hours|7pm sharp", "19:00:00"),
        ("7|seven|seven o clock|7am|7 o'clock|around 7ish|0700", "07:00:00"),
        ("25 to 7 p.m.|twenty five to seven in the evening|6.35pm|635pm|six thirty-five pm|18h35", "18:35:00"),
        ("quarter past six in the evening|a quarter after 6 pm|tomorrow at 6:15pm", "18:15:00"),
        ("seven thirty|half past seven|half seven|7:30", "07:30:00"),
        ("seven oh five|five past seven|7 05", "07:05:00"),
        ("noon|12pm|midday|12 noon|twelve in the afternoon", "12:00:00"),
        ("midnight|12am|24:00|twelve at night", "00:00:00"),
        ("quarter to twelve in the morning|quarter to noon|15 minutes to 12 pm", "11:45:00"),
        ("ten to midnight|ten to twelve at night", "23:50:00"),
        ("ten to one|ten to one in the afternoon", "12:50:00"),
        ("2 at night|two in the morning", "02:00:00"),
        ("in 20 minutes|twenty minutes from now", "10:50:00"),
        ("half an hour ago", "10:00:00"),
        ("18:35:20", "18:35:20"),
    ],
    "datetime": [
        ("tomorrow at 6pm|6pm tomorrow|tomorrow evening at six|6 pm on Thursday|May 16 6 pm", "2024-05-16T18:00:00"),
        ("2024-05-16T18:00:00|2024-05-16 18:00|the 16th @ 18:00|May 16th, 2024, at 6 p.m.", "2024-05-16T18:00:00"),
        ("in 20 minutes|10:50", "2024-05-15T10:50:00"),
        ("in thirty seconds", "2024-05-15T10:30:30"),
        ("9am", "2024-05-16T09:00:00"),
        ("tomorrow|midnight tonight|midnight", "2024-05-16T00:00:00"),
        ("tonight at 1am", "2024-05-16T01:00:00"),
        ("in 2 days at noon", "2024-05-17T12:00:00"),
    ],
    "duration": [
        ("3 days|for three nights|3-day|the next 3 days|3d", "P3D"),
        ("for two weeks|a fortnight|a couple of weeks", "P2W"),
        ("half an hour|a half hour|30 mins|0.5 hours|1/2 hour", "PT30M"),
        ("an hour and a half|one and a half hours|1h30|1 hour and 30 minutes|1h 30m|1½ hours", "PT1H30M"),
        ("a quarter of an hour", "PT15M"),
        ("three quarters of an hour|forty-five minutes", "PT45M"),
        ("thirty seconds|thirty second|half a minute", "PT30S"),
        ("a second", "PT1S"),
        ("2 weeks and a day", "P15D"),
        ("a year and a half", "P1Y6M"),
        ("0 minutes", "PT0S"),
    ],
}
UNREADABLE = {
    "number": "two or three|3-5|1e999|3 to 5|more than 5|not two|hundreds|a few|AB-12346"
    "|7pm|7 a.m.|grand total|3rd|1,5|1.2.3|1/0|nan|inf"
    "|two thirds|10²|2 adults and a child|two three|2 thousand and 3 thousand|a few hundred|5+|99999999999999999999",
    "ordinal": "last|second to last|first or second|2.5|-3|0th|two thirds",
    "money": "$5-10|5 or 6 dollars|5 bananas|$5 euros|under $50|ten fifty|$|1e999 dollars|a few dollars|$1.50 20",
    "date": "31 February|February 29 2023|3-5|3.5|5|13/13/2024|the 32nd|monday or friday|not friday|before friday"
    "|every friday|friday the 16th|next week|the weekend|in 9000 years|in 999999999 days|3 days|7pm|may 3-5|3 5 May"
    "|in 3 business days|mid June|0000-01-01|tomorrow at 25:00|a few days ago",
    "time": "25:00|7:60|17am|3-5|3 to 5 pm|from 5 to 8|7 or 8|after 7pm|7pm EST|evening|tomorrow|in 3 days|7am pm"
    "|9 am in the evening|20 minutes|-7",
    "datetime": "tomorrow evening|friday 13|tomorrow at 6 or 7|31 February at noon|9999-12-31 at midnight",
    "duration": "3|two and|2 am|days|a few days|2-3 days|3 days ago|-3 days|half a month"
    "|2 hours 3 hours|1e999 days|every 2 days",
    "period": "7pm|3 days|every friday|mid June|next week or the one after|from friday to|3 to 5 pm EST|a few days",
}


@pytest.mark.parametrize(
    ("kind", "spans", "value"), [(kind, spans, value) for kind, cases in READABLE.items() for spans, value in cases]
)
def test_english_is_read_in_digits_and_in_words(kind, spans, value):
    assert {span: read(kind, span) for span in spans.split("|")} == dict.fromkeys(spans.split("|"), value)


@pytest.mark.parametrize("kind", TYPES)
def test_what_cannot_be_read_whole_is_none(kind):
    spans = [*UNREADABLE[kind].split("|"), "", " ", "banana", "\ud800", "\U00011f51", "1" * 100_000, "one " * 25_000]
    assert {span: value for span in spans if (value := read(kind, span)) is not None} == {}


def test_whole_numbers_are_ints():
    assert [type(read("number", span)) for span in ("2", "2.0", "1.5k", "2.5")] == [int, int, int, float]


@pytest.mark.parametrize(
    ("kind", "span", "value"),
    [
        ("date", "friday", "2024-05-10"),
        ("date", "June 3", "2023-06-03"),
        ("date", "the 31st", "2024-03-31"),
        ("date", "1/1/30", "1930-01-01"),
        ("date", "next friday", "2024-05-24"),
        ("datetime", "6pm", "2024-05-14T18:00:00"),
    ],
)
def test_prefer_past_moves_only_what_the_span_leaves_open(kind, span, value):
    assert read(kind, span, prefer_past=True) == value


def test_a_month_on_from_the_31st_is_the_last_day_of_a_shorter_month():
    assert read("date", "in a month", now=datetime(2023, 1, 31)) == "2023-02-28"


def test_hours_elapse_across_a_change_of_the_clocks():
    now = datetime(2024, 3, 31, 0, 30, tzinfo=ZoneInfo("Europe/London"))
    assert read("datetime", "in 2 hours", now=now) == "2024-03-31T03:30:00"
    assert read("datetime", "9am", now=now) == "2024-03-31T09:00:00"


@pytest.mark.parametrize(
    ("language", "kind", "span", "value"),
    [
        ("en", "date", "03/04/2025", "2025-03-04"),
        ("en-GB", "date", "03/04/2025", "2025-04-03"),
        ("en-AU", "money", "$5", money(5, "AUD")),
        ("es-MX", "money", "50 pesos", money(50, "MXN")),
        ("de", "number", "1.200,5", 1200.5),
        ("de", "number", "einundzwanzig Personen", 21),
        ("de", "number", "zwei Dutzend", 24),
        ("de", "ordinal", "der dritte", 3),
        ("de", "date", "am dritten März", "2025-03-03"),
        ("de", "date", "32. März", None),
        ("de", "date", "nächste Woche", None),
        ("de", "date", "in einer Woche", "2024-05-22"),
        ("de", "datetime", "morgen um 18 Uhr", "2024-05-16T18:00:00"),
        ("de", "duration", "morgen", None),
        ("fr", "money", "douze euros cinquante", money(12.5, "EUR")),
        ("fr", "time", "18h30", "18:30:00"),
        ("fr", "datetime", "demain à 18 heures", "2024-05-16T18:00:00"),
        ("es", "date", "el viernes", "2024-05-17"),
        ("es", "date", "la mañana", None),
        ("fr", "time", "18h", "18:00:00"),
        ("fr", "time", "dans 2 heures", "12:30:00"),
        ("fr", "duration", "1h30", "PT1H30M"),
        ("zh", "money", "¥100", money(100, "CNY")),
        ("es", "duration", "dos semanas", "P2W"),
        ("nl", "time", "half acht", "07:30:00"),
        ("ru", "money", "5 тысяч рублей", money(5000, "RUB")),
        ("ru", "date", "через 3 дня", "2024-05-18"),
        ("tr", "date", "yarın", "2024-05-16"),
        ("tr", "number", "2 buçuk", None),
        ("zh", "datetime", "明天下午3点", "2024-05-16T15:00:00"),
        ("ko", "date", "3월 3일", "2025-03-03"),
        ("ko", "number", "4명", 4),
        ("nv", "number", "42", 42),
        ("ain", "date", "03/04/2025", None),
    ],
)
def test_languages_and_regions_have_their_own_words_and_conventions(language, kind, span, value):
    assert read(kind, span, language) == value


@pytest.mark.parametrize(
    ("written", "code"),
    [("EN", "en"), ("pt_br", "pt-BR"), ("en-UK", "en-GB"), ("zh_hant_tw", "zh-Hant-TW"), ("deu", "de"), ("ko", "ko")],
)
def test_language_codes_are_normalised(written, code):
    assert check_language(written) == code


@pytest.mark.parametrize(
    ("written", "message"),
    [("german", "'de' .German."), ("englsh", "'en'"), ("xx", "Unknown language"), ("en-QQ", "region"), (False, "code")],
)
def test_an_unknown_language_is_refused_with_near_names(written, message):
    with pytest.raises(ValueError, match=message):
        check_language(written)


def test_an_unknown_type_is_refused_with_the_near_name():
    with pytest.raises(ValueError, match="Did you mean number"):
        read("numbr", "2")


def test_a_missing_library_names_its_install_command(monkeypatch):
    library.cache_clear()
    monkeypatch.setitem(sys.modules, "text_to_num", None)
    with pytest.raises(ImportError, match="pip install text2num"):
        read("number", "tolv", "da")


def test_everyday_english_loads_neither_babel_nor_dateparser():
    program = (
        "import sys; from hf_slu.assistant.grammar.typed_text import TYPES, read_value\n"
        "for kind in TYPES: read_value('five dollars', kind)\n"
        "assert not {'babel', 'dateparser'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


_WORDS = sorted({word for cases in READABLE.values() for spans, _ in cases for word in spans.replace("|", " ").split()})
_PIECES = st.sampled_from([*_WORDS, "morgen", "uhr", "mars", "点", "月", "年"]) | st.integers(0, 10**12).map(str)
_TEXTS = st.text(max_size=30) | st.builds(str.join, st.sampled_from(" -/.:"), st.lists(_PIECES, max_size=5))


@seed(11)
@settings(max_examples=300, deadline=None, database=None)
@given(_TEXTS, st.sampled_from(["en", "en", "en-GB", "de", "fr", "zh", "ain"]), st.datetimes(), st.booleans())
def test_no_text_raises_and_every_value_is_json(text, language, now, prefer_past):
    for kind in TYPES:
        value = read(kind, text, language, now=now, prefer_past=prefer_past)
        assert json.loads(json.dumps(value, allow_nan=False)) == value


_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_UNITS += " seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def spelled(number):
    for size, name in ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            count, rest = divmod(number, size)
            return f"{spelled(count)} {name}" + (f" {'and ' * (rest < 100)}{spelled(rest)}" if rest else "")
    if number < 20:
        return _UNITS.split()[number]
    return _TENS.split()[number // 10 - 2] + (f"-{spelled(number % 10)}" if number % 10 else "")


@seed(11)
@settings(max_examples=150, deadline=None, database=None)
@given(st.integers(0, 10**12 - 1), st.dates(date(1000, 1, 1)), st.times().map(lambda t: time(t.hour, t.minute)))
def test_written_numbers_dates_and_times_read_back(number, day, clock):
    for span in (str(number), f"{number:,}", spelled(number)):
        assert read("number", span) == number
        assert read("money", f"{span} euros") == money(number, "EUR")
    for span in (day.isoformat(), f"{day:%A, %B %d, %Y}", f"{day.day} {day:%b %Y}", f"{day:%m/%d/%Y}"):
        assert read("date", span) == day.isoformat()
        assert read("datetime", f"{span} at {clock:%H:%M}") == datetime.combine(day, clock).isoformat()
    hour, half = spelled(clock.hour % 12 or 12), "am" if clock.hour < 12 else "pm"
    for span in (f"{clock:%H:%M}", f"{clock:%I:%M} {half}", f"{spelled(clock.minute)} minutes past {hour} {half}"):
        assert read("time", span) == clock.isoformat()
    days = number % 1000
    assert read("date", f"{spelled(days)} days ago") == (NOW.date() - timedelta(days)).isoformat()
