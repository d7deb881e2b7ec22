"""Compiling a user's regular expression within bounded memory.

`regex` can limit the time of a match, but neither what it allocates as it unrolls counted repeats, nor a recursion that
reads nothing. Both show in the tree that its own parser makes, so no syntax is known here.
"""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import regex

from hf_slu.core.text.memo import Memo

_LONGEST_PATTERN = 10_000
_MOST_NODES = 200_000  # of 100 to 250 bytes each
_core: Any = regex._regex_core
_CHARACTERS = (_core.Character, _core.Any, _core.Range, _core.Property, _core.SetBase)


class LargePatternError(ValueError):
    pass


def check_pattern(pattern: str, most_nodes: int = _MOST_NODES) -> None:
    """Raises if compiling the pattern would make more nodes than that, or if matching it might never return."""
    if len(pattern) > _LONGEST_PATTERN:
        raise LargePatternError(f"it passes {_LONGEST_PATTERN:,} characters")
    tree, info = _parsed(pattern)
    tree.fix_groups(pattern, False, False)
    called = _calls(tree)
    # Reading a character brings the end of a recursion nearer only if no call steps back, or may skip characters.
    loose = (node for node in _nodes(tree) if isinstance(node, _core.Fuzzy) or getattr(node, "behind", False))
    advances = not info.flags & regex.REVERSE and not any(map(_calls, loose))
    first_calls: dict[int, set[int]] = {group: set() for group in called}
    for group, calls in first_calls.items():
        _reads(info.defined_groups[group][0] if group else tree, calls, advances)
    try:
        TopologicalSorter(first_calls).prepare()
    except CycleError:
        raise ValueError("it can call itself without end") from None
    info.flags |= regex.UNICODE  # under which a set may stand for many strings, as `[ß]` does for `ss`
    if _unrolled(tree.optimise(info, False)) * (1 + len(called)) > most_nodes:  # a called group may be compiled again
        raise LargePatternError(f"with its repeats written out, it passes {most_nodes:,} parts")


def _compile(pattern: str) -> Any:
    try:
        check_pattern(pattern)
        return regex.compile(pattern, regex.IGNORECASE, cache_pattern=False)
    except Exception as error:  # on some odd patterns the library fails with errors other than its own
        raise ValueError(f"the pattern {pattern[:200]!r} is not valid: {error}") from error
    finally:
        regex.purge()  # it keeps the text even of a pattern that it does not cache


compiled = Memo(_compile, 32_000_000).__getitem__


def _parsed(pattern: str) -> tuple[Any, Any]:
    """As `regex.compile` begins: a flag that holds for the whole pattern starts the parser again."""
    flags = regex.IGNORECASE
    while True:
        source, info = _core.Source(pattern), _core.Info(flags, str)
        source.ignore_space, info.guess_encoding = bool(info.flags & regex.VERBOSE), regex.UNICODE
        if hasattr(source, "use_unicode_space"):  # in older versions, all white space counts
            source.use_unicode_space(bool(info.flags & regex.V1))
        try:
            return _core._parse_pattern(source, info), info
        except _core._UnscopedFlagSet:
            flags = info.global_flags


def _parts(node: Any) -> list[Any]:
    held = (value for name, value in vars(node).items() if not name.startswith("_"))
    parts = (part for value in held for part in (value if isinstance(value, list | tuple) else [value]))
    return [part for part in parts if isinstance(part, _core.RegexBase)]


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for part in _parts(node):
        yield from _nodes(part)


def _calls(node: Any) -> set[int]:
    return {one.group for one in _nodes(node) if isinstance(one, _core.CallGroup)}


def _unrolled(node: Any) -> int:
    """A repeat is compiled once for each time that it must match, and once for the rest."""
    return 1 + (getattr(node, "min_count", 0) + 1) * sum(map(_unrolled, _parts(node)))


def _reads(node: Any, calls: set[int], advances: bool) -> bool:
    """Whether the node must read a character. The groups that it can call before then are added to `calls`."""
    if isinstance(node, _CHARACTERS):
        return advances
    if isinstance(node, _core.Sequence):
        return any(_reads(item, calls, advances) for item in node.items)
    if isinstance(node, _core.CallGroup):
        calls.add(node.group)
    each = [_reads(part, calls, advances) for part in _parts(node)]
    is_required = isinstance(node, _core.Group | _core.Branch | _core.Atomic) or getattr(node, "min_count", 0) > 0
    return is_required and all(each)
