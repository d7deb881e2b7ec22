"""Keeping only those of an encoder's subwords that are written in some scripts."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from tokenizers import Tokenizer

from hf_slu.tagging.preprocessor import Preprocessor
from hf_slu.text.scripts import scripts_of


class Trimmed(NamedTuple):
    tokenizer: Tokenizer
    rows: list[int]  # the old id of each subword


def needed_scripts(preprocessor: Preprocessor, texts: Iterable[str]) -> set[str]:
    """Those of the model's languages, of its lists, and of these texts."""
    schema, samples = preprocessor.schema, list(texts)
    for language in schema.languages:
        try:
            names = Locale.parse(language.replace("-", "_")).languages
        except (UnknownLocaleError, ValueError):
            continue  # its data has to speak for it
        samples += names.values()
    return scripts_of([*samples, *(text for entry in schema.entries.values() for text in entry.texts())])


def trimmed(preprocessor: Preprocessor, scripts: set[str], special_ids: Iterable[int | None]) -> Trimmed:
    """A text in these scripts is cut into the same subwords as before. In any other, its words are unknown."""
    description = json.loads(preprocessor.words.backend.to_str())
    model, added = description["model"], description["added_tokens"]
    if model["type"] not in ("Unigram", "WordPiece"):
        raise ValueError(
            f"--trim_vocabulary needs an encoder with a Unigram or WordPiece vocabulary; this one is {model['type']}."
        )
    is_list = model["type"] == "Unigram"
    pieces = dict(enumerate(one for one, _ in model["vocab"])) if is_list else {b: a for a, b in model["vocab"].items()}
    before, after = preprocessor.words.special_ids
    fixed = max(at or 0 for at in (*before, *after, *special_ids))  # other files and the encoder know these by number
    named = {one["id"] for one in added}
    rows = sorted({*range(fixed + 1), *named, *(at for at, one in pieces.items() if scripts_of([one]) <= scripts)})
    ids = {old: new for new, old in enumerate(rows)}
    kept = [at for at in rows if at in pieces]
    model["vocab"] = [model["vocab"][at] for at in kept] if is_list else {pieces[at]: ids[at] for at in kept}
    for one in added:
        one["id"] = ids[one["id"]]
    return Trimmed(Tokenizer.from_str(json.dumps(description)), rows)
