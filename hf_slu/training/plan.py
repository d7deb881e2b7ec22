"""What a run is given, read and checked once. Training makes one trainer from it, and cross-validation several."""

import logging
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from transformers import IntervalStrategy, TrainerCallback, set_seed

from hf_slu.assistant.alignment.alignment_report import log_alignment
from hf_slu.assistant.alignment.call_checks import faults, fitting_rows, tools_for
from hf_slu.assistant.alignment.value_alignment import ValueAlignment
from hf_slu.assistant.augmentation.command_labels import with_command_spans
from hf_slu.assistant.augmentation.phrasebook import Phrasebooks
from hf_slu.assistant.calls.tools import Tool
from hf_slu.assistant.data.messages import read_messages
from hf_slu.assistant.data.tools.tool_file import with_lists
from hf_slu.assistant.tagging.assistant_options import read_now
from hf_slu.assistant.training.kept_text import without_old_text
from hf_slu.assistant.training.merged_schema import note_unreadable, training_schema
from hf_slu.assistant.values.schema import Schema
from hf_slu.core.data.corpora.addresses import ORIGINS
from hf_slu.core.data.utterance import Corpus, intents_of
from hf_slu.core.metrics.provenance import fingerprint
from hf_slu.core.migration import FORMAT_VERSION
from hf_slu.core.saving.opening import open_model
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.checkpoint_files import (
    check_output_dir,
    chosen_checkpoint,
    format_of,
    resume_request,
    saved_names,
)
from hf_slu.core.training.publishing import require_token
from hf_slu.core.training.trainer import SluTrainer
from hf_slu.training.building import Trained, build
from hf_slu.training.settings import RECIPES, SMALL_DATA, DataSettings, Settings, resolve_settings
from hf_slu.training.splits import divided, read_splits


class Plan:
    def __init__(self, recipe: str | None, flags: Mapping[str, Any]) -> None:
        self._recipe, self._flags, self._format_version, self.is_small = recipe, dict(flags), FORMAT_VERSION, False
        self.old: Trained | None = None
        if start := flags.get("model_name_or_path") or self.settings().model.model_name_or_path:
            model, tokenizer = open_model(str(start))
            self.old = Trained(model, without_old_text(model, tokenizer))
            made_by = getattr(self.old.model.config, "recipe", None)
            self._recipe = recipe or (made_by if made_by in RECIPES else None)
        _, data, _, args, *_ = self.settings()
        if not args.should_log:
            logging.getLogger("hf_slu").setLevel(logging.ERROR)
        resume = resume_request(args.resume_from_checkpoint, args.output_dir)
        check_output_dir(args.output_dir, args.overwrite_output_dir, resume, saved_names())
        if args.push_to_hub:
            require_token(args.hub_token)

        with args.main_process_first(desc="loading the corpus"):
            self.corpus, self._declarations = read_splits(data, continues_a_model=self.old is not None)
        self.off_topic = list(read_messages(data.off_topic_file, data)) if data.off_topic_file else []
        if self.off_topic and not (data.use_intents and intents_of(self.corpus["train"])):
            raise ValueError("--off_topic_file needs training data with intents.")
        self._flags["language"] = data.language  # which the data may have given
        checkpoint = chosen_checkpoint(resume, args.output_dir)
        self._format_version = format_of(checkpoint) or FORMAT_VERSION
        self._resumed_tokenizer = SluTokenizer.from_pretrained(checkpoint) if format_of(checkpoint) else None
        self._tools = self._read_tools(data) if self._format_version > 2 else {}
        has_commands = data.use_intents and (
            self._tools or any(one.commands is not None for one in self.corpus["train"])
        )
        if (has_commands and self._format_version > 2) or (self.old and self.old.model.config.commands):
            self._flags["commands"] = self._flags.get("commands") is not False
        if isinstance(data.dataset, str) and data.dataset in ORIGINS and not self.settings().model.commands:
            self._flags["negations"] = bool(args.negations)  # a benchmark has no negated requests to refuse
        self.is_small = len(self.corpus["train"]) * data.train_fraction < SMALL_DATA

    def _read_tools(self, data: DataSettings) -> dict[str, Tool]:
        is_wanted = data.use_intents and self._flags.get("commands") is not False
        if data.tools is not None and not is_wanted:
            raise ValueError("--tools needs intents and commands, since a call is a command whose intent is a tool.")
        if self.old and self.old.model.config.tools:
            raise ValueError("A model with tools cannot be trained further. Train a new one on all the rows.")
        tools = tools_for(data.tools, self.corpus["train"]) if is_wanted else {}
        now = data.now and read_now(data.now).isoformat()
        for split, rows in self.corpus.items():
            if tools and not data.tools:
                rows = [
                    replace(one, calls=one.calls and tuple(with_lists(own, tools) for own in one.calls)) for one in rows
                ]
            rows = fitting_rows(rows, tools, data.skip_invalid) if tools and (data.tools or split == "train") else rows
            self.corpus[split] = [replace(one, now=one.now or now) for one in rows] if now else rows
        return tools

    def _aligned(self, corpus: Corpus, schema: Schema) -> ValueAlignment:
        """The rows gain their spans. Those for validation keep their calls, by which they are scored."""
        if rows := corpus.get("validation"):
            usable = [replace(one, calls=None) if any(faults(one, self._tools)) else one for one in rows]
            labelled = ValueAlignment(usable, deepcopy(self._tools), schema).rows
            corpus["validation"] = [replace(new, calls=old.calls) for new, old in zip(labelled, rows, strict=False)]
        alignment = ValueAlignment(corpus["train"], deepcopy(self._tools), schema)
        log_alignment(alignment, any(one.now for one in corpus["train"]))
        corpus["train"] = alignment.rows
        return alignment

    def settings(self) -> Settings:
        """New ones each time, since a trainer changes its arguments."""
        saved_type = self.old.model.config.model_type if self.old else None
        return resolve_settings(self._recipe, self._flags, saved_type, self._format_version, self.is_small)

    def trainer(
        self, settings: Settings, corpus: Corpus, callbacks: list[TrainerCallback] | None = None
    ) -> tuple[SluTrainer, Corpus]:
        """A trainer whose model knows of no labelled text but `corpus["train"]`, and the splits as it uses them."""
        args = settings.training
        corpus = divided(corpus, settings.data, args.seed if args.data_seed is None else args.data_seed)
        if "validation" not in corpus:
            args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
            args.metric_for_best_model = None
        set_seed(args.seed)
        if settings.format_version == 1:  # such a run read words, cut at the gold spans
            corpus["train"], schema = [replace(one, slots=None, expected_slots=()) for one in corpus["train"]], Schema()
        else:
            labels = [*(self.old.model.config.labels if self.old else [])]
            labels += [f"B-{label}" for tool in self._tools.values() for label in tool.arguments]
            before = self.old.tokenizer.preprocessor.schema if self.old else Schema()
            schema = training_schema(settings.data, self._declarations, corpus["train"], before, labels)
            note_unreadable((one for rows in corpus.values() for one in rows), schema)
        alignment = self._aligned(corpus, schema) if self._tools else None
        schema = alignment.schema() if alignment else schema
        if settings.model.commands:
            corpus["train"] = with_command_spans(corpus["train"], Phrasebooks(schema.languages))
        model, tokenizer = build(settings, corpus["train"], schema, self.old, alignment, self._resumed_tokenizer)
        model.config.recipe = settings.recipe if settings.recipe in RECIPES else None
        model.config.validation_fingerprint = fingerprint(corpus["validation"]) if "validation" in corpus else None
        try:
            trainer = SluTrainer(
                model, args, None, corpus["train"], corpus.get("validation"), tokenizer, callbacks=callbacks
            )
        except RuntimeError as error:  # how the Trainer says that a flag needs another package
            raise ValueError(str(error)) from error
        trainer._off_topic = self.off_topic
        return trainer, corpus
