"""How arguments are learned from rows and then read, with the slots given and no model."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_slu.assistant.alignment.alignment_report import described
from hf_slu.assistant.alignment.value_alignment import ValueAlignment
from hf_slu.assistant.calls.filling import Filler
from hf_slu.assistant.calls.guesses import offset_probability
from hf_slu.assistant.calls.identifiers import formed
from hf_slu.assistant.calls.objects import Joiners
from hf_slu.assistant.calls.said import Said
from hf_slu.assistant.calls.time_zones import possible_zones
from hf_slu.assistant.calls.tools import Tool, learned_zones
from hf_slu.assistant.calls.units import converted, unit_names
from hf_slu.assistant.grammar.typed_text import TypedText
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.corpus_file import DEFAULT_SPLITTER
from hf_slu.core.data.utterance import Call, Utterance

NOW = datetime(2026, 3, 10, 9)  # a Tuesday
STRING, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
SURE = 0.8


class Learned:
    """A tool with one argument, learned from pairs of a text and a value, and then saved and opened again."""

    def __init__(self, name, schema, rows, language="en", timezone=None, now=NOW, **other_properties):
        tools = {"do": Tool("do", "", {"type": "object", "properties": {name: schema, **other_properties}})}
        utterances = [
            Utterance(text, [], [], "do", [], calls=(Call("do", {name: value}),), now=now.isoformat())
            for text, value in rows.items()
        ]
        utterances = [utterance.split_by(DEFAULT_SPLITTER) for utterance in utterances]
        self.alignment = ValueAlignment(utterances, tools, Schema(language=language), timezone)
        self.report = described(self.alignment)["arguments"][f"do.{name}"]["learned"]
        self.tool = Tool(**tools["do"].to_json())
        self.name, self.language = name, language

    def read(self, marked, now=NOW, logits=()):
        """The value of the slot in brackets, and the confidence in it."""
        before, words, after = re.split(r"[][]", marked)
        text = before + words + after
        place = {"start": len(before), "end": len(before + words)}
        slot = {"label": self.name, "text": words, "value": words, "score": 1.0, **place}
        zones = possible_zones(now, learned_zones({"do": self.tool}))
        said = Said(text, TypedText(text, (self.language,)), now.replace(tzinfo=zones[0]) if zones else now)
        [filling] = Filler(self.tool, said, Joiners(text, ()), np.array(logits), {}).fillings([slot], [self.tool])
        return filling.said[self.name], filling.confidence * offset_probability(filling.said, said.now, zones)

    def __call__(self, marked, **settings):
        """The value, or "unsure"."""
        value, confidence = self.read(marked, **settings)
        return value if confidence >= SURE else "unsure"


JOBS = {"close job 4471": "JOB-004471", "close 318 now": "JOB-000318", "job 12 is done": "JOB-000012"}
IDENTIFIERS = {
    "padded": (JOBS, {"close [job 9]": "JOB-000009", "close [JOB-123456]": "JOB-123456", "[job#77]": "JOB-000077"}),
    "spoken": (JOBS, {"[four four oh one]": "JOB-004401", "[double five twenty-one]": "JOB-005521"}),
    "spoken as a number": (JOBS, {"[two thousand and six]": "JOB-002006", "[4,471]": "JOB-004471"}),
    "of another kind": (JOBS, {"close [TKT-12]": None, "close TKT-[12]": None, "[1234567]": None, "[it]": None}),
    "with free digits beside it": (JOBS, {"close [44] 71": "unsure", "close [4471], 2 are left": "JOB-004471"}),
    "with a free spoken digit": (JOBS, {"[four one] oh": "unsure", "close [41] one more time": "JOB-000041"}),
    "that is two": (JOBS, {"[12-15]": None, "[12]/13": None, "[12, 13]": None, "[44.71]": None}),
    "said in groups": ({"job 44-71": "JOB-4471", "job 1209": "JOB-1209"}, {"[30-18]": "JOB-3018", "[3-8]": None}),
    "in other digits": (JOBS, {"[４４]": "JOB-000044", "[٤٤]": "JOB-000044"}),
    "with a longer prefix": (
        {"stop web-01": "web-01", "stop web 2": "web-02"},
        {"[webhook-01]": None, "[webserver 3]": "web-03"},
    ),
    "typed in full": ({"see PL-2210": "PL-2210", "see PL-1042": "PL-1042"}, {"[pl 77]": "PL-77", "[ZX-9]": "ZX-9"}),
    "typed alike": ({"see PL-22": "PL-22", "see PL-10": "PL-10"}, {"[PLX-12]": "PLX-12", "[PL-12-3]": "PL-12-3"}),
    "with a zero for home": ({"dial 030 55": "+493055", "call 089 51": "+498951"}, {"[+49 (0)40 555]": "+4940555"}),
    "with any letters": (
        {"gate a 12": "A12", "gate b7": "B7", "to C 30": "C30"},
        {"[d twenty one]": "D21", "gate [4]": None},
    ),
    "with a constant year": (
        {"invoice 42": "INV-2026-0042", "pay INV-2026-0107": "INV-2026-0107", "pay 9": "INV-2026-0009"},
        {"[7]": "INV-2026-0007", "[2026/15]": "INV-2026-0015", "[INV-2025-0007]": None},
    ),
    "with two prefixes": (
        {"job 1": "JOB-001", "job 22": "JOB-022", "tkt 3": "TKT-003", "tkt 44": "TKT-044"},
        {"[tkt 5]": "TKT-005", "[job 5]": "JOB-005"},
    ),
    "with a prefix that a word beside it tells": (
        {"work 1": "JOB-001", "work 22": "JOB-022", "fault 3": "TKT-003", "fault 44": "TKT-044"},
        {"fault [5]": "unsure"},
    ),
    "a plate": (
        {"car ab 123 cd": "AB123CD", "car x9 abc": "X9ABC", "van 77 zz": "77ZZ"},
        {"[k l 5 m]": "KL5M", "[new york]": None},
    ),
    "letters": ({"fly to lhr": "LHR", "fly to j f k": "JFK"}, {"[cdg]": "CDG", "[s f o]": "SFO"}),
    "a phone number": (
        {"dial 030 5550123": "0305550123", "call 5550142": "5550142", "dial 089-555-0110": "0895550110"},
        {"call [555-0110]": "5550110", "call [555]-0110": "5550110", "[0221/555 0164]": "02215550164"},
    ),
    "with a plus that no row has": (
        {"dial 030 5550123": "0305550123", "call 555-0142": "5550142"},
        {"[+1 202 555 0147]": "+12025550147", "+[1 202 555 0147]": "+12025550147", "[plus four four 20]": "+4420"},
    ),
    "with a plus in a copied number": ({"dial 555-0123": "555-0123"}, {"+[1-202-555-0147]": "+1-202-555-0147"}),
    "with 00 for a plus": (
        {"dial +44 20 7946": "0044207946", "call 555 0142": "5550142", "ring +1 202 555": "001202555"},
        {"[+33 1 23]": "0033123"},
    ),
    "with a country's code": (
        {"dial 030 5550123": "+49305550123", "call 089 555 01": "+498955501"},
        {"[0221 55501]": "+4922155501", "[+44 20 7946]": "+44207946", "[555 0110]": None, "[0044 20 7946]": None},
    ),
    "with groups": (
        {"dial 202 555 0123": "(202) 555-0123", "call 4155550101": "(415) 555-0101"},
        {"[646-555-0188]": "(646) 555-0188", "([646) 555 0188]": "(646) 555-0188", "[555 0188]": None},
    ),
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_an_identifier_gets_the_form_that_the_rows_show(kind):
    rows, expected = IDENTIFIERS[kind]
    read = Learned("id", STRING, rows)
    assert {text: read(text) for text in expected} == expected


def test_a_pattern_chooses_among_the_forms_that_the_rows_leave_open():
    read = Learned("id", {**STRING, "pattern": r"^[A-Z]{3}-\d{6}$"}, {"job 123456": "JOB-123456"})
    assert [read("[12]"), read("[tkt 654321]")] == ["JOB-000012", "TKT-654321"]


def test_an_integer_may_be_said_digit_by_digit():
    read = Learned("order", INTEGER, {"order 4471": 4471, "order 1200": 1200})
    assert [read("[four four oh one]"), read("[two three]"), read("[12]")] == [4401, None, 12]


def test_digits_are_no_alias_for_other_digits():
    rows = {"dial 555-0110": "0895550110", "call 555-0110 now": "0895550110", "call 555-0110 again": "0895550110"}
    rows |= {f"{verb} 0305550123": "0305550123" for verb in ("dial", "call", "now call", "again call")}
    assert not Learned("number", {"enum": ["0895550110", "0305550123"]}, rows).alignment.aliases["number"]


def test_a_form_keeps_nothing_of_one_user():
    accounts = {"account 1": "AC-778812-01", "account 2": "AC-778812-02"}
    assert "778812" not in str(Learned("account", STRING, accounts).tool.to_json())
    rows = {"user 12": "alice_12", "user 7": "bob_7", "user 9": "carol_9"}
    assert not re.search("alice|bob|carol", str(Learned("user", STRING, rows).tool.to_json()))


@given(st.integers(0, 999_999), st.sampled_from(["{}", "job {}", "JOB-{:06}", "#{}", "{:,}"]))
def test_any_number_that_fits_is_padded(number, wording):
    assert formed("JOB-{000000}", wording.format(number), ["en"]) == f"JOB-{number:06}"


@given(st.text("ab 019+-./()é٣四", max_size=12), st.sampled_from(["{-0}+49{9}", "{A}-{000}", "{X}", "{###}-{9}"]))
def test_any_text_gives_an_identifier_or_none(text, form):
    assert not set(formed(form, text, ["en", "zh"]) or "") & set("{} ")


WEIGHTS = {"I weigh 81.4 kilos": 81.4, "log 70": 70, "note 90 kg": 90}
UNITS = {
    "by the rows": ("weight", NUMBER, WEIGHTS, {"[176] pounds": 79.83, "[500 grams]": 0.5, "[80]": 80}),
    "by the name": ("weight_kg", NUMBER, {"log 70": 70}, {"[176]lbs": 79.83, "[a] pound": 0.454}),
    "by the description": ("far", {**NUMBER, "description": "In miles."}, {"go 3": 3}, {"[10] km": 6.21}),
    "by rows that convert": ("far", INTEGER, {"go 2 km": 2000, "go 70": 70}, {"[half] a mile": 805, "[5] m": 5}),
    "in two parts": ("kg", NUMBER, WEIGHTS, {"[12] stone 4": 78.02, "2 kg [200] g": 2.2, "[2] kg and a half": 2.5}),
    "of a height": ("height_cm", INTEGER, {"I am 180": 180}, {"[5 feet 10 inches]": 178, "[1 meter 80]": 180}),
    "of another kind": ("kg", NUMBER, WEIGHTS, {"[3] miles": None, "$[70]": None, "[20]%": None}),
    "beside another count": ("kg", NUMBER, WEIGHTS, {"[12] stone 3 times": 76.2, "[2] kg and half a pie": 2}),
    "of bytes": ("size_gb", NUMBER, {"grow 5": 5}, {"[500] MB": 0.5, "[50]%": None}),
    "set by someone": ("celsius", {**NUMBER, "description": "Set by the user."}, {"to 21": 21}, {"[68]°F": 20}),
    "of no kind": ("kg", NUMBER, WEIGHTS, {"put [70.1] in my log": 70.1, "[70] today": 70}),
    "that is unknown": ("kg", NUMBER, WEIGHTS, {"[3] pallets": "unsure", "[10] punds": "unsure"}),
    "that is half said": ("warmth", NUMBER, {"set 21 celsius": 21}, {"[19] degrees": 19}),
    "after a gap": ("kg", NUMBER, WEIGHTS, {"[10] (lbs)": 4.54, "[10]  lbs": 4.54}),
    "of a range": ("kg", NUMBER, WEIGHTS, {"[20] to 30 lbs": 9.07, "[10]-12 lbs": 4.54, "[70] for 90 days": 70}),
    "of a range of money": ("eur", NUMBER, {"send 9": 9}, {"[10] to 20 dollars": None, "[10] to 20 euros": 10}),
    "of a dose": ("dose_mg", NUMBER, {"give 5": 5}, {"[500] mcg": 0.5, "[5] mg/kg": None}),
    "of a rate": ("flow", NUMBER, {"set 50 ml per hour": 50}, {"[5] ml per minute": 300, "[7] ml/h": 7, "[9] ml": 9}),
    "of a rate that is left out": ("goal", NUMBER, {"2 liters per day": 2, "3 liters": 3}, {"[500] ml/day": 0.5}),
    "that k may be": ("km", NUMBER, {"ran 7": 7}, {"[5k]": None, "[2k] meters": 2}),
    "with a wrong row": ("kg", NUMBER, {"5 kg": 5, "7 pounds": 7, "9 kg": 9}, {"[10] pounds": 4.54}),
    "of a temperature": ("celsius", NUMBER, {"set 21 degrees": 21}, {"[70] degrees fahrenheit": 21.11, "[68]°F": 20}),
    "of a difference": ("delta_celsius", NUMBER, {"up 2": 2}, {"up [9] degrees F": 5, "up [3]°C": 3}),
    "of time": ("minutes", INTEGER, {"snooze 10": 10}, {"[2 hours]": 120, "[an hour and a half]": 90}),
    "that is no integer": ("hours", INTEGER, {"stay 2": 2}, {"[90 minutes]": None}),
    "that only counts": ("count", INTEGER, {"2 cups": 2, "3 liters": 3, "1 pint": 1}, {"[2] gallons": 2}),
    "of money": ("amount", NUMBER, {"send 50 euros": 50, "send 9": 9}, {"[70] dollars": None, "[€8]": 8, "[7]": 7}),
    "of rare money": (
        "amount_eur",
        NUMBER,
        {"send 9": 9},
        {"[70] zlotys": None, "[70] pesos": None, "[50] cents": 0.5},
    ),
    "of money in a text": ("sum", STRING, {"send 50 euros": "50"}, {"[70] dollars": None, "[70] euros": "70"}),
    "in cents": ("cents", INTEGER, {"pay $5": 500, "pay 2 dollars": 200}, {"[$1.50]": 150, "[3] euros": None}),
    "that dollars may be": ("sum_cad", NUMBER, {"send 9": 9}, {"[5] dollars": 5, "[5] US dollars": None}),
}


@pytest.mark.parametrize("kind", UNITS)
def test_a_number_is_converted_to_the_arguments_unit_or_is_missing(kind):
    name, schema, rows, expected = UNITS[kind]
    read = Learned(name, schema, rows)
    assert {text: read(text) for text in expected} == expected


def test_a_number_stays_as_it_is_where_another_argument_takes_its_unit():
    assert Learned("weight", NUMBER, WEIGHTS, unit={"enum": ["kg", "lb"]})("[176] pounds") == 176


@pytest.mark.parametrize(
    ("language", "text", "kilograms"),
    [("de", "[3] Pfund", 1.5), ("fr", "[500] grammes", 0.5), ("zh", "[三]斤", 1.5), ("es", "[2] millas", None)],
)
def test_units_are_known_in_other_languages(language, text, kilograms):
    assert Learned("kg", NUMBER, {"70": 70}, language)(text) == kilograms


@pytest.mark.parametrize("language", ["en-GB", "de", "es", "fr", "it", "nl", "pt", "zh", "ru"])
def test_every_unit_with_a_name_is_one_that_can_be_converted(language):
    units = {unit for units in unit_names((language,)).units_by_name.values() for unit in units}
    assert {converted(1, [unit], "candela") for unit in units} == {None}  # an unknown one would raise


def test_inspect_says_how_many_rows_a_form_and_a_unit_explain():
    assert "an identifier of the form JOB-{000000} (3 rows)" in Learned("id", STRING, JOBS).report
    assert "a number in the unit kilogram (3 rows)" in Learned("weight", NUMBER, WEIGHTS).report


def test_a_direction_is_learned_from_both_of_its_words_and_may_be_unsure():
    read = Learned("delta", NUMBER, {"turn it down by 2": -2, "make it 1 warmer": 1})
    signs = {row.text: row.calls[0].arguments["delta sign"] for row in read.alignment.rows if row.calls}
    assert signs["turn it up by 2"] == signs["make it 1 hotter"] != signs["make it 1 colder"]
    assert [read("down by [3]", logits=(4, 0)), read("down by [3]", logits=(0.5, 0))] == [-3, "unsure"]


def test_a_number_with_no_direction_is_unsure_where_the_rows_name_one():
    read = Learned("delta", NUMBER, {"turn it down by 2": -2, "make it 1 warmer": 1})
    assert [read(text, logits=(4, 0)) for text in ("change it by [3]", "down to [3]")] == ["unsure", "unsure"]
    assert [read("by +[3]", logits=(0, 4)), read("by [-3]")] == [3, -3]
    assert Learned("sum", NUMBER, {"spent 2": -2, "earned 1": 1})("paid [3]", logits=(4, 0)) == -3


def test_a_tool_that_only_lowers_learns_no_raising():
    rows = {"turn it down by 2": -2, "down 5": -5}
    assert not any("up" in row.tokens for row in Learned("delta", NUMBER, rows).alignment.rows)


BOOKINGS = {f"book {hour}pm": f"2026-03-10T{hour + 12}:00" for hour in range(1, 6)} | {"book at 10": "2026-03-10T10:00"}
ALARMS = {f"wake me at {hour}": f"0{hour}:00" for hour in (5, 6, 7)} | {"at 9pm": "21:00", "at 9am": "09:00"}


@pytest.mark.parametrize(
    ("rows", "text", "expected"),
    [
        (BOOKINGS, "tomorrow from [2] to 4", "2026-03-11T14:00"),
        (BOOKINGS, "[tomorrow at 10]", "2026-03-11T10:00"),
        (BOOKINGS, "[tomorrow at 2am]", "2026-03-11T02:00"),
        (BOOKINGS, "tomorrow from [9] to 10pm", "2026-03-11T21:00"),
        (BOOKINGS, "[tomorrow at 8]", "unsure"),
        (BOOKINGS, "[today at 8]", "2026-03-10T20:00"),
        (ALARMS, "at [5:30]", "05:30"),
        (ALARMS, "at [9]", "unsure"),
    ],
)
def test_an_hour_is_in_the_half_of_the_day_that_the_rows_show_or_is_unsure(rows, text, expected):
    assert Learned("start", STRING, rows)(text) == expected


WINTER = {"tomorrow at 8am": "2026-03-11T08:00:00+01:00", "friday at 1pm": "2026-03-13T13:00:00+01:00"}
APRIL, IN_APRIL = "[April 14 at 10am]", "2026-04-14T10:00:00+02:00"
BERLIN = NOW.replace(tzinfo=ZoneInfo("Europe/Berlin"))
OFFSET_ALONE = datetime.fromisoformat("2026-03-10T09:00+01:00")


@pytest.mark.parametrize("now", [NOW, OFFSET_ALONE])
def test_an_offset_is_unsure_beyond_a_clock_change_that_may_happen(now):
    read = Learned("when", STRING, WINTER)
    assert [read("[tomorrow at 9am]", now=now), read(APRIL, now=now)] == ["2026-03-11T09:00:00+01:00", "unsure"]


def test_a_time_zone_settles_the_offset_wherever_it_comes_from():
    assert Learned("when", STRING, WINTER)(APRIL, now=BERLIN) == IN_APRIL
    assert Learned("when", STRING, WINTER, timezone="Europe/Berlin")(APRIL) == IN_APRIL
    assert Learned("when", {**STRING, "description": "In Europe/Berlin."}, WINTER)(APRIL) == IN_APRIL
    assert Learned("when", STRING, WINTER | {"May 5 at 9am": "2026-05-05T09:00:00+02:00"})(APRIL) == IN_APRIL


def test_times_in_utc_show_the_offset_of_the_speakers_clock():
    read = Learned("when", STRING, {"tomorrow at 8am": "2026-03-11T07:00:00Z", "friday at 1pm": "2026-03-13T12:00:00Z"})
    assert [read("[tomorrow at 9am]"), read(APRIL)] == ["2026-03-11T08:00:00Z", "unsure"]
    assert not read.alignment.unaligned


def test_clock_changes_reach_utc_and_elapsed_hours():
    in_utc = Learned("when", STRING, {"tomorrow at 8am": "2026-03-11T07:00:00Z"}, timezone="Europe/Berlin")
    assert in_utc(APRIL) == "2026-04-14T08:00:00Z"
    assert in_utc("[in 3 hours]", now=BERLIN.replace(day=29, hour=1)) == "2026-03-29T03:00:00Z"
    assert Learned("when", STRING, WINTER)("[October 25 at 2:30am]", now=BERLIN) == "unsure"  # it comes twice
    assert Learned("when", STRING, WINTER)("[March 29 at 2:30am]", now=BERLIN) == "unsure"  # it never comes


def test_one_row_teaches_no_alias_and_its_value_is_implied():
    rows = {
        "light the gym": "gym",
        "light the hall": "hall",
        "light the electricity": "hall",
        "light the gym now": "gym",
    }
    rows |= {"light the lounge": "den", "lounge on": "den"}
    learned = Learned("area", {"enum": ["gym", "hall", "den"]}, rows)
    assert learned.alignment.aliases["area"] == {"den": {"lounge": None}}
    assert "hall" in learned.tool.arguments["area"].implied.options
