"""Choosing the subcommand, and turning bad input into one message."""

import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

import hf_slu
from hf_slu.cli.display import printable
from hf_slu.cli.flags import Parser

# Each is a module here with `add_flags(parser)` and `run(flags)`, which may return the exit status. Only the one
# that is used is imported.
COMMANDS = {
    "train": "Train a tagger.",
    "evaluate": "Score a model, and show where it fails.",
    "tag": "Tag texts.",
    "suggest": "Pick the messages, or the logged calls, that are most worth labelling.",
    "export": "Write a model as a folder that runs without torch.",
    "serve": "Answer requests over HTTP, Rasa's among them.",
    "inspect": "Show what a data file holds, and what looks wrong in it.",
    "convert": "Write a data file as JSON Lines, CoNLL or Rasa YAML.",
    "push": "Upload a saved model to the Hub.",
}
# torch raises a RuntimeError, worded by each device's allocator.
_NO_MEMORY = re.compile("out of memory|allocate memory|not enough memory|bad[_ ]alloc|Invalid buffer size")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = Parser(prog="hf-slu", description="Slot filling and semantic tagging for Hugging Face.")
    parser.add_argument("--version", action="version", version=f"hf-slu {hf_slu.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, description in COMMANDS.items():
        if find_spec(f"hf_slu.cli.{name}"):  # an export's copy of the package has only some
            commands.add_parser(name, help=description)
    name = parser.parse_args(arguments[:1] or ["--help"]).command
    has_folds = name == "evaluate" and any(one.partition("=")[0] == "--cross_validate" for one in arguments)
    command = import_module("hf_slu.cli.cross_validate" if has_folds else f"hf_slu.cli.{name}")  # it has train's flags
    parser = Parser(prog=f"hf-slu {name}", description=COMMANDS[name])
    command.add_flags(parser)
    flags = parser.parse_intermixed_args(arguments[1:])

    logger, handler = logging.getLogger("hf_slu"), logging.StreamHandler()
    handler.setFormatter(_PrintableLog())
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper) and not (sys.stdout.isatty() or "PYTHONIOENCODING" in os.environ):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # Windows would use a legacy code page
    try:
        return int(command.run(flags) or 0)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("HF_SLU_DEBUG") or (message := _message(error)) is None:
            raise
        print(f"{parser.prog}: error: {_printable_lines(message)}", file=sys.stderr)
        return 2
    finally:
        logger.removeHandler(handler)
    return 0


def _message(error: Exception) -> str | None:
    """None for an error that the user could not have caused."""
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))):
        return "Ran out of memory. Try a smaller batch size, a smaller model or shorter texts."
    return str(error) if isinstance(error, ValueError | OSError | ImportError | FloatingPointError) else None


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class _PrintableLog(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _printable_lines(super().format(record))
