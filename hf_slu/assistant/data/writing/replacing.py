"""Writing a file so that it is never seen half written."""

import os
import shutil
import uuid
from pathlib import Path


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write the data beside `path`, and then rename it to `path`.

    A new file follows the umask, an old one keeps its mode, and a link stays a link.
    """
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, such as /dev/stdout
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")  # `tempfile` would ignore the umask
    try:
        if target.exists():
            target.open("ab").close()  # this fails on a read-only file, which a rename would replace
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:  # the message names the user's path, and not the temporary one
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
