"""YAML as nodes: every scalar stays text and knows its line, and hostile nesting is refused before it is built."""

import json
import re

import yaml

from hf_slu.assistant.data.source import Source

MAX_DEPTH = 50  # documents are built and read by recursion
MAX_ALIAS_GROWTH = 1_000_000  # the characters and nodes that all of a file's aliases may add to it
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DOUBLE_QUOTED = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
# An escaped backslash is matched too, so that a `u` after it is not taken for the start of an escape.
_ESCAPED_SURROGATE_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_UNESCAPED_IN_JSON_ONLY = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def yaml_documents(source: Source) -> list[yaml.Node]:
    """Parse a file into one PyYAML node for each of its documents."""
    if _ESCAPED_SURROGATE_PAIR.search(source.text) or _UNESCAPED_IN_JSON_ONLY.search(source.text):
        source.text = _DOUBLE_QUOTED.sub(_json_string_as_yaml, source.text)
    try:
        _check_limits(source)
        return list(yaml.compose_all(source.text, _LOADER))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source.path}:{mark.line + 1}" if mark else str(source.path)
        cause = getattr(error, "problem", None) or error
        raise ValueError(f"{place}: not valid YAML: {cause}.") from error


def _json_string_as_yaml(quoted: re.Match[str]) -> str:
    """A JSON string is valid YAML, except for an emoji escaped as two halves and some unescaped control characters."""
    text = _ESCAPED_SURROGATE_PAIR.sub(_unescape_surrogate_pair, quoted[0])
    file_is_json = re.match(r"\s*\{", quoted.string)
    if not file_is_json:
        return text
    return _UNESCAPED_IN_JSON_ONLY.sub(lambda character: f"\\u{ord(character[0]):04x}", text)


def _unescape_surrogate_pair(match: re.Match[str]) -> str:
    is_escaped_backslash = match[0] == "\\\\"
    return match[0] if is_escaped_backslash else json.loads(f'"{match[0]}"')


def yaml_lines(source: Source) -> list[str]:
    """Split the file into lines as YAML counts them."""
    return re.split("[\n\x85\u2028\u2029]", source.text)


def rest_of_line(source: Source, node: yaml.Node) -> str:
    """Return what follows a node on its last line, which YAML takes for a comment."""
    lines = source.once(yaml_lines)
    end = node.end_mark
    if end.line >= len(lines):
        return ""
    return lines[end.line][end.column :].rstrip()


def whole_scalar(source: Source, node: yaml.ScalarNode) -> str:
    """Return an example's text. YAML ends an unquoted text at ` #`, although `room #5` holds no comment."""
    text = str(node.value)
    is_unquoted = not node.style
    if not (is_unquoted and text):
        return text
    rest = rest_of_line(source, node)
    line = node.end_mark.line + 1
    if re.match(r"\s+#\d", rest):
        source.at(line).note_first("a # before a digit is read as text, though YAML would end it there")
        return text + rest
    if re.match(r"\s+#", rest):
        source.at(line).note_first("YAML cuts an unquoted text at ` #`, and the rest is a comment")
    return text


def _check_limits(source: Source) -> None:
    """Measure the document from the parser's events, which neither recurse nor expand an alias."""
    anchor_sizes: dict[str | None, int] = {}  # with the aliases inside each anchor expanded
    open_collections: list[tuple[str | None, int]] = []  # each one's anchor, and the size before it
    size = 0
    alias_growth = 0
    for event in yaml.parse(source.text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            anchor_sizes[event.anchor] = MAX_ALIAS_GROWTH + 1  # an alias inside its own anchor never ends
            size += 1
            if len(open_collections) > MAX_DEPTH:
                raise _over_limit(source, event, f"nesting passes {MAX_DEPTH} levels")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = open_collections.pop()
            anchor_sizes[anchor] = size - size_before
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = 1 + len(event.value)
            size += 1 + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            expanded_size = anchor_sizes.get(event.anchor, 0)
            size += expanded_size
            alias_growth += expanded_size
            if alias_growth > MAX_ALIAS_GROWTH:
                raise _over_limit(source, event, f"aliases expand past {MAX_ALIAS_GROWTH:,} characters")


def _over_limit(source: Source, event: yaml.Event, cause: str) -> ValueError:
    line = event.start_mark.line + 1 if event.start_mark else 1
    return ValueError(f"{source.path}:{line}: {cause}, which is the limit.")
