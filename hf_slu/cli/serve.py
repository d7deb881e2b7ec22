"""`hf-slu serve`."""

import os
from argparse import Namespace
from pathlib import Path

from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger

_WARM_UP_TEXT = "2 words at 3 pm"  # a number and a time, which load the grammar


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="The folder or Hub id of a trained or exported model.")
    parser.add_argument("--host", default="127.0.0.1", help="Default: 127.0.0.1, which only this machine can reach.")
    parser.add_argument("--port", type=int, default=5005, help="Default: 5005. With 0, any free one.")
    parser.add_argument("--token", help="What clients must send. Default: HF_SLU_TOKEN, which is better hidden.")
    parser.add_argument(
        "--no_token",
        action="store_true",
        help="Answer anyone, with no token, on an address that other machines can reach.",
    )
    parser.add_argument(
        "--when_unsure",
        choices=("answer", "error"),
        default="answer",
        help="On /v1/chat/completions: say so in words (the default), or give status 422 for a client's fallback.",
    )
    add_tagger_flags(parser, "serve")


def run(flags: Namespace) -> None:
    from hf_slu.assistant.server.app import create_app
    from hf_slu.assistant.server.running import resolve_host, run_server

    token = _read_token(flags)
    address = resolve_host(flags.host)
    if token is None and not (address.is_loopback or flags.no_token):
        raise ValueError(
            f"Whoever can reach {address} could use this model, since the server has no token. "
            "Set HF_SLU_TOKEN, or pass --no_token if that is what you want."
        )
    tagger = load_tagger(flags.model, flags, "serve")
    if flags.when_unsure == "error" and not tagger.backend.config.tools:
        raise ValueError("This model was trained without tools, so --when_unsure does not apply.")
    tagger(_WARM_UP_TEXT)  # so that the first request does not wait for imports
    folder = Path(flags.model)
    model_name = folder.resolve().name if folder.exists() else flags.model
    run_server(create_app(tagger, model_name, token, flags.when_unsure), address, flags.port)


def _read_token(flags: Namespace) -> str | None:
    """Space around a token is dropped, since a header cannot carry it. So a blank token is no token."""
    if flags.token is not None and not flags.token.strip():
        raise ValueError("--token is empty. Give a token, or leave the flag out.")
    token = (flags.token or os.environ.get("HF_SLU_TOKEN", "")).strip()
    if token and flags.no_token:
        source = "--token" if flags.token else "HF_SLU_TOKEN"
        raise ValueError(f"--no_token contradicts the token in {source}. Leave out one of them.")
    return token or None
