"""`hf-slu convert`."""

import sys
from argparse import Namespace

from hf_slu.assistant.data.corpus import read_contents
from hf_slu.assistant.data.files import check_not_input
from hf_slu.assistant.data.writing.replacing import replace_file
from hf_slu.assistant.data.writing.writers import TARGETS, written
from hf_slu.cli.display import printable_lines
from hf_slu.cli.flags import Parser, add_corpus_flags, read_options


def add_flags(parser: Parser) -> None:
    parser.add_argument("file", help="A file, a folder, a zip, a corpus name or a Hub dataset id.")
    parser.add_argument("--to", required=True, choices=TARGETS)
    parser.add_argument("--output_file", help="Default: standard output.")
    parser.add_argument("--schema", help="A YAML or JSON file of values, for templates whose files list none.")
    add_corpus_flags(parser)


def run(flags: Namespace) -> None:
    check_not_input(flags.output_file, flags.file, flags.data_dir, flags.schema)
    contents = read_contents(flags.file, flags.data_dir, flags.dataset_config, read_options(flags))
    contents.accepted(flags.skip_invalid)
    text = written(contents, flags.to)
    if flags.output_file:
        replace_file(flags.output_file, text.encode())
    elif sys.stdout.isatty():  # CoNLL has no escapes, so a word may hold a terminal's control codes
        sys.stdout.write(printable_lines(text))
    else:
        sys.stdout.write(text)
