"""A skill of OpenVoiceOS or Mycroft: its `.intent` and `.entity` files, or the JSON that holds them for translators."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from hf_slu.data.languages import choose_language, named_language
from hf_slu.data.parsing.archives import AnyPath, children
from hf_slu.data.parsing.template_syntax import expansions, parse_template
from hf_slu.data.parsing.trees import json_object, json_tree
from hf_slu.data.source import Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Part

_KINDS = (".intent", ".entity")
_OTHER_KINDS = (".dialog", ".voc", ".rx")
_RESOURCES = ("locale", "vocab", "res", "intents")
_DIGITS = re.compile(r"[#\W]*#[#\W]*")
_WILDCARD = re.compile(r"(?<!\S)(?::0|\*)(?!\S)")  # any words, which are no slot
Lines = Iterable[tuple[int, str]]


def is_ovos(source: Source) -> bool:
    if source.path.is_dir():
        return _holds_intents(source.path)
    keys = [key for key, lines in json_object(source).items() if isinstance(lines, list)]
    return source.path.suffix == ".intent" or 2 * sum(key.endswith(_KINDS + _OTHER_KINDS) for key in keys) > len(keys)


def _holds_intents(folder: AnyPath, levels: int = 4) -> bool:
    paths = children(folder) if levels else []
    inner = (path for path in paths if path.name in _RESOURCES or named_language(path))
    return any(path.suffix == ".intent" for path in paths) or any(_holds_intents(path, levels - 1) for path in inner)


def read_ovos(source: Source) -> None:
    path = source.path
    source.language = next(filter(None, map(named_language, (path, path.parent, path.parent.parent))), None)
    if path.is_dir():
        found = list(_files(path, source.language))
        languages = {code for code, file in found if code and file.suffix == ".intent"}
        chosen = choose_language(source, languages) if languages else None
        for file in (file for code, file in found if code in (chosen, None)):
            if file.suffix in _KINDS:
                _read_lines(part := source.part(file), file.name, part.filled_lines())
            elif file.suffix in _OTHER_KINDS:
                _read_lines(source, file.name, ())
    elif path.suffix == ".intent":
        _read_lines(source, path.name, source.filled_lines())
    else:
        for name, lines in json_tree(source).fields().items():
            _read_lines(source, name, ((line.line, line.text) for line in lines.each() if line.value is not None))


def _files(folder: AnyPath, language: str | None, levels: int = 7) -> Iterator[tuple[str | None, AnyPath]]:
    """Each with the language of the outermost folder that names one. Outside those, only resources are entered."""
    for path in children(folder):
        if not path.is_dir():
            yield language, path
        elif levels and (language or named_language(path) or path.name in (*_RESOURCES, "entities")):
            yield from _files(path, language or named_language(path), levels - 1)


def _read_lines(source: Source, file_name: str, lines: Lines) -> None:
    def blank(written: str) -> Part:
        name, _, kind = map(str.strip, written.partition(":"))
        bind(source, name, entity := "builtin.number" if kind in ("int", "float") else name)
        return Blank(name, entity)

    file = PurePosixPath(file_name.replace("\\", "/"))
    if file.suffix in _OTHER_KINDS:
        return source.note("dialogs, and the keywords and patterns of Adapt's intents, are not used")
    if file.suffix not in _KINDS:
        return source.note(f"{file_name!r} is no .intent or .entity file, and is not used")
    for number, line in lines:
        line = re.sub(r"\{\{([^{}]+)\}\}", r"{\1}", line.strip())
        if file.suffix == ".entity" and _DIGITS.fullmatch(line):
            examples = source.declarations.entities[file.stem].examples
            for digits in ("2519", "7304", "4862"):
                examples["".join(digits[at % 4] if mark == "#" else mark for at, mark in enumerate(line))] = None
        elif not line or line.startswith(("#", "//", "[UNUSED]")):  # the last is a translator's blank
            continue
        elif file.suffix == ".entity":
            with source.declaring(number):
                for text in expansions(parse_template(line, blank)):
                    source.declare_value(file.stem, text)
                    source.declarations.entities[file.stem].examples[text] = None
        else:
            with source.at(number):
                if _WILDCARD.search(line):
                    source.note_first("the wildcards :0 and * are left out of the templates")
                source.add_template(parse_template(_WILDCARD.sub("", line), blank), file.stem)
    return None
