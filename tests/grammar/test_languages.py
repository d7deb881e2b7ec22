import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

import hf_slu
from hf_slu import read_value
from hf_slu.assistant.grammar.typed_text import TYPES, TypedText, examples

NOW = datetime(2024, 5, 15, 10)  # a Wednesday
LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "zh")


def period(start, end):
    return {"from": start, "to": end}


# A type, a value, and the ways to say it in each language, in the order above.
SAID = [
    ("number", 21, "twenty-one;einundzwanzig;veintiuno;vingt et un;ventuno;eenentwintig;vinte e um;二十一"),
    (
        "number",
        108,
        "a hundred and eight;hundertacht;ciento ocho;cent huit;centotto;honderdenacht;cento e oito;一百零八",
    ),
    ("number", 2500, "2,500;zweitausendfünfhundert;dos mil quinientos;2 500;2.500;vijfentwintighonderd;2,5 mil;两千五"),
    ("number", 2.5, "two point five;zwei Komma fünf;dos y medio;2,5;due virgola cinque;tweeënhalf;dois e meio;二点五"),
    ("ordinal", 23, "23rd;dreiundzwanzigsten;vigésimo tercero;vingt-troisième;ventitreesimo;23ste;23º;第二十三"),
    (
        "money",
        {"amount": 12.5, "currency": "EUR"},
        "twelve euros fifty;12 Euro 50;doce euros con cincuenta;12€50;12,50 €;€ 12,50;12 euros e 50 cêntimos;12.5欧元",
    ),
    ("time", "07:30:00", "half past 7;halb 8;las siete y media;7h30;sette e mezza;half acht;sete e meia;七点半"),
    (
        "time",
        "06:45:00",
        "quarter to 7;viertel vor 7;siete menos cuarto;sept heures moins le quart;sette meno un quarto;"
        "kwart voor 7;quinze para as sete;差一刻七点",
    ),
    (
        "time",
        "21:00:00",
        "9 at night;9 Uhr abends;9 de la noche;9 heures du soir;9 di sera;9 uur 's avonds;9 da noite;晚上九点",
    ),
    (
        "date",
        "2024-05-24",
        "next friday;nächsten Freitag;el viernes que viene;vendredi prochain;venerdì prossimo;"
        "volgende week vrijdag;próxima sexta;下周五",
    ),
    ("date", "2025-04-03", "4/3;am 3.4.;3 de abril;le trois avril;il 3 aprile;3-4-2025;dia 3 de abril;四月三号"),
    ("date", "2025-04-20", "easter;Ostern;pascua;Pâques;pasqua;pasen;páscoa;明年4月20日"),
    (
        "datetime",
        "2024-05-17T14:30:00",
        "the day after tomorrow at 2:30pm;übermorgen um 14:30;pasado mañana a las 14:30;après-demain à 14h30;"
        "dopodomani alle 14.30;overmorgen om 14u30;depois de amanhã às 14h30;后天下午两点半",
    ),
    (
        "datetime",
        "2024-05-15T12:30:00",
        "in two and a half hours;in zweieinhalb Stunden;en dos horas y media;dans deux heures et demie;"
        "tra due ore e mezza;over tweeënhalf uur;daqui a duas horas e meia;两个半小时后",
    ),
    (
        "duration",
        "PT30M",
        "half an hour;eine halbe Stunde;media hora;une demi-heure;mezz'ora;een half uur;meia hora;半小时",
    ),
    (
        "period",
        period("2024-05-20", "2024-05-26"),
        "next week;nächste Woche;la semana que viene;la semaine prochaine;la prossima settimana;"
        "volgende week;semana que vem;下周",
    ),
    (
        "period",
        period("2024-05-18", "2024-05-19"),
        "this weekend;am Wochenende;este fin de semana;ce week-end;questo weekend;dit weekend;"
        "neste fim de semana;这个周末",
    ),
    (
        "period",
        period("2024-05-16T08:00:00", "2024-05-16T12:00:00"),
        "tomorrow morning;morgen früh;mañana por la mañana;demain matin;domattina;morgenochtend;"
        "amanhã de manhã;明天上午",
    ),
    (
        "period",
        period("2024-05-20", "2024-05-24"),
        "mon-fri;Montag bis Freitag;de lunes a viernes;du lundi au vendredi;da lunedì a venerdì;"
        "maandag t/m vrijdag;de segunda a sexta;周一到周五",
    ),
    (
        "period",
        period("2024-06-03", "2024-06-07"),
        "june 3-7;vom 3. bis 7. Juni;del 3 al 7 de junio;du 3 au 7 juin;dal 3 al 7 giugno;"
        "van 3 tot 7 juni;de 3 a 7 de junho;从6月3日到7日",
    ),
    (
        "period",
        period("18:00:00", None),
        "after 6pm;ab 18 Uhr;después de las 18;après 18h;dopo le 18;na 18:00;depois das 18h;下午6点以后",
    ),
]


@pytest.mark.parametrize("language", LANGUAGES)
def test_everyday_phrases_are_read(language):
    rows = [(kind, texts.split(";")[LANGUAGES.index(language)], value) for kind, value, texts in SAID]
    assert [(kind, text, read_value(text, kind, language=language, now=NOW)) for kind, text, _ in rows] == rows


@pytest.mark.parametrize("language", [*LANGUAGES, "ru"])
def test_every_example_is_read_as_its_type_and_most_are_found(language):
    texts = [(kind, text) for kind in TYPES for text in examples(kind, language)]
    assert [text for kind, text in texts if read_value(text, kind, language=language, now=NOW) is None] == []
    if language in LANGUAGES:
        assert sum(not TypedText(text, [language]).candidates([kind]) for kind, text in texts) <= 2


@pytest.mark.parametrize(
    ("language", "kind", "text", "value"),
    [
        ("en-ZA", "money", "R1,500", {"amount": 1500, "currency": "ZAR"}),
        ("en-DE", "money", "$1,500", {"amount": 1500, "currency": "USD"}),
        ("en", "money", "20 swedish krona", {"amount": 20, "currency": "SEK"}),
        ("en", "date", "thanksgiving", "2024-11-28"),
        ("en-CA", "date", "thanksgiving", None),
        ("sv", "date", "3/4", "2025-04-03"),
        ("da", "date", "tredje marts", "2025-03-03"),
        ("da", "number", "tre timer", 3),
        ("ja", "time", "午後3時", "15:00:00"),
        ("pl", "money", "100 zł", {"amount": 100, "currency": "PLN"}),
        ("en", "duration", "a 10-minute", "PT10M"),
        ("en", "period", "the weekend after next", period("2024-06-01", "2024-06-02")),
        ("de", "date", "Monatsende", "2024-05-31"),
        ("de", "duration", "dreitägige", "P3D"),
        ("es", "money", "un euro y medio", {"amount": 1.5, "currency": "EUR"}),
        ("fr", "date", "lundi en huit", "2024-05-27"),
        ("nl", "time", "rond een uur of zes", "06:00:00"),
        ("nl", "money", "een tientje", {"amount": 10, "currency": "EUR"}),
        ("zh", "datetime", "后天中午", "2024-05-17T12:00:00"),
        ("zh", "duration", "三分半钟", "PT3M30S"),
        ("en,de", "time", "halb acht", "07:30:00"),
        ("en,de", "date", "3/4", None),
        ("en,nl", "time", "half 8", None),
    ],
)
def test_regions_and_languages_without_a_file_and_several_at_once(language, kind, text, value):
    assert read_value(text, kind, language=language, now=NOW) == value


def test_a_number_after_a_part_of_today_may_be_an_hour():
    text = "a table this evening 6"
    found = {(text[start:end], kind) for start, end, kind in TypedText(text, ["en"]).candidates(["time", "number"])}
    assert found == {("6", "time"), ("6", "number")}


@pytest.mark.parametrize(("prefer", "days"), [("future", ["16", "17"]), ("past", ["14", "13"])])
def test_a_word_for_both_directions_follows_prefer(prefer, days):
    assert [read_value(text, "date", language="hi", now=NOW, prefer=prefer)[-2:] for text in ("कल", "परसों")] == days


SWEDISH = """
[numbers]
half = "halv"
[clocks]
at = "klockan"
evening = "på kvällen"
"face halfway" = "halv <hour>"
[dates]
tomorrow = "imorgon"
"""


def test_a_file_alone_adds_a_language(tmp_path):
    text = "imorgon klockan halv åtta på kvällen"
    assert read_value(text, "datetime", language="sv", now=NOW) is None
    package = shutil.copytree(Path(hf_slu.__file__).parent, tmp_path / "hf_slu")
    (package / "assistant" / "languages" / "sv.toml").write_text(SWEDISH, encoding="utf-8")
    program = f"import datetime, hf_slu; print(hf_slu.read_value({text!a}, 'datetime', language='sv', now={NOW!r}))"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True)
    assert said.strip() == "2024-05-16T19:30:00"
