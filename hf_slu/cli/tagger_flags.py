"""The Tagger's options as flags."""

from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from typing import Any, get_args, get_origin

from hf_slu.cli.flags import Parser
from hf_slu.loading import load
from hf_slu.tagging.options import OPTIONS
from hf_slu.tagging.tagger import Tagger


def add_tagger_flags(parser: Parser, command: str) -> None:
    add_option_flags(parser, command)
    parser.add_argument("--device", help="Such as cpu or cuda:0. Default: an accelerator if there is one.")


def add_option_flags(parser: Parser, command: str) -> None:
    for name in _names(command):
        option = OPTIONS[name]
        kind = (get_args(option.type) or [option.type])[0]
        forms: dict[Any, dict[str, Any]] = {tuple: {"nargs": "+"}, int: {"type": positive}, float: {"type": _number}}
        form = {"metavar": option.metadata["metavar"], **forms.get(get_origin(kind) or kind, {})}
        parser.add_argument(
            f"--{name}", help=option.metadata["help"], **{"action": "store_true"} if kind is bool else form
        )


def load_tagger(model: str, flags: Namespace, command: str) -> Tagger:
    return load(model, device=flags.device, **{name: getattr(flags, name) for name in _names(command)})


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of at least 1; got {text!r}")
    return int(text)


def _number(text: str) -> float | str:
    """A word, such as `auto`, is for the option's own check to judge."""
    with suppress(ValueError):
        return float(text)
    return text


def _names(command: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if command in option.metadata["commands"]]
