"""The parser, and the flags of the commands that read files."""

import argparse
from dataclasses import fields
from typing import Any, NoReturn

from hf_slu.data.source import ReadOptions

_SWITCHES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See `{self.prog} --help`.\n")


def add_corpus_flags(parser: Parser) -> None:
    """The fields of `ReadOptions` are spelled as `train` spells them, without waiting for transformers' parser."""
    parser.add_argument("--data_dir", help="A folder or zip that holds the named corpus.")
    parser.add_argument("--dataset_config", help="The configuration of a Hub dataset.")
    section = parser.add_argument_group("reading files")
    for field in fields(ReadOptions):
        spellings = dict.fromkeys([f"--{field.name}", f"--{field.name.replace('_', '-')}"])
        switch: dict[str, Any] = {"nargs": "?", "const": True, "type": _switch} if field.type is bool else {}
        section.add_argument(*spellings, default=field.default, **field.metadata, **switch)


def read_options(flags: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(flags, field.name) for field in fields(ReadOptions)})


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise argparse.ArgumentTypeError(f"expected true or false; got {text!r}")
    return _SWITCHES[text.lower()]
