"""A language is a data file, `CODE.toml` in this folder. `root.toml` explains the tables."""

import tomllib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from hf_slu.assistant.languages.language_conventions import check_language
from hf_slu.assistant.languages.language_texts import language_text


@lru_cache(maxsize=64)
def language_data(code: str) -> Mapping[str, Any]:
    """The file of a code's language (`de-CH` has `de.toml`), or nothing where there is none."""
    return tomllib.loads(language_text(code.partition("-")[0]))


def check_languages(written: str) -> tuple[str, ...]:
    """The BCP 47 forms of codes with commas between them: `en, de_ch` gives `en` and `de-CH`."""
    codes = written.split(",") if isinstance(written, str) else [written]  # `check_language` refuses what is no text
    return tuple(dict.fromkeys(map(check_language, codes)))
