"""Showing an assessment: in the terminal, as JSON, and as a page."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from hf_slu.cli.display import print_json, print_scores, print_table, printable
from hf_slu.cli.flags import Parser
from hf_slu.data.writing.replacing import replace_file
from hf_slu.evaluation.assessment import Assessment
from hf_slu.evaluation.coverage import table_rows
from hf_slu.evaluation.outcomes import listed
from hf_slu.evaluation.provenance import figures
from hf_slu.evaluation.report import html_report
from hf_slu.evaluation.scores import Scores

_COLUMNS = ("precision", "recall", "f1", "support")
_THRESHOLD_COLUMNS = {
    "answered": "% answered",
    "right": "% of those right",
    "chat_answered": "% answered in chat",
    "chat_right": "% of those right",
}
_PAIRS_SHOWN, _TEXTS_OF_A_PAIR, _SUSPECTS_SHOWN, _WRONG_SHOWN = 5, 3, 10, 5


def add_scoring_flags(parser: Parser) -> None:
    parser.add_argument("--strict", action="store_true", help="Score spans by strict IOB2, not by conlleval's rules.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    parser.add_argument("--report", metavar="FILE.html", help="Also write a page that shows every error.")


def show_scores(assessment: Assessment, scores: Scores, flags: Namespace, title: str) -> None:
    if flags.report:
        Path(flags.report).parent.mkdir(parents=True, exist_ok=True)
        replace_file(flags.report, html_report(assessment, scores, title).encode(errors="replace"))
    if flags.json:
        return print_json(scores)
    shown = figures(scores)
    if assessment.headline in shown:
        _print_rows("label", sorted(scores["labels"].items(), key=lambda item: -item[1]["support"]))
        _print_rows("values in training", list(scores.get("values", {}).items()))
    _print_rows("intent", sorted(scores.get("intents", {}).items(), key=lambda item: -item[1]["f1"]))
    _print_confusions(scores.get("intent_confusions", []))
    by_name = scores.get(f"{assessment.action_name}s", {})
    _print_rows(f"whole {assessment.action_name}", sorted(by_name.items(), key=lambda item: -item[1]["f1"]))
    _print_wrong_actions(assessment)
    _print_suspects(scores.get("suspects", []))
    print_thresholds(scores)
    folds = f" in {scores['folds']} folds" if "folds" in scores else ""
    mode = f", scorer mode {scores['mode']}" if assessment.headline in shown else ""
    print(f"{scores['utterances']:,} utterances{folds}{mode}" + (f": {scores['caveat']}" if "caveat" in scores else ""))
    print_scores(scores, shown)
    if "off_topic" in scores:
        print(f"{scores['off_topic']['texts']:,} off-topic texts")
        print_scores(scores["off_topic"], figures(scores["off_topic"]))
    return None


def print_thresholds(scores: Scores) -> None:
    """The table of what a caller gets at each threshold, for a model with commands or calls."""
    rows = table_rows(scores.get("thresholds", ()))
    if not rows:
        return
    columns = {key: title for key, title in _THRESHOLD_COLUMNS.items() if key in rows[0]}
    cells = [[f"{row['threshold']:.2f}", *map(row.get, columns)] for row in rows]
    print_table(["threshold", *columns.values()], cells)


def _print_wrong_actions(assessment: Assessment) -> None:
    wrong = [(one.utterance.text, one.actions) for one in assessment.outcomes if one.actions and not one.is_right]
    wrong.sort(key=lambda item: -min((one.score for one in item[1].found), default=0))
    if wrong:
        print(f"Texts that are not wholly right ({len(wrong):,}; the surest first, and --report lists them all):")
    for text, actions in wrong[:_WRONG_SHOWN]:
        print(f"  {printable(text)}\n    wanted {printable(listed(actions.wanted))}")
        print(f"    got    {printable(listed(actions.found))}")
    print(end="\n" * bool(wrong))


def _print_rows(title: str, rows: list[tuple[str, Scores]]) -> None:
    if rows:
        print_table((title, *_COLUMNS), ([name, *(row[column] for column in _COLUMNS)] for name, row in rows))


def _print_confusions(pairs: list[dict[str, Any]]) -> None:
    for pair in pairs[:_PAIRS_SHOWN]:
        print(f"{printable(pair['gold'])} taken for {printable(pair['predicted'])} ({pair['count']:,}):")
        print("".join(f"  {printable(text)}\n" for text in pair["texts"][:_TEXTS_OF_A_PAIR]), end="")
    print(end="\n" * bool(pairs))


def _print_suspects(suspects: list[dict[str, Any]]) -> None:
    def marked(slots: list[dict[str, str]]) -> str:
        return ", ".join(f"[{slot['text']}]({slot['label']})" for slot in slots)

    if suspects:
        print(f"Labels worth checking (the model disputes {len(suspects):,}; --json and --report list them all):")
    for one in suspects[:_SUSPECTS_SHOWN]:
        is_whole = one["kind"] != "slots"
        given, own = (one[key + one["kind"]] if is_whole else marked(one[key + "slots"]) for key in ("", "predicted_"))
        print(f"  {printable(one['file'])}:{one['line']}: {printable(one['text'])}")
        if is_whole:
            print(f"    labelled {printable(given)}; the model says {printable(own)}")
        else:  # only the slots that differ are listed
            print(f"    the model {printable(f'has {own} in place of {given}' if given else f'adds {own}')}")
    print(end="\n" * bool(suspects))
