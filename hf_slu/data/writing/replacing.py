"""Writing a file so that it is never seen half written."""

import os
import shutil
import uuid
from pathlib import Path


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside `path` and rename. A new file follows the umask, an old one keeps its mode, and a link stays."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, such as /dev/stdout
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if target.exists():
            target.open("ab").close()  # a rename would replace even a read-only file
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        partial.unlink(missing_ok=True)
