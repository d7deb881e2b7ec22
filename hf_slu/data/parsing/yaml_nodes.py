"""YAML as nodes: every scalar stays text and knows its line, and hostile nesting is refused before it is built."""

import re

import yaml

from hf_slu.data.source import Source

MAX_DEPTH = 50
MAX_ALIAS_GROWTH = 1_000_000  # characters and nodes that aliases may add in all
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def yaml_documents(source: Source) -> list[yaml.Node]:
    try:
        _check_limits(source)
        return list(yaml.compose_all(source.text, _LOADER))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source.path}:{mark.line + 1}" if mark else str(source.path)
        raise ValueError(f"{place}: not valid YAML: {getattr(error, 'problem', None) or error}.") from error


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
