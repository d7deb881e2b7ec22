"""YAML as nodes: every scalar stays text and knows its line, and hostile nesting is refused before it is built."""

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
