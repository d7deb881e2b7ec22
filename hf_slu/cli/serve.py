"""`hf-slu serve`."""

import os
from argparse import Namespace
from pathlib import Path

from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger

_WARM_UP = "2 words at 3 pm"


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="The folder or Hub id of a trained or exported model.")
    parser.add_argument("--host", default="127.0.0.1", help="Default: 127.0.0.1, which only this machine can reach.")
    parser.add_argument("--port", type=int, default=5005, help="Default: 5005. With 0, any free one.")
    parser.add_argument("--token", help="What clients must send. Default: HF_SLU_TOKEN, which is better hidden.")
    parser.add_argument(
        "--when_unsure",
        choices=("answer", "error"),
        default="answer",
        help="On /v1/chat/completions: say so in words (the default), or give status 422 for a client's fallback.",
    )
    add_tagger_flags(parser, "serve")


def run(flags: Namespace) -> None:
    from hf_slu.server.app import create_app
    from hf_slu.server.running import run_server

    if flags.token == "":
        raise ValueError("--token is empty. Give a token, or leave the flag out.")
    token = flags.token or os.environ.get("HF_SLU_TOKEN") or None
    tagger = load_tagger(flags.model, flags, "serve")
    if flags.when_unsure == "error" and not tagger.backend.config.tools:
        raise ValueError("This model was trained without tools, so --when_unsure does not apply.")
    tagger(_WARM_UP)  # so that the first request does not wait for imports
    name = Path(flags.model).resolve().name if Path(flags.model).exists() else flags.model
    run_server(create_app(tagger, name, token, flags.when_unsure), flags.host, flags.port, token is not None)
