"""Two utterances, in each format of corpora and annotation tools."""

import json

TEXTS = ["fly to new york", "wake me at 007"]
EXPECTED = [
    (["fly", "to", "new", "york"], ["O", "O", "B-city", "I-city"], "no"),
    (["wake", "me", "at", "007"], ["O", "O", "O", "B-time"], "alarm"),
]
SPANS = [(7, 15, "city"), (11, 14, "time")]
ROWS = [(text, *expected, span) for text, expected, span in zip(TEXTS, EXPECTED, SPANS, strict=True)]


def lines(make):
    return "".join(json.dumps(make(*one)) + "\n" for one in ROWS)


def whole(make, wrap=lambda records: records):
    return json.dumps(wrap([make(*one) for one in ROWS]), indent=2) + "\n"


def word_rows(template, before="", header=""):
    """A row for each word; `before` opens each sentence."""
    blocks = (
        before.format(intent=intent, text=text)
        + "".join(
            template.format(n=n, i=i, w=w, t=t, intent=intent, first=f"Sentence: {n}" * (i == 1)) + "\n"
            for i, (w, t) in enumerate(zip(words, tags, strict=True), 1)
        )
        for n, (text, words, tags, intent, _) in enumerate(ROWS, 1)
    )
    return header + ("" if "{n}" in template or "{first}" in template else "\n").join(blocks)


def chunks(text, span, key):
    return {"data": [{"text": text[: span[0]]}, {"text": text[span[0] :], "entity": "x", key: span[2]}]}


COMMENTS = "# sent_id = 4\n# text = {text}\n# intent = {intent}\n"
FILES = {
    "tabs.conll": word_rows("{w}\t{t}", COMMENTS),
    "spaces.txt": word_rows("{w} {t}", COMMENTS, "-DOCSTART- -X-\n\n"),
    "tag-first.txt": word_rows("{t}\t{w}", COMMENTS),
    "index.conll": word_rows("{i}\t{w}\tNN\t{t}", COMMENTS),
    "header.tsv": word_rows("{t}\t{intent}\t{w}", header="Tag\tIntent\tToken\n"),
    "ids.csv": word_rows("{n},{w},{t},{intent}", header="sentence_id,word,tag,intent\n"),
    "first-ids.csv": word_rows("{first},{w},NN,{t},{intent}", header="Sentence #,Word,POS,Tag,Intent\n"),
    "utterances.csv": "text,tags,intent\n"
    + "".join(f"{text},{' '.join(tags)},{intent}\n" for text, _, tags, intent, _ in ROWS),
    "marked.tsv": "utterance\tlabel\nfly to [new york](city)\tno\nwake me at [time : 007]\talarm\n",
    "lists.csv": "tokens,tags,intent\n" + "".join(f'"{words}","{tags}",{intent}\n' for words, tags, intent in EXPECTED),
    "joint.iob": "".join(f"BOS {text} EOS\tO {' '.join(tags)} {intent}\n" for text, _, tags, intent, _ in ROWS),
    "inline.txt": "fly:O to:O new:B-city york:I-city <=> no\nwake:O me:O at:O 007:B-time <=> alarm\n",
    "nlu.yml": 'version: "3.1"\nnlu:\n- intent: no\n  examples: |\n    - fly to [new york](city:NYC)\n'
    '- intent: alarm\n  examples:\n  - text: |\n      wake me at [007]{"entity": "time"}\n',
    "rasa.json": whole(
        lambda text, _w, _t, intent, span: {
            "text": text,
            "intent": intent,
            "entities": [dict(zip(("start", "end", "entity"), span, strict=True))],
        },
        lambda records: {"rasa_nlu_data": {"common_examples": records}},
    ),
    "snips.json": json.dumps(
        {"intents": {intent: {"utterances": [chunks(text, span, "slot_name")]} for text, _, _, intent, span in ROWS}}
    ),
    "benchmark.json": json.dumps({intent: [chunks(text, span, "entity")] for text, _, _, intent, span in ROWS}),
    "massive.jsonl": lines(
        lambda text, _w, _t, intent, span: {
            "utt": text,
            "intent": intent,
            "annot_utt": f"{text[: span[0]]}[{span[2]} : {text[span[0] :]}]",
        }
    ),
    "doccano.jsonl": lines(lambda text, _w, _t, intent, span: {"text": text, "label": [span], "intent": intent}),
    "prodigy.jsonl": lines(
        lambda text, _w, _t, intent, span: {
            "text": text,
            "label": intent,
            "answer": "accept",
            "spans": [dict(zip(("start", "end", "label"), span, strict=True))],
        }
    ),
    "spacy.json": whole(lambda text, _w, _t, intent, span: [text, {"entities": [span], "intent": intent}]),
    "studio.json": whole(
        lambda text, _w, _t, intent, span: {
            "data": {"sentence": text},
            "annotations": [
                {
                    "result": [
                        {"value": {"start": span[0], "end": span[1], "labels": [span[2]]}},
                        {"value": {"choices": [intent]}},
                    ]
                }
            ],
        }
    ),
    "tokens.jsonl": lines(lambda _x, words, tags, intent, _s: {"tokens": words, "ner_tags": tags, "intent": intent}),
}
VARIANTS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "empty rows": lambda text: "\n" + text.replace("\n\n", "\n\n\n") + "\n\n",
}
