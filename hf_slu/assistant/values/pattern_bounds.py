"""Compiling a user's regular expression within bounded memory.

`regex` can limit the time of a match, but neither what it allocates as it unrolls counted repeats, nor a recursion that
reads nothing. Both show in the tree that its own parser makes, so no syntax is known here.
"""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import regex

from hf_slu.core.text.memo import Memo

_LONGEST_PATTERN = 10_000  # characters
_CACHE_BYTES = 32_000_000
_MOST_NODES = 200_000  # of 100 to 250 bytes each
_core: Any = regex._regex_core  # the library has no public way to a pattern's tree
Node = Any  # of that tree
_CHARACTERS = (_core.Character, _core.Any, _core.Range, _core.Property, _core.SetBase)


class LargePatternError(ValueError):
    """A pattern that is valid, but would take too much memory."""


def check_pattern(pattern: str, most_nodes: int = _MOST_NODES) -> None:
    """Raises if compiling the pattern would make more nodes than that, or if matching it might never return."""
    if len(pattern) > _LONGEST_PATTERN:
        raise LargePatternError(f"it passes {_LONGEST_PATTERN:,} characters")
    tree, info = _parsed(pattern)
    tree.fix_groups(pattern, False, False)
    called_groups = _called_groups(tree)
    _check_recursion(tree, info, called_groups)
    info.flags |= regex.UNICODE  # under which a set may stand for many strings, as `[ß]` does for `ss`
    copies = 1 + len(called_groups)  # a called group may be compiled again
    if copies * _unrolled_size(tree.optimise(info, False)) > most_nodes:
        raise LargePatternError(f"with its repeats written out, it passes {most_nodes:,} parts")


def _check_recursion(tree: Node, info: Any, called_groups: set[int]) -> None:
    """Raises if a group can come to call itself before any character is read."""
    # Reading a character brings the end of a recursion nearer only if no call steps back, or may skip characters.
    erratic = (node for node in _descendants(tree) if isinstance(node, _core.Fuzzy) or getattr(node, "behind", False))
    reading_advances = not info.flags & regex.REVERSE and not any(map(_called_groups, erratic))
    first_calls: dict[int, set[int]] = {group: set() for group in called_groups}
    for group, calls in first_calls.items():
        body = info.defined_groups[group][0] if group else tree  # group 0 is the whole pattern
        _must_read(body, calls, reading_advances)
    try:
        TopologicalSorter(first_calls).prepare()
    except CycleError:
        raise ValueError("it can call itself without end") from None


def _compile(pattern: str) -> "regex.Pattern[str]":
    try:
        check_pattern(pattern)
        return regex.compile(pattern, regex.IGNORECASE, cache_pattern=False)
    except Exception as error:  # on some odd patterns the library fails with errors other than its own
        raise ValueError(f"the pattern {pattern[:200]!r} is not valid: {error}") from error
    finally:
        regex.purge()  # it keeps the text even of a pattern that it does not cache


compiled = Memo(_compile, _CACHE_BYTES).__getitem__


def _parsed(pattern: str) -> tuple[Node, Any]:
    """The tree and the parser's state. As in `regex.compile`, a flag for the whole pattern starts the parser again."""
    flags = regex.IGNORECASE
    while True:
        info = _core.Info(flags, str)
        info.guess_encoding = regex.UNICODE
        source = _core.Source(pattern)
        source.ignore_space = bool(info.flags & regex.VERBOSE)
        if hasattr(source, "use_unicode_space"):  # in older versions, all white space counts
            source.use_unicode_space(bool(info.flags & regex.V1))
        try:
            return _core._parse_pattern(source, info), info
        except _core._UnscopedFlagSet:
            flags = info.global_flags


def _children(node: Node) -> list[Node]:
    attributes = (value for name, value in vars(node).items() if not name.startswith("_"))
    items = (item for value in attributes for item in (value if isinstance(value, list | tuple) else [value]))
    return [item for item in items if isinstance(item, _core.RegexBase)]


def _descendants(node: Node) -> Iterator[Node]:
    """The node, and all below it."""
    yield node
    for child in _children(node):
        yield from _descendants(child)


def _called_groups(tree: Node) -> set[int]:
    return {node.group for node in _descendants(tree) if isinstance(node, _core.CallGroup)}


def _unrolled_size(node: Node) -> int:
    """A repeat is compiled once for each time that it must match, and once for the rest."""
    copies = getattr(node, "min_count", 0) + 1
    return 1 + copies * sum(map(_unrolled_size, _children(node)))


def _must_read(node: Node, calls: set[int], reading_advances: bool) -> bool:
    """Whether the node must read a character. The groups that it can call before then are added to `calls`."""
    if isinstance(node, _CHARACTERS):
        return reading_advances
    if isinstance(node, _core.Sequence):
        return any(_must_read(item, calls, reading_advances) for item in node.items)
    if isinstance(node, _core.CallGroup):
        calls.add(node.group)
    children_read = [_must_read(child, calls, reading_advances) for child in _children(node)]  # all add their calls
    is_required = isinstance(node, _core.Group | _core.Branch | _core.Atomic) or getattr(node, "min_count", 0) > 0
    return is_required and all(children_read)
