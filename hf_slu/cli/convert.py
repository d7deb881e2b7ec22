"""`hf-slu convert`."""

import sys
from argparse import Namespace
from pathlib import Path

from hf_slu.cli.flags import Parser, add_corpus_flags, read_options
from hf_slu.data.corpus import read_corpus
from hf_slu.data.files import check_not_input
from hf_slu.data.writers import WRITERS


def add_flags(parser: Parser) -> None:
    parser.add_argument("file", help="A file, a folder, a corpus name or a Hub dataset id.")
    parser.add_argument("--to", required=True, choices=list(WRITERS))
    parser.add_argument("--output_file", help="Default: standard output.")
    add_corpus_flags(parser)


def run(flags: Namespace) -> None:
    check_not_input(flags.output_file, flags.file, flags.data_dir)
    corpus = read_corpus(flags.file, flags.data_dir, flags.dataset_config, read_options(flags))
    text = "".join(WRITERS[flags.to](corpus))  # whole, so that a refusal leaves no half of a file
    if flags.output_file:
        Path(flags.output_file).write_bytes(text.encode())
    else:
        sys.stdout.write(text)
