"""`hf-slu tag`."""

import json
import sys
import zlib
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.style import Style
from tqdm import tqdm

from hf_slu.cli.display import console, print_json, printable
from hf_slu.cli.flags import Parser
from hf_slu.cli.tagger_flags import add_tagger_flags, load_tagger
from hf_slu.data.messages import checked_encoding, lines_of
from hf_slu.tagging.tagger import Tagger
from hf_slu.text.names import call_text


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
    show = print_json if flags.json else partial(_show, coloured=console().color_system is not None)
    with ExitStack() as stack:
        if flags.audio:
            results: Iterable[dict[str, Any]] = _heard(tagger, flags)
        elif flags.texts:
            results = tagger(flags.texts)
        elif flags.input_file:
            results = tagger(
                lines_of(stack.enter_context(Path(flags.input_file).open(encoding=flags.encoding)), flags.input_file)
            )
        else:
            sys.stdin.reconfigure(encoding=flags.encoding, errors="strict", newline=None)  # type: ignore[union-attr]
            lines = lines_of(sys.stdin, "standard input")
            results = (
                map(tagger, lines) if sys.stdin.isatty() else tagger(lines)
            )  # someone typing wants each answer at once
        quiet = bool(flags.texts or flags.audio) or sys.stdout.isatty()
        for result in tqdm(
            results, unit=" texts", delay=0.5, disable=quiet, mininterval=0.1 if sys.stderr.isatty() else 10
        ):
            show(result)


def _heard(tagger: Tagger, flags: Namespace) -> Any:
    if find_spec("hf_slu.speech") is None:
        raise ValueError("--audio needs the whole of hf-slu, and this copy only runs exports.")
    from hf_slu.speech.audio import read_audio
    from hf_slu.speech.listener import Listener

    for path in flags.audio:  # a faulty file is named before the speech model is fetched
        read_audio(path, None)
    return Listener(tagger, flags.speech_model, flags.device)(iter(flags.audio))


def _show(result: dict[str, Any], coloured: bool) -> None:
    commands = result.get("commands", ())
    is_whole = len(commands) < 2 and "calls" not in result
    print(_marked(result["text"], result["slots"], coloured) + _ending(result["intent"] if is_whole else None))
    for one in commands if len(commands) > 1 else ():
        print(f"  {printable(result['text'][one['start'] : one['end']])}{_ending(one['intent'])}")
    for call in result.get("calls", ()):
        missing = f", missing {', '.join(call['missing'])}" * bool(call["missing"])
        print(printable(f"  -> {call_text(call['name'], call['arguments'])} {call['score']:.2f}{missing}"))
    if result.get("calls") == []:
        print("  -> no call")
    if ranking := result.get("intent_ranking"):
        print("  " + ", ".join(f"{printable(one['label'])} {one['score']:.2f}" for one in ranking))
    for alternative in result.get("alternatives", ()):
        print(f"  {alternative['score']:.4f}  {_marked(result['text'], alternative['slots'], coloured)}")


def _ending(intent: dict[str, Any] | None) -> str:
    return f"  => {printable(intent['label'] or '(none)')} {intent['score']:.2f}" if intent else ""


def _marked(text: str, slots: list[dict[str, Any]], coloured: bool) -> str:
    parts, done = [], 0
    for slot in slots:
        value, note = printable(slot["text"]), f"{printable(slot['label'])} {slot['score']:.2f}"
        if slot["value"] != slot["text"]:
            note += f" = {printable(json.dumps(slot['value'], ensure_ascii=False))}"
        if coloured:
            colour = f"color({1 + zlib.crc32(slot['label'].encode()) % 6})"
            value, note = Style(bold=True, color=colour).render(value), Style(dim=True, color=colour).render(note)
        parts += [printable(text[done : slot["start"]]), f"[{value}]({note})"]
        done = slot["end"]
    return "".join(parts) + printable(text[done:])
