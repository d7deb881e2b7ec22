"""Flags that several subcommands share."""

import argparse
from dataclasses import fields
from typing import Any, NoReturn

import torch
from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

from hf_slu.data.source import ReadOptions


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See `{self.prog} --help`.\n")

    def add_fields(self, title: str, group: Any) -> None:
        """A flag for each field of a dataclass, as in `TrainingArguments`. Flags that are not given stay unset."""
        section = self.add_argument_group(title)
        for action in HfArgumentParser(group, add_help=False)._actions:
            if action.dest == "resume_from_checkpoint":
                action.nargs, action.const = "?", "true"
            elif action.type is string_to_bool:  # bare, also where the default is None
                action.nargs, action.const = "?", True
            action.default = argparse.SUPPRESS
            section._add_action(action)


def read_options(flags: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        **{field.name: getattr(flags, field.name) for field in fields(ReadOptions) if field.name in flags}
    )


def add_corpus_flags(parser: Parser) -> None:
    parser.add_argument("--data_dir", help="A folder or zip that holds the named corpus.")
    parser.add_argument("--dataset_config", help="The configuration of a Hub dataset.")
    parser.add_fields("reading files", ReadOptions)


def add_decoding_flags(parser: Parser) -> None:
    parser.add_argument("--num_beams", type=int, help="The beam width, for label feedback.")
    parser.add_argument("--match_intent", action="store_true", help="Allow only slots seen with the predicted intent.")
    parser.add_argument("--batch_size", type=positive, help="The most sentences in one batch.")
    parser.add_argument(
        "--device", type=_device, help="Such as cpu or cuda:0. Default: an accelerator if there is one."
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1; got {text!r}")
    return int(text)


def _device(text: str) -> str:
    try:
        torch.empty(0, device=text)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise argparse.ArgumentTypeError(f"there is no device {text!r} here") from error
    return text
