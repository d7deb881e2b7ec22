"""One small bot, as each platform exports it. An export is a mapping from file names to their text."""

import json
import zipfile

from hf_slu.assistant.data.files import read_path
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.core.data.utterance import pieces_of


def dumped(value):
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def phrase(*chunks, **more):
    keys = ("text", "alias", "meta")
    return {"data": [dict(zip(keys, [one] if isinstance(one, str) else one, strict=False)) for one in chunks], **more}


def alexa(samples, slots, types=()):
    intent = {"name": "rent", "samples": samples, "slots": [{"name": name, "type": slots[name]} for name in slots]}
    kinds = [{"name": name, "values": [{"name": {"value": one}} for one in types[name]]} for name in types]
    return dumped({"interactionModel": {"languageModel": {"intents": [intent], "types": kinds}}})


RENT, BYE = "rent a tandem", "see you"
UTTERANCES = [("rent a [tandem](bike)", "rent"), (BYE, "bye")]
VALUES = {"tandem": ("twin",)}
_V2 = "Hire/BotLocales/en_GB"
BOTS = {
    "rasa-md": {
        "nlu.md": "<!-- a\n## intent:old\n- gone -->\n## intent:rent\n- rent a [tandem](bike) <!-- why -->\n\n"
        "## intent: bye\n+ see you\n\n## synonym:tandem\n* twin\n\n## lookup:bike\n- tandem\n"
    },
    "snips": {
        "bot.yaml": "type: intent\nname: rent\nslots:\n- name: bike\n  entity: Bike\nutterances:\n"
        "- rent a [bike](tandem)\n---\ntype: intent\nname: bye\nutterances:\n- see you\n"
        "---\ntype: entity\nname: Bike\nvalues:\n- [tandem, twin]\n"
    },
    "dialogflow": {
        "agent.json": dumped({"language": "en"}),
        "entities/Bike.json": dumped({"name": "Bike", "automatedExpansion": True}),
        "entities/Bike_entries_en.json": dumped([{"value": "tandem", "synonyms": ["tandem", "twin", ""]}]),
        "intents/a.json": dumped({"name": "rent"}),
        "intents/a_usersays_en.json": dumped(
            [phrase("rent ", ("a", "", "@sys.ignore"), " ", ("tandem", "bike", "@Bike"))]
        ),
        "intents/b.json": dumped({"name": "bye", "userSays": [phrase(BYE)]}),
    },
    "luis": {
        "app.json": dumped(
            {
                "luis_schema_version": "7.0.0",
                "closedLists": [{"name": "Bike", "subLists": [{"canonicalForm": "tandem", "list": ["twin"]}]}],
                "entities": [{"name": "bike", "features": [{"modelName": "Bike", "isRequired": True}]}],
                "utterances": [
                    {"text": RENT, "intent": "rent", "entities": [{"entity": "bike", "startPos": 7, "endPos": 12}]},
                    {"text": BYE, "intent": "bye", "entities": []},
                ],
            }
        )
    },
    "watson": {
        "skill.json": dumped(
            {
                "intents": [
                    {"intent": "rent", "examples": [{"text": RENT}]},
                    {"intent": "bye", "examples": [{"text": BYE}]},
                ],
                "entities": [{"entity": "bike", "values": [{"value": "tandem", "synonyms": ["twin"]}]}],
            }
        )
    },
    "wit": {
        "hire/app.json": dumped({"lang": "en"}),
        "hire/entities/bike.json": dumped({"name": "bike", "keywords": [{"keyword": "tandem", "synonyms": ["twin"]}]}),
        "hire/utterances/utterances-1.json": dumped(
            {
                "utterances": [
                    {
                        "text": RENT,
                        "intent": "rent",
                        "entities": [{"entity": "bike:bike", "start": 7, "end": 13, "body": "tandem"}],
                    },
                    {"text": BYE, "intent": "bye", "entities": [], "traits": []},
                ]
            }
        ),
    },
    "alexa": {
        "model.json": dumped(
            {
                "languageModel": {
                    "intents": [
                        {"name": "rent", "samples": ["rent a {tandem|bike}"], "slots": [{"name": "bike", "type": "B"}]},
                        {"name": "bye", "samples": [BYE]},
                    ],
                    "types": [{"name": "B", "values": [{"name": {"value": "tandem", "synonyms": ["twin"]}}]}],
                }
            }
        )
    },
    "lex": {
        "hire_Export.json": dumped(
            {
                "resource": {
                    "intents": [
                        {
                            "name": "rent",
                            "sampleUtterances": ["rent a {bike}"],
                            "slots": [{"name": "bike", "slotType": "B"}],
                        },
                        {"name": "bye", "sampleUtterances": [BYE]},
                    ],
                    "slotTypes": [{"name": "B", "enumerationValues": [{"value": "tandem", "synonyms": ["twin"]}]}],
                }
            }
        )
    },
    "lex v2": {
        "Manifest.json": dumped({"metaData": {"fileFormat": "LexJson"}}),
        f"{_V2}/Intents/a/Intent.json": dumped({"name": "rent", "sampleUtterances": [{"utterance": "rent a {bike}"}]}),
        f"{_V2}/Intents/a/Slots/bike/Slot.json": dumped(
            {"name": "bike", "slotTypeName": "B", "valueElicitationSetting": {"sampleUtterances": None}}
        ),
        f"{_V2}/Intents/b/Intent.json": dumped({"name": "bye", "sampleUtterances": [{"utterance": BYE}]}),
        f"{_V2}/SlotTypes/B/SlotType.json": dumped(
            {"name": "B", "slotTypeValues": [{"sampleValue": {"value": "tandem"}, "synonyms": [{"value": "twin"}]}]}
        ),
    },
}
INTENT_FILES = {
    "usual.json": dumped(
        {"intents": [{"tag": "rent", "patterns": [RENT], "responses": ["Yes."]}, {"tag": "bye", "patterns": [BYE, ""]}]}
    ),
    "spelled.json": dumped([{"Intent": "rent", "text": [RENT]}, {"intent": "bye", "training_phrases": [BYE]}]),
    "wrapped.json": dumped({"ours": [{"name": "rent", "examples": [RENT]}, {"name": "bye", "examples": BYE}]}),
    "mapping.json": dumped({"rent": [RENT], "bye": [BYE]}),
    "nested.json": dumped({"intents": {"rent": {"patterns": [RENT]}, "bye": {"utterances": [BYE]}}}),
    "pairs.json": dumped({"train": [[RENT, "rent"], [BYE, "bye"]], "oos_train": [["how tall is it", "oos"]]}),
    "modules.json": dumped([{"text": RENT, "intents": ["rent"], "slots": {}}, {"text": BYE, "intents": ["bye"]}]),
    "category.csv": f"text,category\n{RENT},rent\n{BYE},bye\n",
    "tag.csv": f"text,tag\n{RENT},rent\n{BYE},bye\n",
    "bare.csv": f"{RENT},rent\n{BYE},bye\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / next(iter(files)) if len(files) == 1 else folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return path


def read(path, **options):
    return read_path(path, ReadOptions(**options))


def marked(utterances):
    """Each text with its slots as Rasa writes them, and its intent."""
    return [
        (
            "".join(f"[{text}]({label})" if label else text for text, label, _ in pieces_of(one.text, one.slots or ())),
            one.intent,
        )
        for one in utterances
    ]
