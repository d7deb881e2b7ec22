"""Formats with an utterance on each line: `seq.in` folders, JointSLU, and `word:TAG ... <=> intent`."""

import re
from itertools import islice, zip_longest

from hf_slu.data.source import InvalidUtteranceError, Source, words_of

_JOINTSLU = re.compile(r"\s*BOS[ \t](.*?)[ \t]EOS[ \t]+(.*)")
_INTENT_MARK = "<=>"
_INLINE = re.compile(r"\s*+(?:(?=\S+:\S)\S++ *+)++$|\s*+(?=\S+:\S).* <=>")


def is_seq_folder(source: Source) -> bool:
    return source.path.name == "seq.in" or (source.path / "seq.in").is_file()


def read_seq_folder(source: Source) -> None:
    folder = source.path if source.path.is_dir() else source.path.parent
    source.path = folder / "seq.in"
    if not (folder / "seq.out").is_file():
        raise ValueError(f"{folder} has seq.in but no seq.out.")
    intents = Source(folder / "label", source.options) if (folder / "label").is_file() else None
    read_seq_files(source, Source(folder / "seq.out", source.options), intents)


def read_seq_files(words: Source, tags: Source, intents: Source | None) -> None:
    files = [file for file in (words, tags, intents) if file is not None]
    columns = [list(file.filled_lines()) for file in files]
    if len(set(map(len, columns))) > 1:
        # Blank lines then stand for something missing, and only the line numbers say what belongs together.
        counts = [file.text.rstrip("\n").count("\n") + 1 for file in files]
        if (
            counts[0] != counts[1]
            or counts[-1] > counts[0]
            or (counts[-1] < counts[0] and not _padded(files[-1], counts[0]))
        ):
            sizes = ", ".join(f"{file.path.name} has {count}" for file, count in zip(files, counts, strict=True))
            raise ValueError(f"{words.path.parent}: the files differ in their number of lines: {sizes}.")
        columns = [list(file.lines()) for file in files]
    for (number, sentence), (_, labels), *rest in zip_longest(*columns, fillvalue=(0, "")):
        if sentence.strip() or labels.strip():
            with words.at(number):
                words.add_words(words_of(sentence), words_of(labels), rest[0][1] if rest else None)


def _padded(file: Source, count: int) -> bool:
    return file.text.count("\n") >= count


def is_jointslu(source: Source) -> bool:
    return _most_lines(source, _JOINTSLU)


def read_jointslu(source: Source) -> None:
    """`BOS words EOS`, then a tag for BOS, one for each word, and the intent in the place of EOS's."""
    for number, line in source.filled_lines():
        with source.at(number):
            if not (match := _JOINTSLU.match(line)):
                raise InvalidUtteranceError("expected `BOS words EOS`, and then the tags")
            tags = words_of(match[2]) or [""]
            source.add_words(words_of(match[1]), tags[1:-1], None if tags[-1] == "O" else tags[-1])


def is_inline(source: Source) -> bool:
    return _most_lines(source, _INLINE)


def read_inline(source: Source) -> None:
    for number, line in source.filled_lines():
        with source.at(number):
            items = words_of(line)
            mark = items.index(_INTENT_MARK) if _INTENT_MARK in items else len(items)
            pairs = [item.rpartition(":") for item in items[:mark]]
            if bare := [item for item, (word, _, _) in zip(items, pairs, strict=False) if not word]:
                raise InvalidUtteranceError(f"expected word:TAG; got {bare[0]!r}")
            intent = " ".join(items[mark + 1 :])
            source.add_words(
                [pair[0] for pair in pairs], [pair[2] for pair in pairs], None if intent == "<NULL>" else intent
            )


def _most_lines(source: Source, pattern: re.Pattern[str]) -> bool:
    matches = [pattern.match(line[:2000]) is not None for _, line in islice(source.filled_lines(), 50)]
    return 2 * sum(matches) >= len(matches) > 0
