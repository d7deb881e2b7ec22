"""YAML as nodes: every scalar stays text and knows its line, and hostile nesting is refused before it is built."""

import json
import re

import yaml

from hf_slu.data.source import Source

MAX_DEPTH = 50
MAX_ALIAS_GROWTH = 1_000_000  # characters and nodes that aliases may add in all
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_QUOTED = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
_ESCAPED_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_RAW_IN_JSON_ONLY = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def yaml_documents(source: Source) -> list[yaml.Node]:
    if _ESCAPED_PAIR.search(source.text) or _RAW_IN_JSON_ONLY.search(source.text):
        source.text = _QUOTED.sub(_as_yaml_writes, source.text)
    try:
        _check_limits(source)
        return list(yaml.compose_all(source.text, _LOADER))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source.path}:{mark.line + 1}" if mark else str(source.path)
        raise ValueError(f"{place}: not valid YAML: {getattr(error, 'problem', None) or error}.") from error


def _as_yaml_writes(quoted: re.Match[str]) -> str:
    """JSON's strings are YAML's, but for an emoji escaped as two halves, and some characters that JSON leaves raw."""
    text = _ESCAPED_PAIR.sub(lambda pair: pair[0] if len(pair[0]) == 2 else json.loads(f'"{pair[0]}"'), quoted[0])
    is_json = re.match(r"\s*\{", quoted.string)
    return _RAW_IN_JSON_ONLY.sub(lambda raw: f"\\u{ord(raw[0]):04x}", text) if is_json else text


def yaml_lines(source: Source) -> list[str]:
    """The lines as YAML counts them."""
    return re.split("[\n\x85\u2028\u2029]", source.text)


def rest_of_line(source: Source, node: yaml.Node) -> str:
    return "".join(source.once(yaml_lines)[node.end_mark.line : node.end_mark.line + 1])[
        node.end_mark.column :
    ].rstrip()


def whole_scalar(source: Source, node: yaml.ScalarNode) -> str:
    """An example's text. YAML ends an unquoted one at ` #`, though `room #5` holds no comment."""
    rest = "" if node.style or not node.value else rest_of_line(source, node)
    if re.match(r"\s+#\d", rest):
        source.at(node.end_mark.line + 1).note_first(
            "a # before a digit is read as text, though YAML would end it there"
        )
        return str(node.value + rest)
    if re.match(r"\s+#", rest):
        source.at(node.end_mark.line + 1).note_first("YAML cuts an unquoted text at ` #`, and the rest is a comment")
    return str(node.value)


def _check_limits(source: Source) -> None:
    sizes: dict[str | None, int] = {}  # of each anchor, expanded
    opened: list[tuple[str | None, int]] = []
    size = growth = 0
    for event in yaml.parse(source.text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = MAX_ALIAS_GROWTH + 1  # an alias inside its own anchor never ends
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value)
            size += 1 + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            size, growth = size + sizes.get(event.anchor, 0), growth + sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH or growth > MAX_ALIAS_GROWTH:
            limit = (
                f"nesting passes {MAX_DEPTH} levels"
                if len(opened) > MAX_DEPTH
                else f"aliases expand past {MAX_ALIAS_GROWTH:,} characters"
            )
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise ValueError(f"{source.path}:{line}: {limit}, which is the limit.")
