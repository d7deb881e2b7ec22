"""Phrases that are easily read as a wrong value: abbreviated scales, Chinese estimates, and twelve o'clock."""

from datetime import datetime

import pytest

from hf_slu import read_value
from hf_slu.assistant.grammar.typed_text import TypedSlot, TypedText, in_digits

NOW = datetime(2024, 5, 15, 10)  # a Wednesday


def read(text, kind, language):
    return read_value(text, kind, language=language, now=NOW)


def read_slot(marked, kind, language):
    """The value of the slot that stands between bars."""
    before, slot, after = marked.split("|")
    typed = TypedSlot(len(before), len(before + slot), kind)
    return TypedText(before + slot + after, [language]).values([typed], NOW)[0]


# For each language, the abbreviations of a thousand, a million and a billion.
SCALES = {
    "en": ("k thou ths tsd", "mln mn mil mill mio", "bn bln bil"),
    "de": ("k Tsd Taus", "Mio Mill Mln", "Mrd Mia Md Mld"),
    "es": ("k mil", "mill mills mll mln", "mld"),
    "fr": ("k", "mio mln", "Md Mds Mrd Mld"),
    "it": ("k mila", "mln mio mn", "mld mrd"),
    "nl": ("k dzd", "mln mio", "mld mrd mjd"),
    "pt": ("k mil", "mi milh mln", "bi bilh"),
    "zh": ("k 千", "百万 mln", ""),
}


@pytest.mark.parametrize("language", SCALES)
def test_an_abbreviated_scale_multiplies_a_number_or_a_sum(language):
    for scale, abbreviations in zip((10**3, 10**6, 10**9), SCALES[language], strict=True):
        for short in abbreviations.split():
            for text in (f"2 {short}", f"2{short}", f"2 {short}."):
                assert read(text, "number", language) == 2 * scale, text
            for text in (f"2 {short} €", f"2{short}€", f"€2{short}", f"€ 2 {short}.", f"2 {short} euros"):
                assert read(text, "money", language) == {"amount": 2 * scale, "currency": "EUR"}, text


def test_an_abbreviated_dozen_multiplies():
    assert read("3 doz", "number", "en") == read("3 Dtzd.", "number", "de") == 36


@pytest.mark.parametrize("language", SCALES)
def test_no_language_drops_another_languages_scale(language):
    shorts = "k tsd m b mln mld mrd mio mil mill milj mia md mds bn bln bil bio tn trn keur meur"
    for text in (form.format(short) for short in shorts.split() for form in ("2 {}", "2{}", "2 {}.")):
        assert read(text, "number", language) != 2, text
        assert (read(f"€{text}", "money", language) or {}).get("amount") != 2, text


@pytest.mark.parametrize(
    ("language", "text", "amount"),
    [
        ("en", "$2.5M", 2_500_000),
        ("en", "$2MM", 2_000_000),
        ("en", "$2B", 2 * 10**9),
        ("en", "$2 b", 2 * 10**9),
        ("en", "$2tn", 2 * 10**12),
        ("en", "2 bn. dollars", 2 * 10**9),
        ("en", "half a mil dollars", 500_000),
        ("en", "two point five k euros", 2500),
        ("en", "2 million 500k dollars", None),
        ("de", "3 Tsd. Euro", 3000),
        ("de", "3 T€", 3000),
        ("de", "3 TEUR", 3000),
        ("de", "2 Mio. 500 Tsd. €", 2_500_000),
        ("es", "12.000 M€", 12 * 10**9),
        ("es", "2 mil M de euros", None),
        ("es", "2 mill. de euros", 2_000_000),
        ("es", "$2 MM", None),
        ("fr", "2,5 M€", 2_500_000),
        ("fr", "2 M d'euros", 2_000_000),
        ("fr", "2 Md€", 2 * 10**9),
        ("it", "2 mln. di euro", 2_000_000),
        ("nl", "€ 2,5 mld.", 2_500_000_000),
        ("pt", "R$ 2 tri", 2 * 10**12),
        ("zh", "2w元", 20_000),
    ],
)
def test_a_sum_with_a_scale(language, text, amount):
    assert (read(text, "money", language) or {}).get("amount") == amount


@pytest.mark.parametrize(
    ("language", "marked", "kind", "value"),
    [
        ("en", "send |2| mln", "number", 2_000_000),
        ("en", "a wall |2| m high", "number", 2),
        ("en", "|2 t-shirts|", "number", 2),
        ("en", "|5 mi|", "number", 5),
        ("en", "a |$20| bill", "money", {"amount": 20, "currency": "USD"}),
        ("en", "a |$20| b-day gift", "money", {"amount": 20, "currency": "USD"}),
        ("de", "|2 T-Shirts|", "number", 2),
        ("de", "|2| Bio Äpfel", "number", 2),
        ("de", "für |5| teuer", "number", 5),
        ("it", "ne vuole |2| mio fratello", "number", 2),
        ("fr", "|2 mn|", "duration", "PT2M"),
    ],
)
def test_a_word_that_only_looks_like_a_scale_is_none(language, marked, kind, value):
    assert read_slot(marked, kind, language) == value


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("number", "|三四个| |两三个| |一两|个 |三五|个 三|两|个"),
        (
            "number",
            "|七八十| 七|八十| |十五|六 |十五六| |二十三四| |一百二三十| 两|三万| |二两|",
        ),
        ("ordinal", "|第三|四个 |第三四|"),
        ("money", "|两三块| 两|三百元| |十五六块|"),
        ("duration", "|三四天| 三|四天| 一|两个小时| |十五六分钟| 二|三十分钟|"),
        ("time", "|三四点| 三|四点| |下午三四点| 明天七|八点|"),
        ("date", "|三四号| |三月四|五号 |三四天后|"),
    ],
)
def test_neighbouring_chinese_digits_are_an_estimate_with_no_value(kind, texts):
    for marked in texts.split():
        assert read_slot(marked, kind, "zh") is None, marked


@pytest.mark.parametrize(
    ("marked", "kind", "value"),
    [
        ("|一二三四|", "number", 1234),
        ("|三四五|", "number", 345),
        ("|四三|", "number", 43),
        ("|幺三五|", "number", 135),
        ("|三十四|", "number", 34),
        ("|三点四五|", "number", 3.45),
        ("|二零二三年三月四日|", "date", "2023-03-04"),
        ("|一九七八年|", "period", {"from": "1978-01-01", "to": "1978-12-31"}),
        ("周三|四点|", "time", "04:00:00"),
        ("|周三四点|", "datetime", "2024-05-22T04:00:00"),
        ("星期一|两|个人", "number", 2),
        ("周五|六|位", "number", 6),
    ],
)
def test_chinese_years_codes_and_weekdays_are_no_estimates(marked, kind, value):
    assert read_slot(marked, kind, "zh") == value


def test_an_estimate_is_not_put_in_digits():
    assert in_digits("三四个和一二三四", "zh") == "三四个和1234"


# A language, a way to say tomorrow, and twelve o'clock with a part of the day. `{}` is `12` or `12:30`.
NOON = [
    ("en", "tomorrow at ", "{} in the forenoon;{} in the afternoon;{} noon"),
    ("de", "morgen um ", "{} Uhr vormittags;{} Uhr am Vormittag;{} Uhr mittags;{} Uhr nachmittags"),
    ("es", "mañana a las ", "{} de la mañana;{} del mediodía;{} del día;{} de la tarde"),
    ("fr", "demain à ", "{} de l'après-midi"),
    ("it", "domani alle ", "{} del mattino;{} di mattina;{} del pomeriggio"),
    ("nl", "morgen om ", "{} uur in de voormiddag;{} uur 's middags"),
    ("pt", "amanhã às ", "{} da tarde"),
    ("zh", "明天", "上午{}点;中午{}点;正午{}点;下午{}点"),
]
START_OF_DAY = [
    ("en", "tomorrow at ", "{} in the morning;{} am"),
    ("es", "mañana a las ", "{} de la madrugada"),
    ("pt", "amanhã às ", "{} da madrugada"),
    ("zh", "明天", "凌晨{}点"),
]
END_OF_DAY = [
    ("en", "tomorrow at ", "{} in the evening;{} at night;{} midnight"),
    ("de", "morgen um ", "{} Uhr abends;{} Uhr nachts;{} Uhr Mitternacht"),
    ("es", "mañana a las ", "{} de la noche;{} de la medianoche"),
    ("fr", "demain à ", "{} du soir;{} de la nuit"),
    ("it", "domani alle ", "{} di sera;{} di notte"),
    ("nl", "morgen om ", "{} uur 's avonds;{} uur 's nachts"),
    ("pt", "amanhã às ", "{} da noite"),
    ("zh", "明天", "晚上{}点;夜里{}点;半夜{}点;午夜{}点"),
]
EITHER = [
    ("de", "morgen um ", "{} Uhr morgens;{} Uhr früh"),
    ("fr", "demain à ", "{} du matin"),
    ("nl", "morgen om ", "{} uur 's ochtends"),
    ("pt", "amanhã às ", "{} da manhã"),
    ("zh", "明天", "早上{}点"),
]


@pytest.mark.parametrize(
    ("table", "hour"),
    [(NOON, "2024-05-16T12"), (START_OF_DAY, "2024-05-16T00"), (END_OF_DAY, "2024-05-17T00"), (EITHER, None)],
)
def test_twelve_with_a_part_of_the_day(table, hour):
    for language, tomorrow, forms in table:
        for form in forms.split(";"):
            for clock, minutes in (("12", "00"), ("12:30", "30")):
                text = form.format(clock)
                moment = hour and f"{hour}:{minutes}:00"
                assert read(text, "time", language) == (moment and moment[11:]), text
                assert read(tomorrow + text, "datetime", language) == moment, text


@pytest.mark.parametrize(
    ("language", "text", "time"),
    [
        ("es", "doce y media de la mañana", "12:30:00"),
        ("es", "doce menos cuarto de la mañana", "11:45:00"),
        ("es", "esta mañana a las 12", "12:00:00"),
        ("it", "domattina alle 12", "12:00:00"),
        ("de", "halb zwölf morgens", "11:30:00"),
        ("de", "halb eins morgens", "00:30:00"),
        ("de", "halb eins vormittags", "12:30:00"),
        ("zh", "上午十二点半", "12:30:00"),
        ("zh", "上午0点30分", "00:30:00"),
    ],
)
def test_times_around_twelve_in_the_morning(language, text, time):
    assert read(text, "time", language) == time


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "from 9 to 12 in the morning"),
        ("de", "von 9 bis 12 Uhr vormittags"),
        ("de", "von 9 bis 12 Uhr morgens"),
        ("es", "de 9 a 12 de la mañana"),
        ("fr", "de 9h à 12h du matin"),
        ("it", "dalle 9 alle 12 del mattino"),
        ("nl", "van 9 tot 12 uur 's ochtends"),
        ("pt", "das 9 às 12 da manhã"),
        ("zh", "上午9点到12点"),
        ("zh", "早上9点到上午12点"),
    ],
)
def test_a_morning_that_runs_to_twelve_ends_at_noon(language, text):
    assert read(text, "period", language) == {"from": "09:00:00", "to": "12:00:00"}
