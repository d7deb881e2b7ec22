"""The syntax that most platforms' templates share: `{blank}`, `[words that may be left out]` and `(this|that)`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice, permutations

from hf_slu.core.data.corpus_file import InvalidUtteranceError
from hf_slu.core.data.utterance import Blank, Choice, Part, Piece

# The four groups are an escaped character, a blank's name, a mark of the syntax, and plain text.
_TOKEN = re.compile(r"\\(.)|\{([^{}]+)\}|([\[\]()|^{}])|([^\\\[\]()|^{}]+)", re.DOTALL)
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_START_OF_TEXT = "^"  # LUIS writes it, and it adds no words
_MAX_DEPTH = 10  # templates are filled by recursion
_MAX_EXPANSIONS = 1000  # choices multiply, so a short template can stand for millions of texts


@dataclass
class _Group:
    """A bracket that is still open, with the options that were read inside it so far."""

    closing_bracket: str | None  # the whole template is a group with no brackets
    options: list[list[Part]] = field(default_factory=lambda: [[]])

    def append(self, part: Part) -> None:
        self.options[-1].append(part)

    def choice(self) -> Choice:
        options = [tuple(option) for option in self.options]
        if self.closing_bracket == "]":
            options.append(())  # the words may be left out
        return Choice(tuple(options))


def parse_template(written: str, blank: Callable[[str], Part]) -> list[Part]:
    """Parse a template into its parts. `blank` makes a part from what stands between a pair of braces."""
    open_groups = [_Group(closing_bracket=None)]
    for escaped, blank_name, mark, text in _TOKEN.findall(written):
        group = open_groups[-1]
        if blank_name:
            group.append(blank(blank_name))
        elif not mark:
            group.append(Piece(escaped or text))
        elif mark in _CLOSING_BRACKETS and len(open_groups) < _MAX_DEPTH:
            open_groups.append(_Group(_CLOSING_BRACKETS[mark]))
        elif mark == "|":
            group.options.append([])
        elif mark == group.closing_bracket:
            open_groups.pop()
            open_groups[-1].append(group.choice())
        elif mark != _START_OF_TEXT:
            raise InvalidUtteranceError(f"the pattern has a stray {mark}")
    group = open_groups[-1]
    if group.closing_bracket:
        raise InvalidUtteranceError(f"the pattern lacks a {group.closing_bracket}")
    return group.options[0] if len(group.options) == 1 else [group.choice()]


def expansions(parts: Iterable[Part]) -> list[str]:
    """List every distinct text that a template stands for. It is meant for a list's values, which have no blanks."""
    texts = (" ".join(text.split()) for text in _expand(parts))
    return list(dict.fromkeys(text for text in texts if text))


def _expand(parts: Iterable[Part]) -> list[str]:
    texts = [""]
    for part in parts:
        endings = _expand_part(part)
        if len(texts) * len(endings) > _MAX_EXPANSIONS:
            raise InvalidUtteranceError(f"a list's value stands for over {_MAX_EXPANSIONS:,} texts")
        texts = [text + ending for text in texts for ending in endings]
    return texts


def _expand_part(part: Part) -> list[str]:
    if isinstance(part, Piece):
        return [part.text]
    if isinstance(part, Blank):
        raise InvalidUtteranceError(f"a list's value holds another list, {part.label}")
    if not isinstance(part, Choice):
        return [""]
    options = part.options
    if part.takes_all:
        orders = islice(permutations(options), _MAX_EXPANSIONS + 1)
        options = tuple(tuple(chain.from_iterable(order)) for order in orders)
    return [text for option in options for text in _expand(option)]
