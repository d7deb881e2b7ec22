"""What training would make of some rows and tools, found without torch."""

from dataclasses import replace
from typing import Any

from hf_slu.data.files import Contents
from hf_slu.data.source import Problem, ReadOptions
from hf_slu.data.templates import with_fillings
from hf_slu.data.tool_file import read_tools
from hf_slu.tagging.options import read_now
from hf_slu.training.merged_schema import training_schema
from hf_slu.training.tools.lessons import Lessons
from hf_slu.training.tools.teaching import described, faults
from hf_slu.values.schema import Schema


def preview(contents: Contents, given: str, now: str | None, options: ReadOptions) -> dict[str, Any]:
    """How each argument is learned, and what has no place. Calls that do not fit join the problems of `contents`."""
    tools, now = read_tools(given), now and read_now(now).isoformat()
    for one in contents.utterances:
        causes = (fault.removeprefix(f"{one.place}: ") for fault in faults(one, tools))
        contents.problems += [Problem(one.file, one.line, cause) for cause in causes]
    rows = with_fillings(contents.corpus.get("train") or contents.utterances)
    rows = [replace(one, now=one.now or now) for one in rows if not any(faults(one, tools))]
    labels = (f"B-{label}" for tool in tools.values() for label in tool.arguments)
    options = replace(options, language=options.language or contents.language_code())
    return described(Lessons(rows, tools, training_schema(options, contents.declarations, rows, Schema(), labels)))
