"""`hf-slu evaluate`, on a trained model."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import datasets

from hf_slu.assistant.data.corpus import choose_split, read_corpus, read_split
from hf_slu.assistant.data.files import check_not_input
from hf_slu.assistant.data.messages import read_messages
from hf_slu.assistant.evaluation.assessment import Assessment
from hf_slu.assistant.evaluation.comparison import Change, Comparison, compare
from hf_slu.cli.assessment_display import add_scoring_flags, show_scores
from hf_slu.cli.display import printable
from hf_slu.cli.flags import Parser, add_corpus_flags, read_options
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.metrics.provenance import caveat, figures

logger = logging.getLogger(__name__)
_INPUT_FLAGS = ("test_file", "dataset", "data_dir", "model", "compare", "schema", "off_topic_file")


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
    check_not_input(flags.report, *(getattr(flags, name) for name in _INPUT_FLAGS))
    tagger = load_tagger(flags.model, flags, "evaluate")
    other_tagger = None if flags.compare is None else load_tagger(flags.compare, flags, "evaluate")
    utterances = _test_utterances(flags)
    off_topic = list(read_messages(flags.off_topic_file, read_options(flags))) if flags.off_topic_file else []

    assessment = Assessment.of(tagger, utterances, flags.strict, off_topic)
    for kind, names in assessment.unknown.items():
        if names:
            logger.warning(f"The model lacks these {kind}, which count as errors: {printable(', '.join(names))}")
    scores = assessment.scores() | caveat(tagger.backend.config, utterances)
    if not figures(scores) and not off_topic:
        raise ValueError(
            "Nothing can be scored: the data has no slots, and no intents, commands or calls that this model gives. "
            "`hf-slu inspect` shows how it was read."
        )
    if other_tagger is None:
        show_scores(assessment, scores, flags, _title(flags))
        return 0

    comparison = compare(assessment, Assessment.of(other_tagger, utterances, flags.strict, off_topic))
    show_scores(assessment, {**scores, "comparison": comparison}, flags, _title(flags))
    if not flags.json:
        _print_comparison(comparison, flags.model, flags.compare)
    if comparison["worse"]:
        logger.warning(f"{flags.model} is worse than {flags.compare} in: {', '.join(comparison['worse'])}.")
    return 1 if comparison["worse"] and flags.fail_if_worse else 0


def _test_utterances(flags: Namespace) -> list[Utterance]:
    if flags.test_file is not None:
        return read_split(flags.test_file, flags.split, read_options(flags))
    corpus = read_corpus(flags.dataset, flags.data_dir, flags.dataset_config, read_options(flags))
    return choose_split(corpus, flags.split, flags.dataset)


def _title(flags: Namespace) -> str:
    data = Path(flags.test_file).name if flags.test_file else f"{Path(flags.dataset).name} {flags.split}"
    return f"{Path(flags.model).resolve().name} on {data}"


def _print_comparison(comparison: Comparison, model: str, other_model: str) -> None:
    def changes(right: bool, other_right: bool) -> list[Change]:
        return [
            change
            for change in comparison["changed"]
            if change["right"] == right and change["other_right"] == other_right
        ]

    both_scores = f"{100 * comparison['score']:.2f} against {100 * comparison['other_score']:.2f}"
    print(
        f"\nCompared with {other_model}: {comparison['metric']} {both_scores}, "
        f"p = {comparison['p_value']:.4f} (paired randomisation)"
    )
    if both_wrong := changes(right=False, other_right=False):
        _print_changes(f"Changed, and wrong in both ({len(both_wrong):,}):", both_wrong)
    if both_right := changes(right=True, other_right=True):
        _print_changes(f"Changed, and right in both ({len(both_right):,}):", both_right)
    gained = changes(right=True, other_right=False)
    _print_changes(f"Only {model} is right on {len(gained):,}:", gained)
    lost = changes(right=False, other_right=True)
    _print_changes(f"Only {other_model} is right on {len(lost):,}:", lost)


def _print_changes(heading: str, changes: Sequence[Change]) -> None:
    print(heading)
    for change in changes:
        note = " (off topic)" if change["off_topic"] else ""
        print(f"  {printable(change['text'])}{note}")
        print(f"    was {printable(change['other_result'])}")
        print(f"    now {printable(change['result'])}")
