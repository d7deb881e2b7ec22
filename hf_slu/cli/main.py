"""Choosing the subcommand, and turning bad input into one message."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import hf_slu
from hf_slu.cli.flags import Parser

# Each is a module here with `add_flags(parser)` and `run(flags)`, imported only when it is used.
COMMANDS = {
    "train": "Train a tagger.",
    "evaluate": "Score a model, and show where it fails.",
    "tag": "Tag texts.",
    "inspect": "Show what a data file holds, and what looks wrong in it.",
    "convert": "Write a data file as JSON Lines or CoNLL.",
    "push": "Upload a saved model to the Hub.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = Parser(prog="hf-slu", description="Slot filling and semantic tagging for Hugging Face.")
    parser.add_argument("--version", action="version", version=f"hf-slu {hf_slu.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, description in COMMANDS.items():
        commands.add_parser(name, help=description)
    name = parser.parse_args(arguments[:1] or ["--help"]).command
    command = import_module(f"hf_slu.cli.{name}")
    parser = Parser(prog=f"hf-slu {name}", description=COMMANDS[name])
    command.add_flags(parser)
    flags = parser.parse_intermixed_args(arguments[1:])

    logger, handler = logging.getLogger("hf_slu"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        command.run(flags)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return 130
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        if os.environ.get("HF_SLU_DEBUG"):
            raise
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    finally:
        logger.removeHandler(handler)
    return 0
