"""A score without a test file: each utterance is tagged by a model that was trained on the others."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median
from typing import Any

from transformers.trainer_utils import SaveStrategy

from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.evaluation.outcomes import Outcome
from hf_slu.assistant.evaluation.suspects import suspects
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.scores import Scores
from hf_slu.training.folds import assign_folds
from hf_slu.training.plan import Plan

logger = logging.getLogger(__name__)
_OF_ONE_RUN = ("output_dir", "push_to_hub", "resume_from_checkpoint", "test_file")
_OF_TAGGING = {"threshold", "match_intent"}


def cross_validate(folds: int = 5, recipe: str | None = None, *, strict: bool = False, **flags: Any) -> Scores:
    """The scores that `hf-slu evaluate --cross_validate --json` prints. `flags` are those of `train`."""
    return assess_folds(folds, recipe, strict, flags)[1]


def assess_folds(count: int, recipe: str | None, strict: bool, flags: dict[str, Any]) -> tuple[Assessment, Scores]:
    if not isinstance(count, int) or count < 2:
        raise ValueError(f"Cross-validation needs at least 2 folds; got {count!r}.")
    if given := [name for name in _OF_ONE_RUN if flags.get(name)]:
        raise ValueError(
            f"--{given[0]} does not apply to cross-validation, which tests on its folds and keeps no model."
        )
    options = {name: flags[name] for name in _OF_TAGGING if name in flags}
    with tempfile.TemporaryDirectory(prefix="hf-slu-") as folder:
        fixed = {"output_dir": folder, "overwrite_output_dir": True, "push_to_hub": False}
        training = {"logging_strategy": "no", **{name: flags[name] for name in flags.keys() - _OF_TAGGING}, **fixed}
        plan = Plan(recipe, training)
        utterances, (_, data, _, args, *_) = plan.corpus["train"], plan.settings()
        if args.world_size > 1:
            raise ValueError("Cross-validation runs in one process. Start it without `accelerate launch`.")
        utterances = utterances if data.use_intents else [replace(one, intent=None) for one in utterances]
        folds = assign_folds(utterances, count, args.seed if args.data_seed is None else args.data_seed)
        sizes = Counter(one.intent for one in utterances if one.intent is not None)
        if rare := sorted(intent for intent, size in sizes.items() if size < count):
            logger.warning(f"These intents have fewer examples than folds, and are scored all the same: {rare}")

        outcomes: dict[int, Outcome] = {}
        unfiltered: dict[int, Outcome] = {}
        thresholds, encoded = [], dict[Any, Any]()
        for fold in range(count):
            held_out = [at for at, own in enumerate(folds) if own == fold]
            rest = [one for one, own in zip(utterances, folds, strict=True) if own != fold]
            logger.info(f"Fold {fold + 1} of {count}: training on {len(rest):,}, testing on {len(held_out):,}.")
            with _quiet(fold > 0):
                part = _assess(plan, rest, [utterances[at] for at in held_out], encoded, strict, options)
            outcomes.update(zip(held_out, part.outcomes, strict=True))
            unfiltered.update(zip(held_out, part.unfiltered, strict=True))
            thresholds += [part.automatic_threshold] if part.automatic_threshold else []
    ordered = [outcomes[at] for at in range(len(utterances))]
    all_unfiltered = [unfiltered[at] for at in range(len(utterances))]
    assessment = Assessment(ordered, all_unfiltered, part.has_spans, strict, median(thresholds) if thresholds else None)
    return assessment, {"folds": count, **assessment.scores(), "rare_intents": rare, "suspects": suspects(ordered)}


def _assess(
    plan: Plan,
    train: list[Utterance],
    test: list[Utterance],
    encoded: dict[Any, Any],
    strict: bool,
    options: dict[str, Any],
) -> Assessment:
    """`encoded` is a frozen encoder's output so far, which owes nothing to any label, and so serves every fold."""
    trainer, _ = plan.trainer(plan.settings(), {**plan.corpus, "train": train})
    model = trainer.model
    if not trainer.args.load_best_model_at_end:
        trainer.args.save_strategy = SaveStrategy.NO
    memory = trainer._encoder_memory = dict[Any, Any]() if trainer._tunes_encoder else encoded
    trainer.train()
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    model.cache_encoder((), memory)
    ranking: dict[str, Any] = {"top_k": len(model.config.intents)} if model.config.intents else {}
    return Assessment.of(model.tagger(trainer.processing_class), test, strict, **options, **ranking)


@contextmanager
def _quiet(wanted: bool) -> Iterator[None]:
    """Every fold would give the first one's notes again."""
    package = logging.getLogger("hf_slu")
    level = package.level
    package.setLevel(logging.ERROR if wanted else level)
    try:
        yield
    finally:
        package.setLevel(level)
