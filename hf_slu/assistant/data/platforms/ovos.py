"""The reader of a skill of OpenVoiceOS or Mycroft.

A skill has a template on each line of its `.intent` files, and a value on each line of its `.entity` files. It may
also come as the JSON that holds those files for translators.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import cycle
from pathlib import PurePosixPath

from hf_slu.assistant.data.languages import choose_language, named_language
from hf_slu.assistant.data.parsing.archives import AnyPath, children
from hf_slu.assistant.data.parsing.trees import json_object, json_tree
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.data.templates.template_syntax import expansions, parse_template
from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Blank, Choice, Part, Piece

_USED_SUFFIXES = (".intent", ".entity")
_UNUSED_SUFFIXES = (".dialog", ".voc", ".rx", ".blacklist", ".required")
_RESOURCE_FOLDERS = ("locale", "vocab", "res", "intents")
# These limits end a walk through a loop of links, and a `.voc` file that refers to itself.
_LEVELS_SEARCHED = 4
_LEVELS_READ = 7
_MAX_VOCABULARY_DEPTH = 10

_SKIPPED_LINE_STARTS = ("#", "//", "[UNUSED]")  # the last is a translator's blank
_VOCABULARY_REFERENCE = re.compile(r"<\w+>")
_DOUBLE_BRACES = re.compile(r"\{\{([^{}]+)\}\}")
_WILDCARD = re.compile(r"(?<!\S)(?::0|\*)(?!\S)")  # any words, which are no slot

# A `#` stands for a digit, in an entity's line such as `##:##` and in a word of a template.
_DIGIT_MASK = re.compile(r"(?!#\s+[^#\s]|.*[-=*~]{3})[#\W]*#[#\W]*")  # the lookahead rules out comments
_DIGIT_WORD = re.compile(r"(?<!\S)#+(?!\S)")
_DIGITS_FOR_MASKS = ("2519", "7304", "4862")  # between them, they show every digit
_DIGITS_FOR_WORDS = "1257"  # any few would do

# OVOS writes a slot's type before its name, as in `{number:cups}`, and Padacioso after it, as in `{cups:int}`.
_TYPES_BEFORE = {"number": "number", "duration": "duration", "date": "datetime"}
_TYPES_AFTER = {"int": "number", "float": "number", "word": None, "letters": None}


def is_ovos(source: Source) -> bool:
    """A JSON file counts if most of its lists are named as a skill's files are."""
    if source.path.is_dir():
        return _holds_intent_files(source.path, _LEVELS_SEARCHED)
    list_names = [key for key, value in json_object(source).items() if isinstance(value, list)]
    file_names = [name for name in list_names if name.endswith(_USED_SUFFIXES + _UNUSED_SUFFIXES)]
    return source.path.suffix == ".intent" or 2 * len(file_names) > len(list_names)


def _holds_intent_files(folder: AnyPath, levels: int) -> bool:
    if levels == 0:
        return False
    paths = children(folder)
    if any(path.suffix == ".intent" for path in paths):
        return True
    subfolders = (path for path in paths if path.name in _RESOURCE_FOLDERS or named_language(path))
    return any(_holds_intent_files(subfolder, levels - 1) for subfolder in subfolders)


def read_ovos(source: Source) -> None:
    """Read a skill's folder, one `.intent` file, or the translators' JSON."""
    path = source.path
    source.language = named_language(path) or named_language(path.parent) or named_language(path.parent.parent)
    if path.is_dir():
        _read_folder(source)
    elif path.suffix == ".intent":
        _read_file(source, path.name, source.filled_lines(), _Vocabularies(source, {}))
    else:
        for file_name, lines in json_tree(source).fields().items():
            numbered_lines = ((line.line, line.text) for line in lines.each() if line.value is not None)
            _read_file(source, file_name, numbered_lines, _Vocabularies(source, {}))


def _read_folder(source: Source) -> None:
    all_files = list(_files_with_languages(source.path, source.language, _LEVELS_READ))
    languages = {language for language, file in all_files if language and file.suffix == ".intent"}
    chosen_language = choose_language(source, languages) if languages else None
    files = [file for language, file in all_files if language in (chosen_language, None)]
    vocabularies = _Vocabularies(source, {file.stem: file for file in files if file.suffix == ".voc"})
    for file in files:
        if file.suffix in _USED_SUFFIXES:
            part = source.part(file)
            _read_file(part, file.name, part.filled_lines(), vocabularies)
        elif file.suffix in _UNUSED_SUFFIXES:
            _note_unused_files(source)


def _files_with_languages(folder: AnyPath, language: str | None, levels: int) -> Iterator[tuple[str | None, AnyPath]]:
    """Yield each file with the language of the outermost folder that names one.

    Outside a language's folder, only the folders of resources are entered.
    """
    for path in children(folder):
        if not path.is_dir():
            yield language, path
        elif levels > 0:
            inner_language = language or named_language(path)
            if inner_language or path.name in (*_RESOURCE_FOLDERS, "entities"):
                yield from _files_with_languages(path, inner_language, levels - 1)


class _Vocabularies:
    """The `.voc` files of a skill. In a template, `<name>` stands for any line of `name.voc`."""

    def __init__(self, source: Source, files: Mapping[str, AnyPath]) -> None:
        self._source = source
        self._files = files
        self._choices: dict[str, Choice] = {}

    def choice(self, reference: str, depth: int = 0) -> Choice:
        """Return the choice of texts that a reference such as `<name>` stands for."""
        name = reference.strip("<>")
        if name not in self._choices:
            if name not in self._files:
                raise InvalidUtteranceError(f"{name}.voc, for {reference}, is not there; give the skill's folder")
            if depth > _MAX_VOCABULARY_DEPTH:
                raise InvalidUtteranceError(f"{name}.voc, for {reference}, refers to itself")
            options = tuple((Piece(text),) for text in self._texts(self._files[name], depth))
            self._choices[name] = Choice(options or ((),))  # an empty file gives one empty option
        return self._choices[name]

    def _texts(self, file: AnyPath, depth: int) -> list[str]:
        texts = []
        for _, line in self._source.part(file).filled_lines():
            line = line.strip()
            if not line.startswith(_SKIPPED_LINE_STARTS):
                texts += expansions(_parse(line, partial(self.choice, depth=depth + 1)))
        return texts


def _read_file(source: Source, file_name: str, lines: Iterable[tuple[int, str]], vocabularies: _Vocabularies) -> None:
    """Read the numbered lines of one file. Its name is that of the intent or the entity."""
    file = PurePosixPath(file_name.replace("\\", "/"))
    if file.suffix in _UNUSED_SUFFIXES:
        _note_unused_files(source)
        return
    if file.suffix not in _USED_SUFFIXES:
        source.note(f"{file_name!r} is no .intent or .entity file, and is not used")
        return
    part_in_braces = partial(_part_in_braces, source, vocabularies)
    for number, line in lines:
        line = _DOUBLE_BRACES.sub(r"{\1}", line.strip())
        if file.suffix == ".entity" and _DIGIT_MASK.fullmatch(line):
            source.at(number).note_first("in an entity's line that has only # and signs, each # is a digit")
            for digits in _DIGITS_FOR_MASKS:
                source.declarations.entities[file.stem].examples[_filled_mask(line, digits)] = None
        elif not line or line.startswith(_SKIPPED_LINE_STARTS):
            continue
        elif file.suffix == ".entity":
            with source.declaring(number):
                for text in expansions(_parse(line, part_in_braces)):
                    source.declare_value(file.stem, text)
                    source.declarations.entities[file.stem].examples[text] = None
        else:
            with source.at(number):
                if _WILDCARD.search(line):
                    source.note_first("the wildcards :0 and * are left out of the templates")
                template = _WILDCARD.sub("", _DIGIT_WORD.sub(_choice_of_numbers, line))
                source.add_template(_parse(template, part_in_braces), file.stem)


def _note_unused_files(source: Source) -> None:
    source.note("dialogs, blacklists, and the keywords and patterns of Adapt's intents, are not used")


def _parse(line: str, part_in_braces: Callable[[str], Part]) -> list[Part]:
    """Each `<vocabulary>` is put in braces first, so that the shared syntax hands it to `part_in_braces`."""
    return parse_template(_VOCABULARY_REFERENCE.sub(r"{\g<0>}", line), part_in_braces)


def _part_in_braces(source: Source, vocabularies: _Vocabularies, written: str) -> Part:
    """What stands in braces is a `<vocabulary>`, or a slot that may have a type."""
    if written.startswith("<"):
        return vocabularies.choice(written)
    before_colon, _, after_colon = map(str.strip, written.rpartition(":"))
    if before_colon and after_colon in _TYPES_AFTER:
        label = before_colon
        type_name = _TYPES_AFTER[after_colon]
    else:
        label = after_colon
        type_name = _TYPES_BEFORE.get(before_colon)
    entity = f"builtin.{type_name}" if type_name else label
    bind(source, label, entity)
    return Blank(label, entity)


def _filled_mask(mask: str, digits: str) -> str:
    """Turn `##:##` and `2519` into `25:92`."""
    return "".join(digit if character == "#" else character for character, digit in zip(mask, cycle(digits)))


def _choice_of_numbers(digit_word: re.Match[str]) -> str:
    """Turn `##` into `(11|22|55|77)`."""
    numbers = [digit * len(digit_word[0]) for digit in _DIGITS_FOR_WORDS]
    return f"({'|'.join(numbers)})"
