"""The one table of formats. A file has the first format that recognises it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hf_slu.data.formats import arrow, columns, intent_lists, json_files, lines, utterance_rows
from hf_slu.data.formats.refused import refuse_by_name
from hf_slu.data.parsing.archives import children
from hf_slu.data.parsing.trees import is_json
from hf_slu.data.platforms import (
    amazon,
    clu,
    dialogflow,
    home_assistant,
    luis,
    nlpjs,
    ovos,
    rasa,
    rasa_markdown,
    snips,
    watson,
    wit,
)
from hf_slu.data.source import Source

_PLAIN_ROWS = re.compile(r"(?i).*\.(?:csv|tsv|jsonl)|nlu\.ya?ml")


class Format(NamedTuple):
    recognises: Callable[[Source], bool]
    read: Callable[[Source], None]
    reads_folders: bool = False
    has_a_file_a_language: bool = False  # so that `--language` chooses among files
    read_together: Callable[[Sequence[Source]], None] | None = None  # then, on all the files of one language


FORMATS = {
    "datasets": Format(arrow.is_saved_dataset, arrow.read_saved_dataset, reads_folders=True),
    "seq": Format(lines.is_seq_folder, lines.read_seq_folder, reads_folders=True),
    "dialogflow-cx": Format(dialogflow.is_dialogflow_cx, dialogflow.read_dialogflow_cx, reads_folders=True),
    "dialogflow": Format(dialogflow.is_dialogflow, dialogflow.read_dialogflow, reads_folders=True),
    "parquet": Format(arrow.is_parquet, arrow.read_parquet),
    "jsonl": Format(json_files.is_json_lines, json_files.read_json_lines),
    "ovos": Format(ovos.is_ovos, ovos.read_ovos, reads_folders=True, has_a_file_a_language=True),
    "luis": Format(luis.is_luis, luis.read_luis),
    "clu": Format(clu.is_clu, clu.read_clu),
    "nlpjs": Format(nlpjs.is_nlpjs, nlpjs.read_nlpjs, has_a_file_a_language=True),
    "home-assistant": Format(
        home_assistant.is_home_assistant,
        home_assistant.find_language,
        has_a_file_a_language=True,
        read_together=home_assistant.read_home_assistant,
    ),
    "alexa": Format(amazon.is_alexa, amazon.read_alexa, has_a_file_a_language=True),
    "lex": Format(amazon.is_lex, amazon.read_lex, reads_folders=True),
    "wit": Format(wit.is_wit, wit.read_wit, reads_folders=True),
    "watson": Format(watson.is_watson, watson.read_watson),
    "intents": Format(intent_lists.is_intent_lists, intent_lists.read_intent_lists),
    "json": Format(is_json, json_files.read_json),
    "snips": Format(snips.is_snips_yaml, snips.read_snips_yaml),
    "rasa-md": Format(rasa_markdown.is_rasa_markdown, rasa_markdown.read_rasa_markdown),
    "rasa": Format(rasa.is_rasa_yaml, rasa.read_rasa_yaml),
    "jointslu": Format(lines.is_jointslu, lines.read_jointslu),
    "inline": Format(lines.is_inline, lines.read_inline),
    "csv": Format(utterance_rows.has_utterance_rows, utterance_rows.read_utterance_rows),
    "conll": Format(columns.has_word_rows, columns.read_word_rows),
}


def format_of(source: Source) -> str | None:
    """The name of the source's format, or None for a folder of files or an unknown file."""
    chosen, is_folder = source.options.format, source.path.is_dir()
    if chosen is not None and chosen not in FORMATS:
        raise ValueError(f"--format must be one of {', '.join(FORMATS)}; got {chosen!r}.")
    if chosen is not None and not is_folder:
        return chosen
    # Beside a file of plain rows, one of OVOS or Rhasspy speaks for itself, and not for the folder.
    has_rows = is_folder and any(map(_PLAIN_ROWS.fullmatch, (path.name for path in children(source.path))))
    if not (has_rows or arrow.is_parquet(source)):
        refuse_by_name(source)
    usable = (name for name, entry in FORMATS.items() if entry.reads_folders or not is_folder)
    usable = (name for name in usable if not (has_rows and name == "ovos"))
    return next((name for name in usable if FORMATS[name].recognises(source)), None)
