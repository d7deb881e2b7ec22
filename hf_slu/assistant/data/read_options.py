"""The options that say how a user's files are read."""

from dataclasses import dataclass, field

OFFSET_UNITS = ("characters", "utf16")


@dataclass(kw_only=True)
class ReadOptions:
    """How to read a user's files. Each field with a `help` text is also a flag of the command line."""

    format: str | None = field(default=None, metadata={"help": "The file format; by default found from the content."})
    encoding: str = field(default="utf-8", metadata={"help": "The files' text encoding."})
    tokens_column: str | None = field(default=None, metadata={"help": "The words' column: a name, or a number from 1."})
    tags_column: str | None = field(default=None, metadata={"help": "The column of tags, spans or annotated text."})
    text_column: str | None = field(default=None, metadata={"help": "The column of whole utterances."})
    intent_column: str | None = field(default=None, metadata={"help": "The intents' column."})
    language: str | None = field(
        default=None,
        metadata={
            "help": "The languages to read where a bot has several, and that a new model reads numbers and dates in, "
            "such as en-GB or en,de. Default: the file's own, or else en."
        },
    )
    offsets: str | None = field(
        default=None,
        metadata={"help": "What spans' offsets count; by default found from the spans.", "choices": OFFSET_UNITS},
    )
    skip_invalid: bool = field(default=False, metadata={"help": "Leave out utterances with problems, and count them."})
    intent_titles: bool = field(default=False, metadata={"help": "Name Watson's intents by their actions' titles."})
    # A mapping, or a file's path. It fills the blanks of templates whose files list no values.
    schema: object = None

    @property
    def languages(self) -> list[str]:
        """The distinct codes in `language`, in order."""
        codes = (code.strip() for code in (self.language or "").split(","))
        return list(dict.fromkeys(code for code in codes if code))

    @property
    def chosen_columns(self) -> tuple[str | None, ...]:
        """The four options that choose a column. Each is None unless it was set."""
        return (self.tokens_column, self.tags_column, self.text_column, self.intent_column)
