import itertools

import pytest
from data.bot_files import read, write


@pytest.fixture
def load(tmp_path):
    """Reads a text as a file, or a mapping from names to texts as a folder."""
    numbers = itertools.count()

    def run(files, name="data.txt", **options):
        folder = tmp_path / str(next(numbers))
        path = write(folder, files if isinstance(files, dict) else {name: files})
        return read(folder if isinstance(files, dict) else path, **options)

    return run
