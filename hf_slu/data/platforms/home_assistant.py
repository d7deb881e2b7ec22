"""Home Assistant's sentence files, whose templates `hassil` parses. Rules and lists hold across a language's files."""

import json
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hf_slu.data.languages import named_language
from hf_slu.data.parsing.template_syntax import expansions
from hf_slu.data.parsing.trees import Node, is_json, json_object, json_tree, objects_in, yaml_trees
from hf_slu.data.source import InvalidUtteranceError, Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Choice, Implied, Part, Piece
from hf_slu.languages.typed_libraries import library

_SECTIONS = ("language", "intents", "data", "conversation", "lists", "expansion_rules", "skip_words", "settings")
_SIGNS = re.compile(
    r"^(?:lists|expansion_rules|skip_words) *:|^[ -]*+sentences *:|^conversation: *\n(?: .*\n|\n)*? +intents:", re.M
)
_TRIGGER = re.compile(r"""^[ -]*+(?:trigger|platform) *: *["']?conversation\b""", re.M)
_LANGUAGE = re.compile(r"""^(?:language|\s*\{?\s*"language") *: *["']?([\w-]+)""", re.M)
# Home Assistant fills these lists from the house, and its own files give each a rule of the same name.
_OF_THE_HOUSE = {"name": "device name", "area": "area", "floor": "floor"}
_TYPED = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?|[Tt]rue|[Ff]alse")
_MOST_PARTS, _MOST_LEVELS = 20_000, 60  # of one template, with its rules written out
_NUMBERS_OF_A_RANGE = 24


class _NoRuleError(InvalidUtteranceError):
    pass


def is_home_assistant(source: Source) -> bool:
    if is_json(source):
        intents = json_object(source).get("intents")
        groups = objects_in(list(intents.values())) if isinstance(intents, dict) else []
        return any("sentences" in block for group in groups for block in objects_in(group.get("data")))
    top = set(re.findall(r"^(\w+) *:", source.text, re.M))
    has_signs = _SIGNS.search(source.text) is not None and not top.isdisjoint((*_SECTIONS, "tests"))
    return "nlu" not in top and (has_signs or top == {"language", "responses"} or bool(_TRIGGER.search(source.text)))


def find_language(source: Source) -> None:
    """Only this, until the files of the other languages are set aside."""
    stated = _LANGUAGE.search(source.text)
    source.language = stated[1] if stated else named_language(source.path.parent)


def read_home_assistant(sources: Sequence[Source]) -> None:
    files = [top for one in sources for top in ([json_tree(one)] if is_json(one) else yaml_trees(one)) if top]
    automations = [one for top in files for one in _automations(top)]
    files = [top for top in files if isinstance(top.value, dict) and not (top["triggers"] or top["trigger"])]
    grammar = _Grammar(files, next((source.language for source in sources if source.language), "en"))
    for automation in automations:
        with automation.reading():
            _read_triggers(automation, grammar)
    for top in files:
        source = top.source
        top.note_unused(*(key for key in top.fields() if key not in (*_SECTIONS, "automation")))
        groups = {_unnamed_intent(source): top} if top["data"] else top["intents"].fields()
        for intent, group in groups.items():
            for block in group["data"]:
                with block.reading():
                    grammar.read_block(intent, block, block["sentences"])
        for intent, sentences in top["conversation"]["intents"].fields().items():  # in configuration.yaml
            grammar.read_block(intent, Node(source, sentences.line, "", None), sentences)
        source.note_unlearned(intent for intent, group in groups.items() if not group["data"])


def _automations(top: Node) -> list[Node]:
    """Those of `automations.yaml`, of `configuration.yaml`, or one as the editor shows it."""
    found = top["automation"] or top if isinstance(top.value, dict) else top
    listed = found if isinstance(found.value, list) else [found]
    return [one for one in listed if isinstance(one.value, dict) and not one["blueprint"]]


def _read_triggers(automation: Node, grammar: "_Grammar") -> None:
    """A sentence trigger's intent is its automation's name, and then its own id, by which the actions branch."""
    source, triggers = automation.source, automation["triggers"] or automation["trigger"]
    for trigger in [triggers] if isinstance(triggers.value, dict) else triggers:
        if (trigger["trigger"] or trigger["platform"]).value == "conversation":
            names = [one.text for one in (automation["alias"] or automation["id"], trigger["id"]) if one]
            grammar.read_block(
                ".".join(names) or source.path.stem, Node(source, trigger.line, "", None), trigger["command"]
            )


def _unnamed_intent(source: Source) -> str:
    """Home Assistant's own repository has a folder for each intent, as in `en/HassTurnOn/name_only.yaml`."""
    folder = (source.path.absolute() if isinstance(source.path, Path) else source.path).parent
    if named_language(folder.parent) or folder.name.startswith("Hass"):
        return folder.name
    source.note(f"it names no intent, and is in no intent's folder, so its intent is {source.path.stem!r}")
    return source.path.stem


class _Grammar:
    def __init__(self, files: Sequence[Node], language: str) -> None:
        self._hassil, self._language = library("hassil"), language.partition("-")[0]
        self._rules: Mapping[str, Node] = ChainMap(*(top["expansion_rules"].fields() for top in reversed(files)))
        self._lists = [top["lists"].fields() for top in files]  # those of one name are merged
        self._skipped = [word for top in files for word in top["skip_words"].texts()]
        self._parsed: dict[str, Any] = {}
        self._declared: set[int] = set()  # the ids of lists' nodes
        self._block: Node
        self._room = 0

    def read_block(self, intent: str, block: Node, sentences: Node) -> None:
        source, self._block = block.source, block
        block.note_unused("requires_context", "excludes_context", "name_domains")
        fixed = {"domain": block["inferred_domain"].text} if block["inferred_domain"] else {}
        implied = Implied(fixed | {name: _typed(value) for name, value in block["slots"].fields().items()})
        for sentence in sentences.each():
            with sentence.reading():
                parts = self._template(sentence.text)
                source.at(sentence.line).add_template([implied, *self._with_skip_words(parts)], intent)

    def _with_skip_words(self, parts: Sequence[Part]) -> list[Part]:
        """hassil passes over these anywhere. A model learns to, from one filling in five that has one at an end."""
        if not self._skipped:
            return list(parts)
        word = Choice(tuple((Piece(f" {text} "),) for text in self._skipped))
        return [Choice((*[()] * 6, (word,))), *parts, Choice((*[()] * 14, (word,)))]

    def _template(self, written: str) -> tuple[Part, ...]:
        room, self._room = self._room, _MOST_PARTS
        try:
            return tuple(self._parts(self._parse(written), 0))
        finally:
            self._room = room

    def _parse(self, written: str) -> Any:
        if written not in self._parsed:
            try:
                self._parsed[written] = self._hassil.parse_sentence(written).expression
            except (library("hassil.parser").ParseError, AssertionError, ValueError, RecursionError) as error:
                raise InvalidUtteranceError(f"a bracket is unclosed or stray in {written[:80]!r}") from error
        return self._parsed[written]

    def _parts(self, node: Any, level: int) -> Iterator[Part]:
        kinds, self._room = self._hassil.expression, self._room - 1
        if level > _MOST_LEVELS or self._room < 0:
            raise InvalidUtteranceError(f"its rules refer to themselves, or give it over {_MOST_PARTS:,} parts")
        if isinstance(node, kinds.TextChunk):
            yield Piece(node.original_text)
        elif isinstance(node, kinds.ListReference):
            yield self._blank(node.list_name, node.slot_name, node.get_inline_range())
        elif isinstance(node, kinds.RuleReference):
            yield from self._parts(self._rule(node.rule_name), level + 1)
        elif isinstance(node, kinds.Alternative):
            yield Choice(self._options(node.items, level + 1))
        elif isinstance(node, kinds.Permutation):
            yield Choice(tuple(tuple(self._parts(item, level + 1)) for item in node.items), takes_all=True)
        else:
            for item in node.items:
                yield from self._parts(item, level + 1)

    def _options(self, items: Sequence[Any], level: int) -> tuple[tuple[Part, ...], ...]:
        options, lacks = [], []
        for item in items:
            try:
                options.append(tuple(self._parts(item, level)))
            except _NoRuleError as error:
                lacks.append(error)
        if not options:
            raise lacks[0]
        for lack in lacks:
            self._block.source.note(f"options are left out, since {lack}")
        return tuple(options)

    def _rule(self, name: str) -> Any:
        rule = self._block["expansion_rules"].fields().get(name, self._rules.get(name))
        if rule is None and name not in _OF_THE_HOUSE:
            raise _NoRuleError(f"no file has the rule <{name}>; give a folder that also holds the file that defines it")
        return self._parse(f"{{{name}}}" if rule is None else rule.text)

    def _blank(self, name: str, label: str, inline: tuple[int, int, int] | None) -> Blank:
        source, own = self._block.source, self._block["lists"].fields().get(name)
        found = [lists[name] for lists in self._lists if name in lists] if own is None else [own]
        if inline:
            self._declare_range(source, entity := name, *inline)
        elif not found:
            entity = _OF_THE_HOUSE.get(name, name)
        else:
            entity = name if own is None else f"{name} ({own.source.path.name}:{own.line})"
            for one in (one for one in found if id(one) not in self._declared):
                self._declared.add(id(one))
                self._declare(entity, one)
        bind(source, label, entity)
        return Blank(label, entity)

    def _declare(self, name: str, found: Node) -> None:
        source = found.source
        if span := found["range"]:
            with span.declaring():
                span.note_unused("fractions")
                low, high, step, factor = (_scalar(span[key].value) for key in ("from", "to", "step", "multiplier"))
                step, factor = step or 1, factor or 1
                if not all(type(one) in (int, float) and abs(one) < 1e15 for one in (low, high, step, factor)):
                    raise InvalidUtteranceError("a range needs numbers under `from` and `to`")
                self._declare_range(source, name, int(low), int(high), int(step), factor)
        examples: dict[str, Any] = {}
        for row in found["values"]:
            with row.declaring():
                written, out = (row, None) if isinstance(row.value, str) else (row["in"], _typed(row["out"]))
                if written is not row:
                    row.note_unused("context")
                for text in expansions(self._template(written.text)):
                    examples[text] = text if out is None else out
                    value = examples[text] if isinstance(examples[text], str) else json.dumps(examples[text])
                    source.declare_value(name, value, [text])
        if examples:
            entity = source.declarations.entities[name]
            is_number = all(type(value) in (int, float) for value in examples.values())
            entity.examples.update(examples)
            entity.type, entity.closed = "number" if is_number else None, not is_number

    def _declare_range(self, source: Source, name: str, low: int, high: int, step: int, factor: float = 1) -> None:
        entity = source.declarations.entities[name]
        step = max(1, step)
        count = max(1, (high - low) // step + 1)
        if factor != 1:
            source.note(f"the value of a slot of {name!r} is the number as said, without its multiplier")
        entity.type = "number"
        for at in range(_NUMBERS_OF_A_RANGE):
            number = low + step * ((count - 1) * at // (_NUMBERS_OF_A_RANGE - 1))
            entity.examples[str(number)] = number * factor
            if self._speller and at % 3 == 1:
                words = self._speller.format_number(number).text
                entity.examples[words.replace("-", " ").replace("\u00ad", "")] = number * factor

    @cached_property
    def _speller(self) -> Any:
        engine = library("unicode_rbnf").RbnfEngine
        return engine.for_language(self._language) if self._language in engine.get_supported_languages() else None


def _typed(node: Node) -> Any:
    """YAML's scalars come as texts."""
    if isinstance(node.value, dict):
        return {key: _typed(one) for key, one in node.value.items()}
    if isinstance(node.value, list):
        return list(map(_typed, node))
    return _scalar(node.value) if node.is_bare else node.value


def _scalar(value: Any) -> Any:
    return json.loads(value.lower()) if isinstance(value, str) and _TYPED.fullmatch(value) else value
