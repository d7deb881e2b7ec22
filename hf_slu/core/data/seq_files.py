"""The layout of ATIS and SNIPS: parallel files of words (`seq.in`), tags (`seq.out`) and intents (`label`)."""

from itertools import zip_longest

from hf_slu.core.data.corpus_file import CorpusFile, words_of


def read_seq_files(words: CorpusFile, tags: CorpusFile, intents: CorpusFile | None) -> None:
    """Read parallel files line by line. The utterances and problems are added to `words`."""
    files = [words, tags] if intents is None else [words, tags, intents]
    lines_by_file = [list(file.filled_lines()) for file in files]
    if len({len(lines) for lines in lines_by_file}) > 1:
        # Blank lines then stand for something missing, and only the line numbers say what belongs together.
        _check_line_counts(files)
        lines_by_file = [list(file.lines()) for file in files]
    for parallel_lines in zip_longest(*lines_by_file, fillvalue=(0, "")):
        number, word_line = parallel_lines[0]
        _, tag_line = parallel_lines[1]
        intent = None if intents is None else parallel_lines[2][1]
        if word_line.strip() or tag_line.strip():
            with words.at(number):
                words.add_words(words_of(word_line), words_of(tag_line), intent)


def _check_line_counts(files: list[CorpusFile]) -> None:
    """The files must have equally many lines. Only the file of intents may reach that number with blank last lines."""
    counts = [file.text.rstrip("\n").count("\n") + 1 for file in files]
    word_lines, tag_lines = counts[:2]
    last_is_padded = counts[-1] < word_lines <= files[-1].text.count("\n")
    if word_lines == tag_lines and (counts[-1] == word_lines or last_is_padded):
        return
    sizes = ", ".join(f"{file.path.name} has {count}" for file, count in zip(files, counts, strict=True))
    raise ValueError(f"{files[0].path.parent}: the files differ in their number of lines: {sizes}.")
