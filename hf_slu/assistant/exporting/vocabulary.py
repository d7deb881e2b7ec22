"""Keeping only those of an encoder's subwords that are written in some scripts."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from tokenizers import Tokenizer

from hf_slu.assistant.languages.writing_systems import scripts_of
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor


class Trimmed(NamedTuple):
    tokenizer: Tokenizer
    rows: list[int]  # the old id of each subword


def needed_scripts(preprocessor: SchemaPreprocessor, texts: Iterable[str]) -> set[str]:
    """The scripts of the model's languages, of its lists, and of these texts."""
    samples = list(texts)
    for language in preprocessor.schema.languages:
        try:
            locale = Locale.parse(language.replace("-", "_"))
        except (UnknownLocaleError, ValueError):
            continue  # its data has to speak for it
        samples += locale.languages.values()  # its names for other languages are a sample of its writing
    for entry in preprocessor.schema.entries.values():
        samples += entry.texts()
    return scripts_of(samples)


def trimmed(preprocessor: SchemaPreprocessor, scripts: set[str], special_ids: Iterable[int | None]) -> Trimmed:
    """A text in these scripts is cut into the same subwords as before. In any other, its words are unknown."""
    description = json.loads(preprocessor.words.backend.to_str())
    model = description["model"]
    if model["type"] == "Unigram":
        subwords = {old_id: subword for old_id, (subword, _score) in enumerate(model["vocab"])}
    elif model["type"] == "WordPiece":
        subwords = {old_id: subword for subword, old_id in model["vocab"].items()}
    else:
        raise ValueError(
            f"--trim_vocabulary needs an encoder with a Unigram or WordPiece vocabulary; this one is {model['type']}."
        )

    # Other files and the encoder know the special tokens by number, so no id up to the last of them may move.
    prefix_ids, suffix_ids = preprocessor.words.special_ids
    last_special_id = max(token_id or 0 for token_id in (*prefix_ids, *suffix_ids, *special_ids))
    kept_ids = set(range(last_special_id + 1))
    kept_ids.update(token["id"] for token in description["added_tokens"])
    kept_ids.update(old_id for old_id, subword in subwords.items() if scripts_of([subword]) <= scripts)
    rows = sorted(kept_ids)
    new_ids = {old_id: new_id for new_id, old_id in enumerate(rows)}

    kept_subword_ids = [old_id for old_id in rows if old_id in subwords]
    if model["type"] == "Unigram":
        model["vocab"] = [model["vocab"][old_id] for old_id in kept_subword_ids]
    else:
        model["vocab"] = {subwords[old_id]: new_ids[old_id] for old_id in kept_subword_ids}
    for token in description["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    return Trimmed(Tokenizer.from_str(json.dumps(description)), rows)
