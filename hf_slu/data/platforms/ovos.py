"""A skill of OpenVoiceOS or Mycroft: its `.intent` and `.entity` files, or the JSON that holds them for translators."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from hf_slu.data.languages import choose_language, named_language
from hf_slu.data.parsing.archives import AnyPath, children
from hf_slu.data.parsing.template_syntax import expansions, parse_template
from hf_slu.data.parsing.trees import json_object, json_tree
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Choice, Part, Piece

_KINDS = (".intent", ".entity")
_OTHER_KINDS = (".dialog", ".voc", ".rx", ".blacklist", ".required")
_RESOURCES = ("locale", "vocab", "res", "intents")
_DIGITS = re.compile(r"(?!#\s+[^#\s]|.*[-=*~]{3})[#\W]*#[#\W]*")  # and no comment
_WILDCARD = re.compile(r"(?<!\S)(?::0|\*)(?!\S)")  # any words, which are no slot
_SPOKEN_DIGITS = re.compile(r"(?<!\S)#+(?!\S)")
_SKIPPED = ("#", "//", "[UNUSED]")  # the last is a translator's blank
# OVOS writes a slot's type before its name, as in `{number:cups}`, and Padacioso after it, as in `{cups:int}`.
_TYPES_BEFORE = {"number": "number", "duration": "duration", "date": "datetime"}
_TYPES_AFTER = {"int": "number", "float": "number", "word": None, "letters": None}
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
        files = [file for code, file in found if code in (chosen, None)]
        vocabulary = _vocabularies(source, {file.stem: file for file in files if file.suffix == ".voc"})
        for file in files:
            if file.suffix in _KINDS:
                _read_lines(part := source.part(file), file.name, part.filled_lines(), vocabulary)
            elif file.suffix in _OTHER_KINDS:
                _read_lines(source, file.name, (), vocabulary)
    elif path.suffix == ".intent":
        _read_lines(source, path.name, source.filled_lines(), _vocabularies(source, {}))
    else:
        for name, lines in json_tree(source).fields().items():
            filled = ((line.line, line.text) for line in lines.each() if line.value is not None)
            _read_lines(source, name, filled, _vocabularies(source, {}))


def _files(folder: AnyPath, language: str | None, levels: int = 7) -> Iterator[tuple[str | None, AnyPath]]:
    """Each with the language of the outermost folder that names one. Outside those, only resources are entered."""
    for path in children(folder):
        if not path.is_dir():
            yield language, path
        elif levels and (language or named_language(path) or path.name in (*_RESOURCES, "entities")):
            yield from _files(path, language or named_language(path), levels - 1)


def _vocabularies(source: Source, files: Mapping[str, AnyPath]) -> Callable[[str], Part]:
    """What `<name>` stands for: any line of `name.voc`."""
    known: dict[str, Choice] = {}

    def choice(written: str, level: int = 0) -> Part:
        if (name := written.strip("<>")) not in known:
            if name not in files or level > 10:
                lack = "refers to itself" if name in files else "is not there; give the skill's folder"
                raise InvalidUtteranceError(f"{name}.voc, for {written}, {lack}")
            lines = (line.strip() for _, line in source.part(files[name]).filled_lines())
            parsed = (
                _parse(one, lambda inner: choice(inner, level + 1)) for one in lines if not one.startswith(_SKIPPED)
            )
            known[name] = Choice(tuple((Piece(text),) for parts in parsed for text in expansions(parts)) or ((),))
        return known[name]

    return choice


def _parse(line: str, blank: Callable[[str], Part]) -> list[Part]:
    return parse_template(re.sub(r"<\w+>", r"{\g<0>}", line), blank)


def _read_lines(source: Source, file_name: str, lines: Lines, vocabulary: Callable[[str], Part]) -> None:
    def blank(written: str) -> Part:
        if written.startswith("<"):
            return vocabulary(written)
        before, _, name = map(str.strip, written.rpartition(":"))
        name, kind = (
            (before, _TYPES_AFTER[name]) if before and name in _TYPES_AFTER else (name, _TYPES_BEFORE.get(before))
        )
        bind(source, name, entity := f"builtin.{kind}" if kind else name)
        return Blank(name, entity)

    file = PurePosixPath(file_name.replace("\\", "/"))
    if file.suffix in _OTHER_KINDS:
        return source.note("dialogs, blacklists, and the keywords and patterns of Adapt's intents, are not used")
    if file.suffix not in _KINDS:
        return source.note(f"{file_name!r} is no .intent or .entity file, and is not used")
    for number, line in lines:
        line = re.sub(r"\{\{([^{}]+)\}\}", r"{\1}", line.strip())
        if file.suffix == ".entity" and _DIGITS.fullmatch(line):
            source.at(number).note_first("in an entity's line that has only # and signs, each # is a digit")
            examples = source.declarations.entities[file.stem].examples
            for digits in ("2519", "7304", "4862"):
                examples["".join(digits[at % 4] if mark == "#" else mark for at, mark in enumerate(line))] = None
        elif not line or line.startswith(_SKIPPED):
            continue
        elif file.suffix == ".entity":
            with source.declaring(number):
                for text in expansions(_parse(line, blank)):
                    source.declare_value(file.stem, text)
                    source.declarations.entities[file.stem].examples[text] = None
        else:
            with source.at(number):
                if _WILDCARD.search(line):
                    source.note_first("the wildcards :0 and * are left out of the templates")
                line = _SPOKEN_DIGITS.sub(lambda marks: f"({'|'.join(one * len(marks[0]) for one in '1257')})", line)
                source.add_template(_parse(_WILDCARD.sub("", line), blank), file.stem)
    return None
