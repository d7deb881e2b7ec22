"""`hf-slu evaluate`, on a trained model."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import datasets

from hf_slu.cli.assessment_display import add_scoring_flags, show_scores
from hf_slu.cli.display import printable
from hf_slu.cli.flags import Parser, add_corpus_flags, read_options
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger
from hf_slu.data.corpus import choose_split, read_corpus, read_split
from hf_slu.data.files import check_not_input
from hf_slu.data.messages import read_messages
from hf_slu.evaluation.assessment import Assessment
from hf_slu.evaluation.comparison import compare
from hf_slu.evaluation.provenance import caveat, figures

logger = logging.getLogger(__name__)
_INPUTS = ("test_file", "dataset", "data_dir", "model", "compare", "schema", "off_topic_file")


def add_flags(parser: Parser) -> None:
    parser.epilog = f"With no test file: {parser.prog} --cross_validate 5 --train_file FILE [flags of train]"
    parser.add_argument("model", help="A model's folder or Hub id.")
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--dataset", help="A corpus name, a Hub dataset id, or a folder of splits.")
    data.add_argument("--test_file", help="A file or folder of labelled utterances.")
    parser.add_argument(
        "--off_topic_file", help="Texts that belong to no intent: lines of a .txt file, or a data file."
    )
    parser.add_argument("--split", default="test", help="train, validation or test (the default).")
    parser.add_argument("--compare", metavar="OTHER_MODEL", help="Add a paired test, and every text that changed.")
    parser.add_argument("--fail_if_worse", action="store_true", help="Exit with 1 if the other model does better.")
    add_scoring_flags(parser)
    add_tagger_flags(parser, "evaluate")
    add_corpus_flags(parser)


def run(flags: Namespace) -> int:
    if flags.fail_if_worse and flags.compare is None:
        raise ValueError("--fail_if_worse goes with --compare.")
    datasets.disable_progress_bars()
    check_not_input(flags.report, *(getattr(flags, name) for name in _INPUTS))
    taggers = [load_tagger(name, flags, "evaluate") for name in (flags.model, flags.compare) if name is not None]
    if flags.test_file is not None:
        utterances = read_split(flags.test_file, flags.split, read_options(flags))
    else:
        corpus = read_corpus(flags.dataset, flags.data_dir, flags.dataset_config, read_options(flags))
        utterances = choose_split(corpus, flags.split, flags.dataset)
    off_topic = list(read_messages(flags.off_topic_file, read_options(flags))) if flags.off_topic_file else []
    assessment, *others = (Assessment.of(tagger, utterances, flags.strict, off_topic) for tagger in taggers)
    for kind, names in assessment.unknown.items():
        if names:
            logger.warning(f"The model lacks these {kind}, which count as errors: {printable(', '.join(names))}")
    scores = assessment.scores() | caveat(taggers[0].backend.config, utterances)
    if not (figures(scores) or off_topic):
        raise ValueError(
            "Nothing can be scored: the data has no slots, and no intents, commands or calls that this model gives. "
            "`hf-slu inspect` shows how it was read."
        )
    if others:
        scores["comparison"] = compare(assessment, others[0])
    data = Path(flags.test_file).name if flags.test_file else f"{Path(flags.dataset).name} {flags.split}"
    show_scores(assessment, scores, flags, f"{Path(flags.model).resolve().name} on {data}")
    if others and not flags.json:
        _print_comparison(scores["comparison"], flags)
    if worse := scores.get("comparison", {}).get("worse"):
        logger.warning(f"{flags.model} is worse than {flags.compare} in: {', '.join(worse)}.")
    return int(bool(worse and flags.fail_if_worse))


def _print_comparison(comparison: dict[str, Any], flags: Namespace) -> None:
    gap = f"{100 * comparison['score']:.2f} against {100 * comparison['other_score']:.2f}"
    print(
        f"\nCompared with {flags.compare}: {comparison['metric']} {gap}, "
        f"p = {comparison['p_value']:.4f} (paired randomisation)"
    )
    groups = {
        (False, False): "Changed, and wrong in both",
        (True, True): "Changed, and right in both",
        (True, False): f"Only {flags.model} is right on",
        (False, True): f"Only {flags.compare} is right on",
    }
    for kind, title in groups.items():
        changes = [one for one in comparison["changed"] if (one["right"], one["other_right"]) == kind]
        if changes or kind[0] != kind[1]:
            print(f"{title} {len(changes):,}:" if kind[0] != kind[1] else f"{title} ({len(changes):,}):")
        for one in changes:
            print(f"  {printable(one['text'])}" + " (off topic)" * one["off_topic"])
            print(f"    was {printable(one['other_result'])}\n    now {printable(one['result'])}")
