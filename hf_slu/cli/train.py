"""`hf-slu train`."""

import shlex
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import datasets
from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool
from transformers.utils.logging import disable_progress_bar

from hf_slu.cli.assessment_display import print_thresholds
from hf_slu.cli.display import print_scores
from hf_slu.cli.flags import Parser
from hf_slu.core.metrics.provenance import VALIDATION_CAVEAT, figures
from hf_slu.training.run import train
from hf_slu.training.settings import RECIPES, SETTING_GROUPS


def add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s --output_dir DIR [--recipe NAME_OR_YAML] [--dataset NAME | --train_file FILE] [flags]"
    add_training_flags(parser)


def add_training_flags(parser: Parser) -> None:
    parser.add_argument("--recipe", help=f"A YAML file of flags, or one of: {', '.join(RECIPES)}. Default: fast.")
    for title, group in zip(("data", "model", "training"), SETTING_GROUPS, strict=True):
        section = parser.add_argument_group(title)
        for action in HfArgumentParser(group, add_help=False)._actions:
            if action.dest == "resume_from_checkpoint":
                action.nargs, action.const = "?", "true"
            elif action.type is string_to_bool:  # bare, also where the default is None
                action.nargs, action.const = "?", True
            action.default = SUPPRESS  # a flag that is not given leaves the choice to the recipe
            section._add_action(action)


@contextmanager
def training_output() -> Iterator[None]:
    """Keep the libraries quiet, and off standard output."""
    datasets.disable_progress_bars()
    disable_progress_bar()
    with redirect_stdout(sys.stderr):
        yield


def run(flags: Namespace) -> None:
    with training_output():
        trainer = train(**vars(flags))
    if not trainer.is_world_process_zero():
        return
    folder, record = trainer.args.output_dir, trainer.record
    for split, scores in record.believable_scores().items():
        shown = figures(scores)
        mode = f", scorer mode {scores['mode']}" if "tag_accuracy" in shown else ""
        print(
            f"{split} ({scores['utterances']:,} utterances{mode})" + f": {VALIDATION_CAVEAT}" * (split == "validation")
        )
        print_scores(scores, shown)
        print_thresholds(scores)
    if not record.believable_scores():
        print("There is no test data, and too little to hold any out. For a score that you can trust:")
        print(f"  {_cross_validation_command(vars(flags))}")
    if record.dataset == "demo":
        print("The demo corpus is synthetic: these scores say nothing about real data.")
    print(
        f"\nThe model is in {folder}"
        + (f", and on the Hub as {trainer.hub_model_id}." if trainer.hub_model_id else ".")
    )
    print(f'  hf-slu tag {shlex.quote(folder)} "a sentence of your own"')
    print(f"  import hf_slu; nlu = hf_slu.load({folder!r})")


def _cross_validation_command(given: dict[str, Any]) -> str:
    """With the flags that shape the model, less those that say where it goes."""
    kept = {
        name: value
        for name, value in given.items()
        if value is not None and not name.startswith(("output_", "overwrite_", "hub_", "push_", "resume_", "save_"))
    }
    words = (
        word for name, value in kept.items() for word in (f"--{name}", *(value if isinstance(value, list) else [value]))
    )
    return shlex.join(["hf-slu", "evaluate", "--cross_validate", "5", *map(str, words)])
