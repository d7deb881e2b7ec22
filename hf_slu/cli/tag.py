"""`hf-slu tag`."""

import json
import sys
import zlib
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from rich.style import Style
from tqdm import tqdm

from hf_slu.assistant.data.messages import checked_encoding, lines_of
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.cli.display import console, print_json, printable
from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger
from hf_slu.core.results import CallResult, IntentResult, Result, SlotResult
from hf_slu.core.text.names import call_text

_PROGRESS_DELAY = 0.5  # seconds; a shorter run shows no progress bar
# Seconds between updates of the bar. A log file keeps every update, so it gets few.
_TERMINAL_REFRESH = 0.1
_LOG_REFRESH = 10
_COLOURS = range(1, 7)  # the terminal's own, less black and white


def add_flags(parser: Parser) -> None:
    parser.add_argument("model", help="A model's folder or Hub id.")
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="Default: each line of standard input.")
    parser.add_argument(
        "--input_file", help="A file with a text on each line. It is streamed, so it may have any size."
    )
    parser.add_argument("--audio", nargs="+", metavar="FILE", help="Recordings to tag: WAV, FLAC, MP3 or Ogg.")
    parser.add_argument("--speech_model", metavar="ID", help="A Whisper or CTC model. Default: openai/whisper-base.")
    parser.add_argument("--encoding", default="utf-8", help="The input's text encoding.")
    parser.add_argument("--json", action="store_true", help="Print a JSON object on a line for each text.")
    add_tagger_flags(parser, "tag")


def run(flags: Namespace) -> None:
    if flags.texts and flags.input_file:
        raise ValueError("Give texts or --input_file, not both.")
    if flags.audio and (flags.texts or flags.input_file):
        raise ValueError("Give texts or --audio, not both.")
    if flags.speech_model and not flags.audio:
        raise ValueError("--speech_model goes with --audio.")
    checked_encoding(flags.encoding)
    tagger = load_tagger(flags.model, flags, "tag")
    coloured = console().color_system is not None
    results = tqdm(
        _results(tagger, flags),
        unit=" texts",
        delay=_PROGRESS_DELAY,
        disable=bool(flags.texts or flags.audio) or sys.stdout.isatty(),
        mininterval=_TERMINAL_REFRESH if sys.stderr.isatty() else _LOG_REFRESH,
    )
    for result in results:
        if flags.json:
            print_json(result)
        else:
            _print_result(result, coloured)


def _results(tagger: AssistantTagger, flags: Namespace) -> Iterator[Result]:
    """A file or standard input is tagged lazily."""
    if flags.audio:
        yield from _audio_results(tagger, flags)
    elif flags.texts:
        yield from tagger(flags.texts)
    elif flags.input_file:
        with Path(flags.input_file).open(encoding=flags.encoding) as file:
            yield from tagger(lines_of(file, flags.input_file))
    else:
        sys.stdin.reconfigure(encoding=flags.encoding, errors="strict", newline=None)  # type: ignore[union-attr]
        lines = lines_of(sys.stdin, "standard input")
        # Someone who is typing wants each answer at once, and not in a batch.
        yield from map(tagger, lines) if sys.stdin.isatty() else tagger(lines)


def _audio_results(tagger: AssistantTagger, flags: Namespace) -> Iterable[Result]:
    if find_spec("hf_slu.assistant.speech") is None:
        raise ValueError("--audio needs the whole of hf-slu, and this copy only runs exports.")
    from hf_slu.assistant.speech.audio import read_audio
    from hf_slu.assistant.speech.listener import Listener

    for path in flags.audio:  # a faulty file is named before the speech model is fetched
        read_audio(path, None)
    return Listener(tagger, flags.speech_model, flags.device)(iter(flags.audio))


def _print_result(result: Result, coloured: bool) -> None:
    text = result["text"]
    marked_text = _with_slots_marked(text, result["slots"], coloured)
    commands = result.get("commands", ())
    if len(commands) > 1:
        print(marked_text)
        for command in commands:
            print(f"  {printable(text[command['start'] : command['end']])}{_intent_suffix(command['intent'])}")
    elif "calls" in result or not result["intent"]:
        print(marked_text)
    else:
        print(marked_text + _intent_suffix(result["intent"]))
    if "calls" in result:
        _print_calls(result["calls"])
    if ranking := result.get("intent_ranking"):
        print("  " + ", ".join(f"{printable(str(intent['label']))} {intent['score']:.2f}" for intent in ranking))
    for alternative in result.get("alternatives", ()):
        print(f"  {alternative['score']:.4f}  {_with_slots_marked(text, alternative['slots'], coloured)}")


def _print_calls(calls: Sequence[CallResult]) -> None:
    if not calls:
        print("  -> no call")
    for call in calls:
        line = f"  -> {call_text(call['name'], call['arguments'])} {call['score']:.2f}"
        if call["missing"]:
            line += f", missing {', '.join(call['missing'])}"
        print(printable(line))


def _intent_suffix(intent: IntentResult) -> str:
    return f"  => {printable(intent['label'] or '(none)')} {intent['score']:.2f}"


def _with_slots_marked(text: str, slots: Sequence[SlotResult], coloured: bool) -> str:
    """Such as `send [two](quantity 0.98 = 2) ferns`."""
    parts = []
    position = 0
    for slot in slots:
        parts += [printable(text[position : slot["start"]]), _marked_slot(slot, coloured)]
        position = slot["end"]
    return "".join(parts) + printable(text[position:])


def _marked_slot(slot: SlotResult, coloured: bool) -> str:
    words = printable(slot["text"])
    note = f"{printable(slot['label'])} {slot['score']:.2f}"
    if slot["value"] != slot["text"]:
        note += f" = {printable(json.dumps(slot['value'], ensure_ascii=False))}"
    if coloured:
        label_hash = zlib.crc32(slot["label"].encode())  # so that a label has the same colour in every run
        colour = f"color({_COLOURS[label_hash % len(_COLOURS)]})"
        words = Style(bold=True, color=colour).render(words)
        note = Style(dim=True, color=colour).render(note)
    return f"[{words}]({note})"
