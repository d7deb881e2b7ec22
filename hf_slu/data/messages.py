"""Files of texts that need no labels."""

from pathlib import Path

from hf_slu.data.files import read_path
from hf_slu.data.source import ReadOptions, Source


def read_messages(path: str, options: ReadOptions) -> list[str]:
    """A `.txt` file, or one with no suffix, has a text on each line. Any other is read as a corpus is."""
    file, options = Path(path).expanduser(), ReadOptions(encoding=options.encoding, skip_invalid=options.skip_invalid)
    if file.is_file() and file.suffix.lower() in ("", ".txt"):
        if not (texts := [line.strip() for _, line in Source(file, options).filled_lines()]):
            raise ValueError(f"{file} holds no texts.")
        return texts
    return [one.text for split in read_path(file, options).accepted(options.skip_invalid).values() for one in split]
