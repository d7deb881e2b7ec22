"""The reader of a LUIS app that was exported as JSON."""

from collections.abc import Iterator

from hf_slu.assistant.data.parsing.offsets import Marked, placed
from hf_slu.assistant.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.assistant.data.platforms.export_fields import optional_text, sampled_annotations
from hf_slu.assistant.data.schemas.matching import ListMatcher
from hf_slu.assistant.data.schemas.system_types import bind
from hf_slu.assistant.data.source import Source
from hf_slu.assistant.data.templates.template_syntax import parse_template
from hf_slu.core.data.utterance import Blank, Slot

_PREBUILT_PREFIX = "builtin."
_FALLBACK_INTENT = "None"  # every app has it, and it needs no examples


def is_luis(source: Source) -> bool:
    """An app is known by its schema's version, or by the `startPos` of its annotations."""
    document = json_object(source)
    if "luis_schema_version" in document:
        return True
    return any("startPos" in annotation for annotation in sampled_annotations(document.get("utterances")))


def read_luis(source: Source) -> None:
    """Read the entities, the utterances and the patterns."""
    document = json_tree(source)
    if str(document["luis_schema_version"].value).startswith("1."):
        raise ValueError(f"{source.path}: version 1 of LUIS's schema counts its own tokens. Export the app again.")
    source.language = optional_text(document["culture"])
    app = _App(document)
    for utterance in document["utterances"]:
        with utterance.reading():
            app.read_utterance(utterance)
    for pattern in document["patterns"]:
        with pattern.reading():
            app.read_pattern(pattern)
    document.note_unused("regex_features")
    intent_names = [intent.get("name") for intent in objects_in(document["intents"].plain())]
    source.note_unlearned(name for name in intent_names if isinstance(name, str) and name != _FALLBACK_INTENT)
    app.note_unmarked_prebuilts()


class _App:
    """An app's entities, which are declared when it is made, and with which its examples are read."""

    def __init__(self, document: Node) -> None:
        self._source = document.source
        # An entity may take its values from another one, such as a list or a prebuilt.
        self._base_entities: dict[str, str] = {}
        prebuilts = [_name_of(prebuilt) for prebuilt in document["prebuiltEntities"]]
        for name in (*prebuilts, *document["bing_entities"].texts()):
            self._base_entities[name] = _PREBUILT_PREFIX + name
        self._matcher = ListMatcher(self._source, self._declare_lists_and_patterns(document))
        for entity in document["entities"]:
            self._find_base_entities(entity)
        for composite in document["composites"]:
            children = list(composite["children"])
            if len(children) == 1:  # as `From` holds an `Airport`
                base_entity = self._base_of(_name_of(children[0]))
                self._base_entities[composite["name"].text] = base_entity
        for phrase_list in (*document["phraselists"], *document["model_features"]):
            with phrase_list.declaring():
                phrases = [phrase.strip() for phrase in phrase_list["words"].text.split(",") if phrase.strip()]
                self._source.declare(phrase_list["name"].text, {"values": phrases})

    def read_utterance(self, utterance: Node) -> None:
        """Add an utterance with its annotations, and with the matches of lists and patterns, which LUIS leaves out."""
        text = utterance["text"].text
        spans = [span for annotation in utterance["entities"] for span in self._spans(annotation)]
        slots = placed(self._source, text, spans)
        innermost = _innermost(slots)
        if len(innermost) < len(slots):
            self._source.note_first("of entities inside one another, the innermost are used")
        intent = optional_text(utterance["intent"])
        self._source.add_spans(text, self._matcher.completed(text, innermost), intent)

    def read_pattern(self, pattern: Node) -> None:
        """Add a pattern as a template."""
        parts = parse_template((pattern["pattern"] or pattern["text"]).text, self._blank)
        self._source.add_template(parts, pattern["intent"].text)

    def note_unmarked_prebuilts(self) -> None:
        """LUIS finds a prebuilt without examples. A tagger cannot, so the user is told."""
        bound = {entity for entities in self._source.declarations.entity_of.values() for entity in entities}
        unbound = set(self._base_entities.values()) - bound
        prebuilts = sorted(name.removeprefix(_PREBUILT_PREFIX) for name in unbound if name.startswith(_PREBUILT_PREFIX))
        if prebuilts:
            self._source.note(
                f"no example marks the prebuilt {', '.join(prebuilts)}; label some, or they will not be found"
            )

    def _declare_lists_and_patterns(self, document: Node) -> list[str]:
        """Declare the list entities and the regex entities, and return their names."""
        names = []
        for entity in document["closedLists"]:
            name = entity["name"].text
            names.append(name)
            for row in entity["subLists"]:
                with row.declaring():
                    self._source.declare_value(name, row["canonicalForm"].text, row["list"].texts(), closed=True)
        for entity in document["regex_entities"]:
            name = entity["name"].text
            names.append(name)
            with entity.declaring():
                self._source.declare(name, {"pattern": entity["regexPattern"].text})
        return names

    def _find_base_entities(self, entity: Node, parent_prefix: str = "") -> None:
        """A learned entity takes the values of the one that it is an instance of, or that it requires as a feature."""
        if not isinstance(entity.value, dict):  # old versions list children by name alone
            return
        name = parent_prefix + entity["name"].text
        required_features = [feature["modelName"] for feature in entity["features"] if feature["isRequired"]]
        bases = [base for base in (entity["instanceOf"], *required_features) if base]
        if bases:
            self._base_entities[name] = self._base_of(bases[0].text)
        for child in entity["children"]:
            self._find_base_entities(child, f"{name}.")

    def _spans(self, annotation: Node, parent_prefix: str = "") -> Iterator[Marked]:
        """Yield an annotation's span, and then those of its children, which are named `parent.child`."""
        name = parent_prefix + annotation["entity"].text.replace("::", ".")
        label = self._bound_label(name, optional_text(annotation["role"]))
        start = annotation["startPos"].number
        end = annotation["endPos"].number + 1  # LUIS counts the last character in
        yield Marked(Slot(start, end, label))
        for child in annotation["children"]:
            yield from self._spans(child, f"{name}.")

    def _blank(self, written: str) -> Blank:
        """A pattern writes `{entity}`, `{@entity}`, `{entity:role}` or `{parent::child}`."""
        name, _, role = written.removeprefix("@").replace("::", ".").partition(":")
        return Blank(self._bound_label(name, role), self._base_of(name))

    def _bound_label(self, name: str, role: str | None) -> str:
        """Return the slot label for an entity in a role, and record whose values it takes."""
        label = f"{name}.{role}" if role else name
        bind(self._source, label, self._base_of(name))
        return label

    def _base_of(self, name: str) -> str:
        return self._base_entities.get(name, name)


def _name_of(entity: Node) -> str:
    """Old versions write an entity as its name alone."""
    return entity.text if isinstance(entity.value, str) else entity["name"].text


def _innermost(slots: list[Slot]) -> list[Slot]:
    """Drop each slot that has another inside it. Of slots with the same span, the last one stays."""
    slot_by_span = {}
    for slot in slots:
        if not any(_is_inside(other, slot) for other in slots):
            slot_by_span[slot.start, slot.end] = slot
    return list(slot_by_span.values())


def _is_inside(inner: Slot, outer: Slot) -> bool:
    has_same_span = inner.start == outer.start and inner.end == outer.end
    return outer.start <= inner.start and inner.end <= outer.end and not has_same_span
