"""`hf-slu push`."""

from argparse import Namespace

from transformers.hf_argparser import string_to_bool

from hf_slu.assistant.exporting.uploading import push_export
from hf_slu.assistant.runtime.export_folder import find_export
from hf_slu.assistant.runtime.onnx_backend import open_export
from hf_slu.cli.flags import Parser
from hf_slu.core.saving.opening import open_model
from hf_slu.core.training.publishing import require_token, uploading


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="The folder of a trained or exported model.")
    parser.add_argument("hub_model_id", help="The repository, such as owner/name.")
    parser.add_argument("--hub_token", help="Default: the token of `hf auth login`, or HF_TOKEN.")
    parser.add_argument(
        "--hub_private_repo",
        type=string_to_bool,
        nargs="?",
        const=True,
        default=True,
        help="Whether a new repository is private. Default: true.",
    )


def run(flags: Namespace) -> None:
    require_token(flags.hub_token)
    access = {"token": flags.hub_token, "private": flags.hub_private_repo}
    export_folder = find_export(flags.model)
    if export_folder is not None:
        _, preprocessor = open_export(export_folder)
        with uploading(flags.model, flags.hub_model_id):
            commit_url = push_export(export_folder, preprocessor.schema, flags.hub_model_id, **access)
    else:
        model, tokenizer = open_model(flags.model)
        with uploading(flags.model, flags.hub_model_id):
            commit_url = model.push_to_hub(flags.hub_model_id, tokenizer=tokenizer, **access)
    print(commit_url)
