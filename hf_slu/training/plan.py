"""The first stage of a run: what it is given, read and checked once. Cross-validation shares it among its folds."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from hf_slu.assistant.alignment.call_checks import fitting_rows, tools_for, with_times
from hf_slu.assistant.calls.tools import Json, Tool
from hf_slu.assistant.data.messages import read_messages
from hf_slu.assistant.data.schemas.declarations import Declarations
from hf_slu.assistant.data.tools.served_rows import served_rows
from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.assistant.modeling.model_extension import kernel_of
from hf_slu.assistant.training.kept_text import without_old_text
from hf_slu.assistant.values.schema import SCHEMA_FILE
from hf_slu.core.data.corpora.addresses import ORIGINS
from hf_slu.core.data.utterance import Corpus, Utterance, intents_of
from hf_slu.core.saving.opening import open_model
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.checkpoint_files import checkpoint_to_resume, saved_names
from hf_slu.core.training.publishing import require_token
from hf_slu.training.building import ModelAndTokenizer
from hf_slu.training.certifying import check_precision, with_certification_split
from hf_slu.training.flag_groups import DataSettings
from hf_slu.training.recipe_files import LARGE_LOG_SECTION, RECIPES, SMALL_DATA_SECTION, Flags
from hf_slu.training.resumed_model import Checkpoint
from hf_slu.training.settings import Settings, resolve_settings
from hf_slu.training.splits import NO_CALLS, read_splits

SMALL_DATA = 3000  # utterances; up to about this many, the intent kernel is exact and does better than the network
LARGE_LOG = 1500  # training rows of any kind; from about this many, a model with tools needs fewer epochs


@dataclass(frozen=True)
class Plan:
    recipe: str | None
    flags: Flags  # the caller's, with those that the data implies
    corpus: Corpus
    language: str | None  # the flag's, or else the files'
    declarations: Declarations  # what the training files say of the slots' values
    tools: dict[str, Tool]
    off_topic: list[str]
    sections: list[str]  # those of the recipe that the size of the data calls for
    base: ModelAndTokenizer | None  # in continued training, the model that is trained further
    checkpoint: Checkpoint | None  # where the run resumes

    def settings(self) -> Settings:
        """The run's settings, made anew at each call, since a trainer changes its arguments."""
        settings = _settings(self.recipe, self.flags, self.base, self.sections)
        settings.data.language = self.language
        return settings

    @property
    def earlier_kernel(self) -> IntentKernel | None:
        return kernel_of(self.base.model) if self.base else None


def read_plan(recipe: str | None, flags: Flags) -> Plan:
    """Open every input of a run. What can be refused without the data is refused first."""
    base = _open_base_model(recipe, flags)
    if base and recipe is None and getattr(base.model.config, "recipe", None) in RECIPES:
        recipe = base.model.config.recipe
    settings = _settings(recipe, flags, base)
    data, args = settings.data, settings.training
    if not args.should_log:
        logging.getLogger("hf_slu").setLevel(logging.ERROR)
    check_precision(data, continues_a_model=base is not None)
    checkpoint = _check_destinations(args)

    with args.main_process_first(desc="loading the corpus"):
        corpus, contents = read_splits(data, continues_a_model=base is not None)
    off_topic = _read_off_topic(data, corpus["train"])
    tools = _read_tools(data, flags, corpus["train"], contents.tools, base, checkpoint)
    if data.timezone and not tools:
        raise ValueError("--timezone goes with tools. For a model without them, give it when you tag.")
    corpus = with_certification_split(corpus, data, args.seed_of_data)
    corpus = {split: _checked_rows(rows, split, tools, data) for split, rows in corpus.items()}
    if tools and not intents_of(corpus["train"]):  # every call was skipped
        raise ValueError(NO_CALLS)

    flags = dict(flags)
    if _implies_commands(data, corpus["train"], tools, base, checkpoint):
        flags["commands"] = flags.get("commands") is not False
    is_benchmark = isinstance(data.dataset, str) and data.dataset in ORIGINS
    if is_benchmark and not _settings(recipe, flags, base).model.get("commands"):
        flags["negations"] = bool(args.negations)  # a benchmark has no negated requests to refuse
    sections = _sections(len(corpus["train"]) * data.train_fraction, bool(tools), checkpoint)
    declarations = contents.declarations
    return Plan(recipe, flags, corpus, data.language, declarations, tools, off_topic, sections, base, checkpoint)


def _sections(num_rows: float, has_tools: bool, checkpoint: Checkpoint | None) -> list[str]:
    if checkpoint and not checkpoint.records_recipe:
        return []  # such a run held out validation data at any size, and must get the same split again
    sections = [SMALL_DATA_SECTION] if num_rows < SMALL_DATA else []
    is_large_log = checkpoint.is_of_large_log if checkpoint else has_tools and num_rows >= LARGE_LOG
    if is_large_log:
        sections.append(LARGE_LOG_SECTION)
    return sections


def _settings(
    recipe: str | None, flags: Flags, base: ModelAndTokenizer | None, sections: Collection[str] = ()
) -> Settings:
    return resolve_settings(recipe, flags, base.model.config.model_type if base else None, sections)


def _open_base_model(recipe: str | None, flags: Flags) -> ModelAndTokenizer | None:
    name = flags.get("model_name_or_path") or resolve_settings(recipe, flags).model_name_or_path
    if not name:
        return None
    model, tokenizer = open_model(str(name))
    return ModelAndTokenizer(model, without_old_text(model, tokenizer))


def _check_destinations(args: SluTrainingArguments) -> Checkpoint | None:
    """See that the model can be saved and pushed, and open the checkpoint to resume from, if there is one."""
    path = checkpoint_to_resume(
        args.output_dir, args.resume_from_checkpoint, args.overwrite_output_dir, [*saved_names(), SCHEMA_FILE]
    )
    if args.push_to_hub:
        require_token(args.hub_token)
    return None if path is None else Checkpoint(path, *open_model(str(path)))


def _read_off_topic(data: DataSettings, train: list[Utterance]) -> list[str]:
    texts = list(read_messages(data.off_topic_file, data)) if data.off_topic_file else []
    if texts and not (data.use_intents and intents_of(train)):
        raise ValueError("--off_topic_file needs training data with intents.")
    return texts


def _read_tools(
    data: DataSettings,
    flags: Flags,
    train: list[Utterance],
    logged_tools: list[Json],
    base: ModelAndTokenizer | None,
    checkpoint: Checkpoint | None,
) -> dict[str, Tool]:
    """Those of `--tools`, or else the log's own, or else those that the rows' calls imply."""
    allows_calls = data.use_intents and flags.get("commands") is not False
    if data.tools is not None and not allows_calls:
        raise ValueError("--tools needs intents and commands, since a call is a command whose intent is a tool.")
    if base and base.model.config.tools:
        raise ValueError("A model with tools cannot be trained further. Train a new one on all the rows.")
    began_without_tools = checkpoint is not None and not checkpoint.model.config.tools
    if not allows_calls or (began_without_tools and data.tools is None):
        return {}
    if data.tools is None and logged_tools:
        return tools_for(logged_tools, train)
    return tools_for(data.tools, train)


def _checked_rows(rows: list[Utterance], split: str, tools: dict[str, Tool], data: DataSettings) -> list[Utterance]:
    """The rows whose calls fit the tools, each with the time at which it was said."""
    if tools:
        had_calls = any(row.calls for row in rows)
        rows = served_rows(rows, tools, is_held_out=split != "train")
        if split == "train" and had_calls and not any(row.calls for row in rows):
            raise ValueError("Every call in the training data needs a tool or an argument that is not served.")
    if tools and (data.tools or split == "train"):  # tools that were inferred from training cannot fault a test row
        rows = fitting_rows(rows, tools, data.skip_invalid)
    return with_times(rows, data.now, data.timezone)


def _implies_commands(
    data: DataSettings,
    train: list[Utterance],
    tools: dict[str, Tool],
    base: ModelAndTokenizer | None,
    checkpoint: Checkpoint | None,
) -> bool:
    if checkpoint:
        return bool(checkpoint.model.config.commands)
    if base and base.model.config.commands:
        return True
    return data.use_intents and (bool(tools) or any(row.commands is not None for row in train))
