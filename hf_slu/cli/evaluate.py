"""`hf-slu evaluate`."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import datasets

from hf_slu.cli.display import print_json, print_scores, print_table, printable
from hf_slu.cli.flags import Parser, add_corpus_flags, read_options
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger
from hf_slu.data.corpus import choose_split, read_corpus, read_split
from hf_slu.data.files import check_not_input
from hf_slu.data.messages import read_messages
from hf_slu.evaluation.assessment import Assessment
from hf_slu.evaluation.report import html_report

logger = logging.getLogger(__name__)
_SENTENCES_SHOWN = 20
_COLUMNS = ("precision", "recall", "f1", "support")


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="A model's folder or Hub id.")
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--dataset", help="A corpus name, a Hub dataset id, or a folder of splits.")
    data.add_argument("--test_file", help="A file or folder of labelled utterances.")
    parser.add_argument(
        "--off_topic_file", help="Texts that belong to no intent: lines of a .txt file, or a data file."
    )
    parser.add_argument("--split", default="test", help="train, validation or test (the default).")
    parser.add_argument("--strict", action="store_true", help="Score spans by strict IOB2, not by conlleval's rules.")
    parser.add_argument("--compare", metavar="OTHER_MODEL", help="Add a paired test against another model.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    parser.add_argument("--report", metavar="FILE.html", help="Also write a page that shows every error.")
    add_tagger_flags(parser, "evaluate")
    add_corpus_flags(parser)


def run(flags: Namespace) -> None:
    datasets.disable_progress_bars()
    check_not_input(
        flags.report,
        flags.test_file,
        flags.dataset,
        flags.data_dir,
        flags.model,
        flags.compare,
        flags.schema,
        flags.off_topic_file,
    )
    taggers = [load_tagger(name, flags, "evaluate") for name in (flags.model, flags.compare) if name is not None]
    if flags.test_file is not None:
        utterances = read_split(flags.test_file, flags.split, read_options(flags))
    else:
        corpus = read_corpus(flags.dataset, flags.data_dir, flags.dataset_config, read_options(flags))
        utterances = choose_split(corpus, flags.split, flags.dataset)
    off_topic = read_messages(flags.off_topic_file, read_options(flags)) if flags.off_topic_file else []
    assessment, *others = (Assessment.of(tagger, utterances, flags.strict, off_topic) for tagger in taggers)
    for kind, names in assessment.unknown.items():
        if names:
            logger.warning(f"The model lacks these {kind}, which count as errors: {printable(', '.join(names))}")
    scores = assessment.scores()
    if others:
        scores["comparison"] = assessment.compare(others[0])
    if flags.report:
        data = Path(flags.test_file).name if flags.test_file else f"{Path(flags.dataset).name} {flags.split}"
        page = html_report(assessment, scores, f"{Path(flags.model).resolve().name} on {data}")
        Path(flags.report).parent.mkdir(parents=True, exist_ok=True)
        Path(flags.report).write_text(page, encoding="utf-8")
    if flags.json:
        print_json(scores)
    else:
        _print(scores, flags)


def _print(scores: dict[str, Any], flags: Namespace) -> None:
    by_support = sorted(scores["labels"].items(), key=lambda item: -item[1]["support"])
    for title, rows in (("label", by_support), ("values in training", list(scores.get("values", {}).items()))):
        if rows:
            print_table((title, *_COLUMNS), ([name, *(row[column] for column in _COLUMNS)] for name, row in rows))
    print(f"{scores['utterances']:,} utterances, scorer mode {scores['mode']}")
    print_scores(scores)
    if "off_topic" in scores:
        print(f"{scores['off_topic']['texts']:,} off-topic texts")
        print_scores(scores["off_topic"])
    if comparison := scores.get("comparison"):
        gap = f"{100 * comparison['score']:.2f} against {100 * comparison['other_score']:.2f}"
        print(
            f"\nCompared with {flags.compare}: {comparison['metric']} {gap}, "
            f"p = {comparison['p_value']:.4f} (paired randomisation)"
        )
        for model, key in ((flags.model, "only_this_right"), (flags.compare, "only_other_right")):
            texts = comparison[key]
            print(
                f"Only {model} is right on {len(texts):,}"
                + (" (--json lists them all):" if len(texts) > _SENTENCES_SHOWN else ":")
            )
            print("".join(f"  {printable(text)}\n" for text in texts[:_SENTENCES_SHOWN]), end="")
