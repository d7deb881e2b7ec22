"""`hf-slu suggest`."""

import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from hf_slu.assistant.alignment.call_checks import faults
from hf_slu.assistant.calls.tools import Json, Tool, tools_of
from hf_slu.assistant.data.files import Contents, check_not_input
from hf_slu.assistant.data.messages import read_texts_or_rows
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.writing.appending import add_lines, takes_json_lines, texts_in_output
from hf_slu.assistant.data.writing.writers import written
from hf_slu.assistant.evaluation.suggestion import Suggestion, suggest
from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger, positive
from hf_slu.core.data.utterance import Slot, Utterance
from hf_slu.core.results import CommandResult, Result
from hf_slu.core.text.counting import counted
from hf_slu.core.text.progress import progress

logger = logging.getLogger(__name__)
_NOTICE = "These labels are the model's own guesses. Correct them, and add them to the training data."
_LOG_NOTICE = "`calls` are the log's, and `model_calls` its own. Check `calls`, and add the rows to the training data."


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="A model's folder or Hub id.")
    parser.add_argument(
        "--input_file", required=True, help="A .txt file with a message on each line, or a log of calls."
    )
    parser.add_argument(
        "--output_file", help="A new file, or a JSON Lines file to add the rows to. Default: standard output."
    )
    parser.add_argument("--count", type=positive, default=20, help="How many to pick. Default: 20.")
    parser.add_argument("--encoding", default="utf-8", help="The input's text encoding.")
    parser.add_argument("--skip_invalid", action="store_true", help="Leave out a log's rows that cannot be read.")
    parser.add_argument("--json", action="store_true", help="Print JSON Lines, and not Rasa YAML.")
    add_tagger_flags(parser, "suggest")


def run(flags: Namespace) -> None:
    output = Path(flags.output_file).expanduser() if flags.output_file else None
    check_not_input(str(output) if output else None, flags.input_file)
    known_texts = texts_in_output(output) if output else set()
    tagger = load_tagger(flags.model, flags, "suggest")
    config = tagger.backend.config
    options = ReadOptions(encoding=flags.encoding, skip_invalid=flags.skip_invalid)
    new_messages = _without_texts(read_texts_or_rows(flags.input_file, options), known_texts)
    messages = _without_faulty_rows(new_messages, tools_of(config.tools))
    suggestions = suggest(tagger, progress(messages, "Tagging", "message"), flags.count)

    threshold = config.intent_threshold or 0.0
    has_spans = tagger.backend.scheme.has_spans
    fits_rasa_format = has_spans and config.intents and not config.commands  # it has slots and one intent
    needs_json = flags.json or (output is not None and takes_json_lines(output))
    if config.tools:
        text = _json_lines(_call_record(suggestion, threshold, tagger.options.now) for suggestion in suggestions)
    elif needs_json or not fits_rasa_format or not suggestions:
        text = _json_lines(_record(suggestion, has_spans, threshold) for suggestion in suggestions)
    else:
        utterances = [_utterance(suggestion.result) for suggestion in suggestions]
        text = f"# {_NOTICE}\n" + written(Contents({"train": utterances}), "rasa")
    if output:
        if not output.exists() and Path(flags.input_file).is_file():  # texts from a private log stay private
            output.touch(Path(flags.input_file).stat().st_mode & 0o666 | 0o600)
        add_lines(output, text)
    else:
        sys.stdout.write(text)
    logger.info(f"Picked {counted(len(suggestions), 'message')}. {_notice(suggestions, bool(config.tools))}")


def _without_texts(messages: Iterable[str | Utterance], texts: set[str]) -> Iterator[str | Utterance]:
    return (message for message in messages if (message if isinstance(message, str) else message.text) not in texts)


def _json_lines(records: Iterable[Json]) -> str:
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)


def _notice(suggestions: Sequence[Suggestion], has_tools: bool) -> str:
    has_logged_calls = any(suggestion.row and suggestion.row.calls is not None for suggestion in suggestions)
    if not (has_tools and has_logged_calls):
        return _NOTICE
    disagreements = sum(suggestion.disagrees for suggestion in suggestions)
    return f"The model disagrees with the log on the first {disagreements:,}. {_LOG_NOTICE}"


def _without_faulty_rows(messages: Iterable[str | Utterance], tools: dict[str, Tool]) -> Iterator[str | Utterance]:
    """A large model also calls other tools, and makes up arguments. `train` would refuse such rows."""
    found_faults = []
    for message in messages:
        if tools and not isinstance(message, str) and (fault := next(faults(message, tools), None)):
            found_faults.append(fault)
        else:
            yield message
    if found_faults:
        logger.warning(
            f"Passed over {counted(len(found_faults), 'row')} whose calls do not fit the model's tools. "
            f"`hf-slu inspect FILE --tools TOOLS` lists them. The first is {found_faults[0]}"
        )


def _call_record(suggestion: Suggestion, threshold: float, now: datetime | None) -> Json:
    """A training row for a model with tools. It keeps a log's calls, and otherwise has the model's."""
    model_calls = [
        {"name": call["name"], "arguments": call["arguments"]}
        for call in suggestion.result["calls"]
        if call["score"] >= threshold
    ]
    logged = suggestion.row.request() if suggestion.row else {}
    record: Json = {"text": suggestion.result["text"]}
    if "calls" in logged:
        record.update(calls=logged["calls"], labelled_by="log", disagrees=suggestion.disagrees, model_calls=model_calls)
    else:
        record.update(calls=model_calls, labelled_by="model")
        now = now or datetime.now().replace(microsecond=0)  # the model's dates count from this, and so must the row's
    if logged.get("now"):
        record["now"] = logged["now"]
    elif now:
        record["now"] = now.isoformat()
    for name in ("language", "system", "sampling", "synthetic"):
        if logged.get(name):
            record[name] = logged[name]
    return record


def _record(suggestion: Suggestion, has_spans: bool, threshold: float) -> Json:
    """A training row for a model without tools."""
    result = suggestion.result
    record: Json = {"text": result["text"], "intent": result["intent"]["label"] if result["intent"] else None}
    if has_spans:
        record["slots"] = [{key: slot[key] for key in ("label", "text", "start", "end")} for slot in result["slots"]]
    else:
        record.update(tokens=result["words"], tags=result["tags"])
    if "commands" in result:
        commands = [_command_record(command, threshold) for command in result["commands"]]
        record["commands"] = commands
        record["intent"] = next((command["intent"] for command in commands if command["intent"]), None)
    return {**record, "uncertainty": suggestion.uncertainty, "labelled_by": "model"}


def _command_record(command: CommandResult, threshold: float) -> Json:
    intent = command["intent"]
    label = intent["label"] if intent["score"] >= threshold else None
    return {"start": command["start"], "end": command["end"], "intent": label}


def _utterance(result: Result) -> Utterance:
    slots = [Slot(slot["start"], slot["end"], slot["label"]) for slot in result["slots"]]
    intent = result["intent"]["label"] if result["intent"] else None
    return Utterance(result["text"], result["words"], result["tags"], intent, slots)
