"""A LUIS app, exported as JSON."""

from collections.abc import Iterator

from hf_slu.data.matching import ListMatcher
from hf_slu.data.parsing.offsets import Marked, placed
from hf_slu.data.parsing.template_syntax import parse_template
from hf_slu.data.parsing.trees import Node, json_object, json_tree, objects_in
from hf_slu.data.source import Source
from hf_slu.data.system_types import bind
from hf_slu.data.utterance import Blank, Slot


def is_luis(source: Source) -> bool:
    document = json_object(source)
    spans = (span for one in objects_in(document.get("utterances"))[:200] for span in objects_in(one.get("entities")))
    return "luis_schema_version" in document or any("startPos" in span for span in spans)


def read_luis(source: Source) -> None:
    top = json_tree(source)
    if str(top["luis_schema_version"].value).startswith("1."):
        raise ValueError(f"{source.path}: version 1 of LUIS's schema counts its own tokens. Export the app again.")
    source.language = top["culture"].text if top["culture"] else None
    app = _App(top)
    for utterance in top["utterances"]:
        with utterance.reading():
            app.read_utterance(utterance)
    for pattern in top["patterns"]:
        with pattern.reading():
            parts = parse_template((pattern["pattern"] or pattern["text"]).text, app.blank)
            source.add_template(parts, pattern["intent"].text)
    top.note_unused("regex_features")
    names = (one.get("name") for one in objects_in(top["intents"].plain()))
    source.note_unlearned(name for name in names if isinstance(name, str) and name != "None")
    prebuilt = set(app.types.values()) - {name for names in source.declarations.entity_of.values() for name in names}
    if unmarked := sorted(name.removeprefix("builtin.") for name in prebuilt if name.startswith("builtin.")):
        source.note(f"no example marks the prebuilt {', '.join(unmarked)}; label some, or they will not be found")


class _App:
    def __init__(self, top: Node) -> None:
        self.source = top.source
        prebuilt = [one.text if isinstance(one.value, str) else one["name"].text for one in top["prebuiltEntities"]]
        self.types = {name: f"builtin.{name}" for name in (*prebuilt, *top["bing_entities"].texts())}
        self.matcher = ListMatcher(self.source, list(self._declare_lists(top)))
        for entity in top["entities"]:
            self._find_types(entity, "")
        for composite in top["composites"]:
            if len(children := list(composite["children"])) == 1:  # as `From` holds an `Airport`
                child = (children[0] if isinstance(children[0].value, str) else children[0]["name"]).text
                self.types[composite["name"].text] = self.types.get(child, child)
        for phrases in (*top["phraselists"], *top["model_features"]):
            with phrases.declaring():
                words = [word.strip() for word in phrases["words"].text.split(",") if word.strip()]
                self.source.declare(phrases["name"].text, {"values": words})

    def read_utterance(self, utterance: Node) -> None:
        text = utterance["text"].text
        slots = placed(
            self.source, text, [span for entity in utterance["entities"] for span in self._spans(entity, "")]
        )
        inner = [
            one
            for one in slots
            if not any(one.start <= other.start and other.end <= one.end and one[:2] != other[:2] for other in slots)
        ]
        inner = list({slot[:2]: slot for slot in inner}.values())
        if len(inner) < len(slots):
            self.source.note_first("of entities inside one another, the innermost are used")
        intent = utterance["intent"].text if utterance["intent"] else None
        self.source.add_spans(text, self.matcher.completed(text, inner), intent)

    def blank(self, written: str) -> Blank:
        """A pattern's `{entity:role}`."""
        name, _, role = written.removeprefix("@").replace("::", ".").partition(":")
        return Blank(self._label(name, role), self.types.get(name, name))

    def _declare_lists(self, top: Node) -> Iterator[str]:
        for entity in top["closedLists"]:
            yield (name := entity["name"].text)
            for row in entity["subLists"]:
                with row.declaring():
                    self.source.declare_value(name, row["canonicalForm"].text, row["list"].texts(), closed=True)
        for entity in top["regex_entities"]:
            yield (name := entity["name"].text)
            with entity.declaring():
                self.source.declare(name, {"pattern": entity["regexPattern"].text})

    def _find_types(self, entity: Node, parent: str) -> None:
        """A learned entity takes the values of the one that it is an instance of, or requires as a feature."""
        if isinstance(entity.value, dict):  # old versions list children by name alone
            name = parent + entity["name"].text
            required = [one["modelName"] for one in entity["features"] if one["isRequired"]]
            if model := next(filter(None, [entity["instanceOf"], *required]), None):
                self.types[name] = self.types.get(model.text, model.text)
            for child in entity["children"]:
                self._find_types(child, f"{name}.")

    def _spans(self, entity: Node, parent: str) -> Iterator[Marked]:
        name = parent + entity["entity"].text.replace("::", ".")
        label = self._label(name, entity["role"].text if entity["role"] else "")
        yield Marked(Slot(entity["startPos"].number, entity["endPos"].number + 1, label))
        for child in entity["children"]:
            yield from self._spans(child, f"{name}.")

    def _label(self, name: str, role: str) -> str:
        label = f"{name}.{role}" if role else name
        bind(self.source, label, self.types.get(name, name))
        return label
