"""The syntax that most platforms' templates share: `{blank}`, `[words that may be left out]` and `(one|other)`."""

import re
from collections.abc import Callable, Iterable
from itertools import islice, permutations

from hf_slu.data.source import InvalidUtteranceError
from hf_slu.data.utterance import Blank, Choice, Part, Piece

_TOKEN = re.compile(r"\\(.)|\{([^{}]+)\}|([\[\]()|^{}])|([^\\\[\]()|^{}]+)", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]"}
_MOST_LEVELS = 10
_MOST_EXPANSIONS = 1000


def parse_template(written: str, blank: Callable[[str], Part]) -> list[Part]:
    """`blank` is given what stands between braces. A `^`, LUIS's start of a text, is passed over."""
    levels: list[tuple[str, list[list[Part]]]] = [("", [[]])]  # each one's closing mark and options
    for escaped, name, mark, words in _TOKEN.findall(written):
        closer, options = levels[-1]
        if name:
            options[-1].append(blank(name))
        elif not mark:
            options[-1].append(Piece(escaped or words))
        elif mark in _CLOSERS and len(levels) < _MOST_LEVELS:
            levels.append((_CLOSERS[mark], [[]]))
        elif mark == "|":
            options.append([])
        elif mark == closer:
            levels.pop()
            levels[-1][1][-1].append(Choice((*map(tuple, options), *([()] if mark == "]" else []))))
        elif mark != "^":
            raise InvalidUtteranceError(f"the pattern has a stray {mark}")
    closer, options = levels[-1]
    if closer:
        raise InvalidUtteranceError(f"the pattern lacks a {closer}")
    return options[0] if len(options) == 1 else [Choice(tuple(map(tuple, options)))]


def expansions(parts: Iterable[Part]) -> list[str]:
    """Every text of a template that stands in a list."""
    return list(dict.fromkeys(filter(None, (" ".join(text.split()) for text in _expanded(parts)))))


def _expanded(parts: Iterable[Part]) -> list[str]:
    texts = [""]
    for part in parts:
        if isinstance(part, Blank):
            raise InvalidUtteranceError(f"a list's value holds another list, {part.label}")
        if isinstance(part, Choice):
            orders = islice(permutations(part.options), _MOST_EXPANSIONS + 1)
            options = [sum(order, ()) for order in orders] if part.takes_all else part.options
            endings = [text for option in options for text in _expanded(option)]
        else:
            endings = [part.text if isinstance(part, Piece) else ""]
        if len(texts) * len(endings) > _MOST_EXPANSIONS:
            raise InvalidUtteranceError(f"a list's value stands for over {_MOST_EXPANSIONS:,} texts")
        texts = [text + ending for text in texts for ending in endings]
    return texts
