"""A score without a test file: each utterance is tagged by a model that was trained on the others."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from statistics import median

from transformers.trainer_utils import SaveStrategy

from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.evaluation.suspects import suspects
from hf_slu.assistant.tagging.assistant_options import OPTIONS
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.scores import Scores
from hf_slu.core.models.layers.encoder_memory import Memory
from hf_slu.core.text.progress import hiding_progress
from hf_slu.training.augmenting import augment
from hf_slu.training.folds import assign_folds
from hf_slu.training.plan import Plan, read_plan
from hf_slu.training.recipe_files import Flags
from hf_slu.training.run import build_trainer, final_tagger

logger = logging.getLogger(__name__)
_FLAGS_OF_ONE_RUN = ("output_dir", "push_to_hub", "resume_from_checkpoint", "test_file", "precision")
_TAGGING_OPTIONS = [name for name, option in OPTIONS.items() if "cross_validate" in option.metadata["commands"]]


def cross_validate(folds: int = 5, recipe: str | None = None, *, strict: bool = False, **flags: object) -> Scores:
    """Score a way of training without a test file. No model is kept.

    Args:
        folds: The number of parts. Each is tagged by a model that was trained on the others.
        recipe: As in `train`.
        strict: Whether spans are scored by IOB2, and not by conlleval's rules.
        flags: Those of `train` but for `output_dir`, and the Tagger's options `threshold` and `match_intent`.

    Returns:
        The object that `hf-slu evaluate --cross_validate --json` prints.

    Example:
        scores = hf_slu.cross_validate(5, train_file="nlu.yml")
        print(scores["slot_f1"], scores["suspects"][:3])
    """
    _, scores = assess_folds(folds, recipe, strict, flags)
    return scores


def assess_folds(num_folds: int, recipe: str | None, strict: bool, flags: Flags) -> tuple[Assessment, Scores]:
    if not isinstance(num_folds, int) or num_folds < 2:
        raise ValueError(f"Cross-validation needs at least 2 folds; got {num_folds!r}.")
    for name in _FLAGS_OF_ONE_RUN:
        if flags.get(name):
            raise ValueError(
                f"--{name} does not apply to cross-validation, which tests on its folds and keeps no model."
            )
    options = {name: value for name, value in flags.items() if name in _TAGGING_OPTIONS}
    training_flags = {name: value for name, value in flags.items() if name not in _TAGGING_OPTIONS}

    with tempfile.TemporaryDirectory(prefix="hf-slu-") as folder:
        scratch_flags = {"output_dir": folder, "overwrite_output_dir": True, "push_to_hub": False}
        plan = read_plan(recipe, {"logging_strategy": "no", **training_flags, **scratch_flags})
        settings = plan.settings()
        if settings.training.world_size > 1:
            raise ValueError("Cross-validation runs in one process. Start it without `accelerate launch`.")
        utterances = plan.corpus["train"]
        if not settings.data.use_intents:
            utterances = [replace(utterance, intent=None) for utterance in utterances]
        synthetic = [utterance for utterance in utterances if utterance.synthetic]  # every fold trains on these
        utterances = [utterance for utterance in utterances if not utterance.synthetic]
        folds = assign_folds(utterances, num_folds, settings.training.seed_of_data)
        rare_intents = _rare_intents(utterances, num_folds)

        encoder_states = Memory()  # a frozen encoder's output owes nothing to any label, and so serves every fold
        parts = []
        for fold in range(num_folds):
            train = [row for row, row_fold in zip(utterances, folds, strict=True) if row_fold != fold] + synthetic
            test = [row for row, row_fold in zip(utterances, folds, strict=True) if row_fold == fold]
            logger.info(f"Fold {fold + 1} of {num_folds}: training on {len(train):,}, testing on {len(test):,}.")
            with _quiet() if fold > 0 else nullcontext(), hiding_progress(settings.training.hides_progress):
                parts.append(_assess_fold(plan, train, test, encoder_states, strict, options))

    assessment = _joined(parts, folds)
    scores = {"folds": num_folds, **assessment.scores()}
    return assessment, scores | {"rare_intents": rare_intents, "suspects": suspects(assessment.outcomes)}


def _rare_intents(utterances: Sequence[Utterance], num_folds: int) -> list[str]:
    sizes = Counter(utterance.intent for utterance in utterances if utterance.intent is not None)
    rare = sorted(intent for intent, size in sizes.items() if size < num_folds)
    if rare:
        logger.warning(f"These intents have fewer examples than folds, and are scored all the same: {rare}")
    return rare


def _assess_fold(
    plan: Plan, train: list[Utterance], test: list[Utterance], encoder_states: Memory, strict: bool, options: Flags
) -> Assessment:
    settings = plan.settings()
    trainer = build_trainer(plan, settings, augment(plan, settings, {**plan.corpus, "train": train}))
    if not trainer.args.load_best_model_at_end:
        trainer.args.save_strategy = SaveStrategy.NO
    if intents := trainer.model.config.intents:
        options = options | {"top_k": len(intents)}  # `suspects` needs the gold intent's score
    with trainer.keeping_encoder_states(encoder_states):
        trainer.train()
        return Assessment.of(final_tagger(trainer), test, strict, **options)


def _joined(parts: Sequence[Assessment], folds: Sequence[int]) -> Assessment:
    """The folds' outcomes, in the order of the utterances."""
    outcomes = [iter(part.outcomes) for part in parts]
    unfiltered = [iter(part.unfiltered) for part in parts]
    thresholds = [part.automatic_threshold for part in parts if part.automatic_threshold]
    return Assessment(
        outcomes=[next(outcomes[fold]) for fold in folds],
        unfiltered=[next(unfiltered[fold]) for fold in folds],
        has_spans=parts[-1].has_spans,
        strict=parts[-1].strict,
        automatic_threshold=median(thresholds) if thresholds else None,
        chosen_threshold=parts[-1].chosen_threshold,
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """Every fold would give the first one's notes again."""
    package_logger = logging.getLogger("hf_slu")
    level = package_logger.level
    package_logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package_logger.setLevel(level)
