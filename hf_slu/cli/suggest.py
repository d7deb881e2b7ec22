"""`hf-slu suggest`."""

import logging
import sys
from argparse import Namespace

from tqdm import tqdm

from hf_slu.cli.display import print_json
from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger, positive
from hf_slu.data.files import Contents, counted
from hf_slu.data.messages import read_messages
from hf_slu.data.source import ReadOptions
from hf_slu.data.utterance import Slot, Utterance
from hf_slu.data.writing.writers import written
from hf_slu.evaluation.suggestion import suggest
from hf_slu.tagging.tagged_batch import Result

logger = logging.getLogger(__name__)
_NOTICE = "These labels are the model's own guesses. Correct them, and add them to the training data."


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="A model's folder or Hub id.")
    parser.add_argument("--input_file", required=True, help="Unlabelled messages: a .txt file with one on each line.")
    parser.add_argument("--count", type=positive, default=20, help="How many to pick. Default: 20.")
    parser.add_argument("--encoding", default="utf-8", help="The input's text encoding.")
    parser.add_argument("--json", action="store_true", help="Print JSON Lines, and not Rasa YAML.")
    add_tagger_flags(parser, "suggest")


def run(flags: Namespace) -> None:
    tagger = load_tagger(flags.model, flags, "suggest")
    messages = read_messages(flags.input_file, ReadOptions(encoding=flags.encoding))
    results = suggest(tagger, tqdm(messages, unit=" messages", delay=2, disable=None), flags.count)
    has_spans = tagger.backend.scheme.has_spans
    if flags.json or not (has_spans and tagger.backend.config.intents):  # Rasa's format needs both
        for result in results:
            print_json(_record(result, has_spans))
    elif results:
        sys.stdout.write(f"# {_NOTICE}\n" + written(Contents({"train": list(map(_utterance, results))}), "rasa"))
    logger.info(f"Picked {counted(len(results), 'message')}. {_NOTICE}")


def _record(result: Result, has_spans: bool) -> Result:
    slots = [{key: slot[key] for key in ("label", "text", "start", "end")} for slot in result["slots"]]
    labels = {"slots": slots} if has_spans else {"tokens": result["words"], "tags": result["tags"]}
    intent = result["intent"] and result["intent"]["label"]
    return {
        "text": result["text"],
        "intent": intent,
        **labels,
        "uncertainty": result["uncertainty"],
        "labelled_by": "model",
    }


def _utterance(result: Result) -> Utterance:
    slots = [Slot(slot["start"], slot["end"], slot["label"]) for slot in result["slots"]]
    return Utterance(result["text"], result["words"], result["tags"], result["intent"]["label"], slots)
