"""`hf-slu synthesize`."""

import asyncio
import logging
import math
import shlex
import signal
import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

from tqdm import tqdm

from hf_slu.assistant.alignment.zone_learning import described_zone
from hf_slu.assistant.calls.time_zones import local_now, read_zone
from hf_slu.assistant.data.files import Contents, check_not_input, read_paths
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.tools.tool_file import read_tools
from hf_slu.assistant.endpoint import KEY_VARIABLE, Endpoint
from hf_slu.assistant.languages.language_files import check_languages
from hf_slu.assistant.synthesis.large_model import LargeModel, LargeModelError
from hf_slu.assistant.synthesis.output import open_output
from hf_slu.assistant.synthesis.prompts import MOST_EXAMPLES
from hf_slu.assistant.synthesis.row_checks import Verdict
from hf_slu.assistant.synthesis.synthesizer import Synthesizer, Tally
from hf_slu.assistant.synthesis.topics import Topic, plan_topics
from hf_slu.assistant.tagging.assistant_options import read_now
from hf_slu.cli.display import print_table, printable
from hf_slu.cli.flags import Parser, add_reading_flags, read_options
from hf_slu.core.text.counting import counted

logger = logging.getLogger(__name__)
_RESUMING = "Run the same command again to go on."
_MOST_LISTED = 10


def add_flags(parser: Parser) -> None:
    parser.epilog = f"The large model's key, if it needs one, comes from {KEY_VARIABLE}."
    parser.add_argument(
        "--tools", help="A file of tools, as `train` takes it. Default: those of a log in --train_file."
    )
    parser.add_argument(
        "--train_file",
        nargs="+",
        action="extend",
        default=[],
        help="Your own rows. Some are sent, to show their style.",
    )
    parser.add_argument("--url", required=True, help="An OpenAI-compatible base URL, as http://127.0.0.1:8000/v1.")
    parser.add_argument("--model", required=True, help="The large model's name at that URL.")
    parser.add_argument("--output_file", required=True, help="JSON Lines. If it exists, what it lacks is added.")
    parser.add_argument("--rows_per_tool", type=int, default=50, help="Shared by the languages. Default: 50.")
    parser.add_argument(
        "--now", help="What the rows' dates count from, such as 2026-03-09T14:00. Default: the present."
    )
    parser.add_argument("--timezone", help="That of the speakers, such as Europe/Berlin, for tools that take times.")
    parser.add_argument("--concurrency", type=int, default=8, help="How many requests run at once. Default: 8.")
    parser.add_argument("--max_tokens", type=int, help="The limit for one reply. Default: the server's.")
    parser.add_argument("--timeout", type=float, default=600, help="The seconds that one reply may take. Default: 600.")
    add_reading_flags(parser)


def run(flags: Namespace) -> None:
    _check_flags(flags)
    endpoint = Endpoint.from_flag("--url", flags.url)
    model = LargeModel(endpoint, flags.model, flags.max_tokens, flags.timeout)
    path = Path(flags.output_file).expanduser()
    check_not_input(str(path), flags.tools, *flags.train_file)

    contents = read_paths(flags.train_file, read_options(flags)) if flags.train_file else Contents()
    corpus = contents.accepted(flags.skip_invalid)
    if not (flags.tools or contents.tools):
        raise ValueError("Name the tools with --tools, or give --train_file a log that has its own.")
    tools = read_tools(flags.tools or contents.tools)
    languages = check_languages(flags.language or contents.language_code() or "en")
    zone = flags.timezone or described_zone(tools)
    now = local_now(read_now(flags.now) if flags.now else None, read_zone(zone) if zone else None)
    examples = [row for row in corpus.get("train", ()) if not row.synthetic]
    topics = plan_topics(tools, languages, flags.rows_per_tool)

    with open_output(path) as output:
        own_texts = [row.text for row in contents.utterances]
        synthesizer = Synthesizer(model, tools, topics, output, examples, own_texts, now)
        _announce(synthesizer, len(tools), languages)
        try:
            asyncio.run(_run_with_progress(synthesizer, flags.concurrency))
        except LargeModelError as error:
            if not synthesizer.tally.num_replies:
                raise
            raise LargeModelError(f"{error}\nThe rows so far are in {path}. {_RESUMING}") from None
        finally:
            _print_tally(synthesizer.tally)
    _conclude(synthesizer, flags)


def _check_flags(flags: Namespace) -> None:
    for name in ("rows_per_tool", "concurrency", "max_tokens", "timeout"):
        value = getattr(flags, name)
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"--{name} must be above 0; got {value}.")
    if not flags.train_file and (names := _given_reading_flags(flags)):
        raise ValueError(f"--{names[0]} goes with --train_file.")


def _given_reading_flags(flags: Namespace) -> list[str]:
    """The names of those that are only about --train_file, as --language is not."""
    defaults = ReadOptions(language=flags.language)
    return [name for name, value in vars(read_options(flags)).items() if value != getattr(defaults, name)]


def _announce(synthesizer: Synthesizer, num_tools: int, languages: Sequence[str]) -> None:
    """Say what will be sent, and where."""
    output, model = synthesizer.output, synthesizer.model
    if synthesizer.num_done:
        logger.info(f"{output.path} already has {synthesizer.num_done:,} of {synthesizer.num_wanted:,} rows.")
    if not synthesizer.num_requests_left:
        logger.info("Nothing is sent. For new rows, raise --rows_per_tool or name another --output_file.")
        return
    own_rows = "None of your own rows are sent."
    if num_examples := len(synthesizer.prompts.examples):
        own_rows = (
            f"Your own rows are sent too: up to {MOST_EXAMPLES} of the {num_examples:,} in each request, "
            "with their calls and times, but with no system prompt."
        )
    lines = [
        f"Asking {model.name} at {model.endpoint.name} for "
        f"{counted(synthesizer.num_wanted - synthesizer.num_done, 'row')} in {', '.join(languages)}.",
        f"That takes {counted(synthesizer.num_requests_planned, 'request')}, "
        f"or up to {synthesizer.num_requests_left:,} if its answers are poor.",
        f"They hold the names, descriptions and schemas of {counted(num_tools, 'tool')}, and some synthetic texts.",
        own_rows,
    ]
    logger.info("\n".join(lines))


async def _run_with_progress(synthesizer: Synthesizer, concurrency: int) -> None:
    """A terminal gets a bar, and a log gets a line for each reply."""
    if not synthesizer.num_requests_left:
        return
    bar = tqdm(total=synthesizer.num_wanted, initial=synthesizer.num_done, unit="row", disable=None)

    def show_progress() -> None:
        tally = synthesizer.tally
        tokens = counted(tally.prompt_tokens + tally.completion_tokens, "token")
        if bar.disable:
            replies = counted(tally.num_replies, "reply", "replies")
            logger.info(f"{synthesizer.num_done:,} of {synthesizer.num_wanted:,} rows, {replies}, {tokens}")
        else:
            bar.set_postfix_str(tokens)
            bar.update(synthesizer.num_done - bar.n)

    with bar, _stopping_gently(synthesizer.model):
        await synthesizer.run(concurrency, show_progress)


@contextmanager
def _stopping_gently(model: LargeModel) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM waits for the replies that are being paid for. The second has its usual effect."""
    loop = asyncio.get_running_loop()
    can_get_signals = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if can_get_signals else ()

    def restore_handlers() -> None:
        for number, handler in usual_handlers.items():
            signal.signal(number, handler)

    def stop() -> None:
        model.stop()
        logger.info("Stopping once the replies that are under way have arrived. Press Ctrl-C again to give them up.")

    def on_signal(*_: object) -> None:
        restore_handlers()
        loop.call_soon_threadsafe(stop)

    usual_handlers = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        restore_handlers()


def _print_tally(tally: Tally) -> None:
    if not tally.num_replies:
        return
    counts = {
        "replies": tally.num_replies,
        "replies with no row": tally.num_without_rows,
        "replies cut short by a limit on tokens": tally.num_cut_short,
        **{f"rows {verdict.value}": tally.verdicts[verdict] for verdict in Verdict},
        "tokens sent": tally.prompt_tokens,
        "tokens received": tally.completion_tokens,
    }
    if tally.num_without_usage:
        counts["replies whose tokens the server did not count"] = tally.num_without_usage
    print_table(("this run", "count"), counts.items())


def _conclude(synthesizer: Synthesizer, flags: Namespace) -> None:
    path, topics = synthesizer.output.path, synthesizer.topics
    num_rows = sum(len(topic.texts) for topic in topics)
    if synthesizer.model.is_stopped:
        raise KeyboardInterrupt(f"Stopped with {counted(num_rows, 'row')} in {printable(path)}. {_RESUMING}")
    _print_shortfalls([topic for topic in topics if not topic.is_complete])
    if refused := [topic for topic in topics if topic.refusal]:
        raise ValueError(f"{refused[0].refusal} That was a request for {refused[0].name}.")
    if not any(topic.tool and topic.texts for topic in topics):
        raise ValueError(f"No row that {flags.model} wrote has a usable call. Try a larger model.")

    print(printable(f"{path} has {counted(num_rows, 'synthetic row')}. Read some of them, and then train:"))
    for command in _training_commands(flags, path):
        print(f"  {printable(shlex.join(command))}")


def _training_commands(flags: Namespace, synthetic_file: Path) -> Iterator[list[str]]:
    """`train` reads all its files with the same flags, so files that need flags of their own are converted first."""
    train_files = flags.train_file
    reading_names = _given_reading_flags(flags)
    if set(reading_names) - {"skip_invalid"}:
        names = (f"converted-{number}.jsonl" for number in count(1))
        train_files = list(islice((name for name in names if not Path(name).exists()), len(flags.train_file)))
        reading_flags = _as_written(flags, [*reading_names, "language"])
        for name, converted in zip(flags.train_file, train_files, strict=True):
            yield ["hf-slu", "convert", name, *reading_flags, "--to", "jsonl", "--output_file", converted]
    shared_flags = _as_written(flags, ["tools", "language", "timezone", "skip_invalid"])
    yield ["hf-slu", "train", "--train_file", *train_files, str(synthetic_file), *shared_flags, "--output_dir", "model"]


def _as_written(flags: Namespace, names: Sequence[str]) -> list[str]:
    """Those of these flags that were given, as the words of a command."""
    words = []
    for name in names:
        value = getattr(flags, name)
        if value is True:
            words.append(f"--{name}")
        elif value:
            words += [f"--{name}", value]
    return words


def _print_shortfalls(topics: Sequence[Topic]) -> None:
    if not topics:
        return
    rows = []
    for topic in topics:
        unmet = list(map(str, topic.unmet_goals))
        shown = unmet if len(unmet) <= _MOST_LISTED else [*unmet[:_MOST_LISTED], f"{len(unmet) - _MOST_LISTED:,} more"]
        rows.append((topic.name, len(topic.texts), topic.num_wanted, ", ".join(shown)))
    print_table(("incomplete", "rows", "wanted", "in no row"), rows)
    print("To ask for these again, raise --rows_per_tool or choose another --model.")
