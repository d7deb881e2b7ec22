"""`hf-slu suggest`."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from datetime import datetime

from tqdm import tqdm

from hf_slu.calls.tools import Tool, tools_of
from hf_slu.cli.display import print_json
from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger, positive
from hf_slu.data.files import Contents, counted
from hf_slu.data.messages import read_texts_or_rows
from hf_slu.data.source import ReadOptions
from hf_slu.data.utterance import Slot, Utterance
from hf_slu.data.writing.writers import written
from hf_slu.evaluation.suggestion import suggest
from hf_slu.tagging.tagged_text import Result
from hf_slu.training.tools.teaching import faults

logger = logging.getLogger(__name__)
_NOTICE = "These labels are the model's own guesses. Correct them, and add them to the training data."
_OF_A_LOG = "`calls` are the log's, and `model_calls` its own. Check `calls`, and add the rows to the training data."


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="A model's folder or Hub id.")
    parser.add_argument(
        "--input_file", required=True, help="A .txt file with a message on each line, or a log of calls."
    )
    parser.add_argument("--count", type=positive, default=20, help="How many to pick. Default: 20.")
    parser.add_argument("--encoding", default="utf-8", help="The input's text encoding.")
    parser.add_argument("--skip_invalid", action="store_true", help="Leave out a log's rows that cannot be read.")
    parser.add_argument("--json", action="store_true", help="Print JSON Lines, and not Rasa YAML.")
    add_tagger_flags(parser, "suggest")


def run(flags: Namespace) -> None:
    tagger = load_tagger(flags.model, flags, "suggest")
    config, has_spans = tagger.backend.config, tagger.backend.scheme.has_spans
    options = ReadOptions(encoding=flags.encoding, skip_invalid=flags.skip_invalid)
    messages = _fitting(read_texts_or_rows(flags.input_file, options), tools_of(config.tools))
    results = suggest(tagger, tqdm(messages, unit=" messages", delay=2, disable=None), flags.count)
    least = config.intent_threshold or 0.0
    if config.tools:
        for result in results:
            print_json(_call_record(result, least, tagger.options.now))
    elif flags.json or config.commands or not (has_spans and config.intents):  # Rasa's has slots and one intent
        for result in results:
            print_json(_record(result, has_spans, least))
    elif results:
        sys.stdout.write(f"# {_NOTICE}\n" + written(Contents({"train": list(map(_utterance, results))}), "rasa"))
    notice = _NOTICE
    if config.tools and any(one["row"] and one["row"].calls is not None for one in results):
        notice = (
            f"The model disagrees with the log on the first {sum(one['disagrees'] for one in results):,}. {_OF_A_LOG}"
        )
    logger.info(f"Picked {counted(len(results), 'message')}. {notice}")


def _fitting(messages: Iterable[str | Utterance], tools: dict[str, Tool]) -> Iterator[str | Utterance]:
    """A large model also calls other tools, and makes up arguments. `train` would refuse such rows."""
    faulty = []
    for one in messages:
        if tools and not isinstance(one, str) and (fault := next(faults(one, tools), None)):
            faulty.append(fault)
        else:
            yield one
    if faulty:
        logger.warning(
            f"Passed over {counted(len(faulty), 'row')} whose calls do not fit the model's tools. "
            f"`hf-slu inspect FILE --tools TOOLS` lists them. The first is {faulty[0]}"
        )


def _call_record(result: Result, least: float, now: datetime | None) -> Result:
    made = [{key: one[key] for key in ("name", "arguments")} for one in result["calls"] if one["score"] >= least]
    given = result["row"].request() if result["row"] else {}
    labels = {"calls": made, "labelled_by": "model"}
    if "calls" in given:
        labels = {"calls": given["calls"], "labelled_by": "log", "disagrees": result["disagrees"], "model_calls": made}
    # The dates of the model's own calls count from the present, and so must the row's.
    now = now or (None if "calls" in given else datetime.now().replace(microsecond=0))
    when = {"now": given.get("now", now and now.isoformat()), "language": given.get("language")}
    return {"text": result["text"], **labels, **{name: value for name, value in when.items() if value}}


def _record(result: Result, has_spans: bool, least: float) -> Result:
    slots = [{key: slot[key] for key in ("label", "text", "start", "end")} for slot in result["slots"]]
    labels: Result = {"slots": slots} if has_spans else {"tokens": result["words"], "tags": result["tags"]}
    intent = result["intent"] and result["intent"]["label"]
    if "commands" in result:
        labels["commands"] = [
            {"start": one["start"], "end": one["end"], "intent": own["label"] if own["score"] >= least else None}
            for one in result["commands"]
            if (own := one["intent"])
        ]
        intent = next(filter(None, (one["intent"] for one in labels["commands"])), None)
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
