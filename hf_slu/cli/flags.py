"""The parser, and the flags of the commands that read files."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from itertools import takewhile
from typing import Any, NoReturn

from hf_slu.cli.display import printable
from hf_slu.data.source import ReadOptions
from hf_slu.text.names import suggestion

_OTHER_TOOLS = {"--epochs": "--num_train_epochs", "--lr": "--learning_rate"}  # whose nearest names would mislead
_SWITCHES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._given: Sequence[str] = ()

    def parse_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._given = args or ()
        return super().parse_intermixed_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        """A misspelt flag may also show as a missing one, so any error looks for it."""
        known = [action.option_strings[0] for action in self._actions if action.option_strings]
        given = (word.partition("=")[0] for word in takewhile("--".__ne__, self._given) if word.startswith("-"))
        unknown = (_OTHER_TOOLS.get(flag, flag) for flag in given if flag not in self._option_string_actions)
        nearest = (suggestion(flag, known, 1) for flag in unknown)
        hint = next(filter(None, nearest), "")
        self.exit(2, f"{self.prog}: error: {printable(message)}.{hint} See `{self.prog} --help`.\n")


def add_corpus_flags(parser: Parser) -> None:
    """The fields of `ReadOptions` are spelled as `train` spells them, without waiting for transformers' parser."""
    parser.add_argument("--data_dir", help="A folder or zip that holds the named corpus.")
    parser.add_argument("--dataset_config", help="The configuration of a Hub dataset.")
    section = parser.add_argument_group("reading files")
    for field in (field for field in fields(ReadOptions) if field.metadata):
        spellings = dict.fromkeys([f"--{field.name}", f"--{field.name.replace('_', '-')}"])
        switch: dict[str, Any] = {"nargs": "?", "const": True, "type": _switch} if field.type is bool else {}
        section.add_argument(*spellings, default=field.default, **field.metadata, **switch)


def read_options(flags: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{one.name: getattr(flags, one.name) for one in fields(ReadOptions) if one.name in flags})


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise argparse.ArgumentTypeError(f"expected true or false; got {text!r}")
    return _SWITCHES[text.lower()]
