"""A zip file as a folder, read in place."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

MAX_FILE_BYTES = 2_000_000_000
_MOST_LEVELS = 50
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class ZipPath:
    """What the readers use of `Path`. Unlike `zipfile.Path`, it takes the names that Windows tools write."""

    archive: zipfile.ZipFile
    parts: tuple[str, ...]
    tree: dict[str, Any] = field(compare=False)  # of the whole zip: a folder is a dict, and a file a `ZipInfo`

    def __str__(self) -> str:
        return "/".join((str(self.archive.filename), *self.parts))

    def __truediv__(self, name: str) -> "ZipPath":
        return replace(self, parts=(*self.parts, *PurePosixPath(name).parts))

    @property
    def parent(self) -> "ZipPath":
        return replace(self, parts=self.parts[:-1])

    @property
    def name(self) -> str:
        return PurePosixPath(str(self)).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def is_dir(self) -> bool:
        return isinstance(self._entry(), dict)

    def is_file(self) -> bool:
        return isinstance(self._entry(), zipfile.ZipInfo)

    def iterdir(self) -> Iterator["ZipPath"]:
        return (self / name for name in self._entry())

    def read_bytes(self) -> bytes:
        return self.open("rb").getvalue()

    def open(self, mode: str) -> io.BytesIO:
        entry = self._entry()
        try:
            with self.archive.open(entry) as file:
                return io.BytesIO(file.read(entry.file_size + 1))  # no more than it declared, whatever it holds
        except _DAMAGE as error:
            cause = "it has a password" if entry.flag_bits & 1 else error
            raise ValueError(f"{self} cannot be unpacked: {cause}.") from error

    def _entry(self) -> Any:
        entry: Any = self.tree
        for part in self.parts:
            entry = entry.get(part) if isinstance(entry, dict) else None
        return entry


AnyPath = Path | ZipPath


def starts_with(path: AnyPath, magic: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def children(folder: AnyPath) -> list[AnyPath]:
    """In order, and without hidden ones. A missing folder has none."""
    found: list[AnyPath] = list(folder.iterdir()) if folder.is_dir() else []
    return sorted((one for one in found if not one.name.startswith((".", "__MACOSX"))), key=lambda one: one.name)


def open_zip(path: Path) -> ZipPath:
    """The zip's top folder. The caller closes its `archive`."""
    try:
        archive = zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise ValueError(f"{path} is not a whole zip file: {error}.") from error
    if (size := sum(entry.file_size for entry in archive.infolist())) > MAX_FILE_BYTES:
        raise ValueError(f"{path} unpacks to {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}.")
    tree: dict[str, Any] = {}
    for entry in archive.infolist():
        *folders, name = re.split(r"[/\\]", entry.filename)
        if len(folders) > _MOST_LEVELS:
            raise ValueError(f"{path} has folders nested past {_MOST_LEVELS} levels, which is the limit.")
        level = tree
        for folder in (one for one in folders if one.strip(".")):
            level = level.setdefault(folder, {})
            if not isinstance(level, dict):
                raise ValueError(f"{path} has both a file and a folder named {folder!r}.")
        if name and level.setdefault(name, entry) is not entry:
            raise ValueError(f"{path} holds {entry.filename!r} twice.")
    return ZipPath(archive, (), tree)
